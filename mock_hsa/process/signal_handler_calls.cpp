// Calls from a POSIX signal handler whose thread is inside the mock or its scheduler already.
//
// In ROCr, an access to a signal or to a queue's index is one atomic instruction, so a handler may make it.
// The mock does the same, without the runtime lock, and catches up with the consequences as soon as it has
// the lock.
#include <sys/uio.h>
#include <unistd.h>

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {
namespace {

// Without stdio, whose lock the interrupted code may hold.
hsa_status_t refuseInSignalHandler(const Function& function) {
  static std::array<std::atomic<bool>, kFunctionIdLimit> isNamed;
  if (isNamed.at(indexOf(function.id)).exchange(true)) return HSA_STATUS_ERROR;
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(std::to_address(text.begin())), text.size()};
  };
  const std::array line{part("hsareplay: the mock runtime cannot carry out this "), part(function.name),
                        part(" in a signal handler that has interrupted the mock\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, line.data(), line.size());
  return HSA_STATUS_ERROR;
}

}  // namespace

Word Process::callWithoutLock(const Function& function, const Args& args) {
  const Role role = function.role;
  if (!runtime_ || !accessesSignalOrIndex(role) || waitsForSeveral(role) || args[0] == 0)
    return refuseInSignalHandler(function);
  const Word operand = args.at(function.arity - 1);
  Word old = 0;
  if (readsIndex(role) || writesIndex(role)) {
    // The table of queues may be in the middle of a change, so the handle is trusted, as ROCr trusts it.
    amd_queue_t& queue = *toPointer<amd_queue_t>(args[0]);
    volatile Word& index = role == Role::LoadReadIndex ? queue.read_dispatch_id : queue.write_dispatch_id;
    if (readsIndex(role)) return __atomic_load_n(&index, __ATOMIC_ACQUIRE);
    old = writeAtomically(index, role, operand, args[1]);
  } else {
    Signal* signal = runtime_->signals.memoryOf(args[0]);
    if (signal == nullptr || !signal->alive) return refuseInSignalHandler(function);
    // A wait may return before its condition is met.
    if (readsSignal(role)) return asWord(signal->value());
    old = asWord(runtime_->signals.writeWithoutLock(*signal, asSigned(operand), role, asSigned(args[1])));
  }
  context_.scheduler().catchUpSoon();
  return old;
}

void Process::catchUpWithSignalHandlers() {
  Scheduler& scheduler = context_.scheduler();
  context_.noteProgramProgress();
  scheduler.progress();
  if (!runtime_) return;
  runtime_->signals.catchUp([&](Signal& doorbell, Word value) {
    // A doorbell may run a tool's code, which takes a thread.
    runtime_->handlers.addFunction({}, [&scheduler, &doorbell, serial = doorbell.serial, value] {
      const RuntimeLock lock(scheduler);
      if (doorbell.alive && doorbell.serial == serial) doorbell.doorbellOf->ring(value);
    });
  });
}

}  // namespace hsareplay::mock
