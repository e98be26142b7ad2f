#include "mock_hsa/scheduler/blocked_call.h"

#include <poll.h>
#include <sys/file.h>

#include <cstring>

#include "mock_hsa/scheduler/shared_call.h"

namespace hsareplay::mock {
namespace {

constexpr std::string_view kSystemCallInstruction = "\x0f\x05";

// Nothing if the call is left to the kernel.
std::optional<int> awaitTransfer(ControlledScheduler& scheduler, Word place, int descriptor, bool isWrite) {
  const Descriptor described = describeDescriptor(scheduler.job(), descriptor);
  const short events = isWrite ? POLLOUT : POLLIN;
  if (!described.isControlled() || !isBlocking(descriptor) || isReady(descriptor, events))
    return std::nullopt;
  SharedCall call(scheduler, place);
  return call.awaitDescriptor(nameOfTransfer(described.kind, isWrite), descriptor, events, described.reach);
}

// The look takes the lock, and the restarted call then finds that it has it.
std::optional<int> awaitFileLock(ControlledScheduler& scheduler, Word place, long call, long descriptor,
                                 long command, long description) {
  const auto isTaken = [&] {
    const long result = kernel::call(call, descriptor, command, description);
    return result != -EAGAIN && result != -EACCES;
  };
  if (isTaken()) return std::nullopt;
  return SharedCall(scheduler, place)
      .await({Parking::Descriptor, call == SYS_flock ? "flock" : "fcntl", std::ref(isTaken), Reach::Perhaps},
             SharedCall::Restart::IfAsked);
}

std::optional<int> awaitSpawned(ControlledScheduler& scheduler, Word place, pid_t process, int options) {
  siginfo_t info{};
  if (process <= 0 || (options & WNOHANG) != 0 ||
      kernel::call(SYS_waitid, P_PID, process, reinterpret_cast<long>(&info), WEXITED | WNOHANG | WNOWAIT) !=
          0 ||
      info.si_pid != 0)
    return std::nullopt;
  {
    const QuietLock locked(scheduler);
    scheduler.adoptChild(0, true);
  }
  return SharedCall(scheduler, place).awaitChild(process, options);
}

}  // namespace

bool mayParkIn(long systemCall) {
  return std::ranges::count(
             std::array<long, 7>{SYS_read, SYS_readv, SYS_write, SYS_writev, SYS_wait4, SYS_flock, SYS_fcntl},
             systemCall) > 0;
}

bool parkIfBlocked(ControlledScheduler& scheduler, ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  const auto place = static_cast<Word>(registers[REG_RIP]);
  const long call = registers[REG_RAX];
  // The instruction leaves the address of its end in rcx.
  if (!mayParkIn(call) || !gAllocatorCode.isInCLibrary(place) ||
      static_cast<Word>(registers[REG_RCX]) != place + kSystemCallInstruction.size() ||
      std::string_view(toPointer<const char>(place), kSystemCallInstruction.size()) != kSystemCallInstruction)
    return false;
  const auto first = static_cast<int>(registers[REG_RDI]);
  const auto second = static_cast<int>(registers[REG_RSI]);
  std::optional<int> error;
  if (call == SYS_wait4) {
    error = awaitSpawned(scheduler, place, first, static_cast<int>(registers[REG_RDX]));
  } else if (call == SYS_flock) {
    error = awaitFileLock(scheduler, place, call, first, second | LOCK_NB, 0);
  } else if (call != SYS_fcntl) {
    error = awaitTransfer(scheduler, place, first, call == SYS_write || call == SYS_writev);
  } else if (second == F_SETLKW || second == F_OFD_SETLKW) {
    error = awaitFileLock(scheduler, place, call, first, second == F_SETLKW ? F_SETLK : F_OFD_SETLK,
                          registers[REG_RDX]);
  }
  if (error == EINTR) {
    registers[REG_RAX] = -EINTR;
    registers[REG_RIP] += std::ssize(kSystemCallInstruction);
  }
  return true;
}

}  // namespace hsareplay::mock
