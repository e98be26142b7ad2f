#include "mock_hsa/scheduler/stalls/spin_sampler.h"

#include <unistd.h>

#include <cerrno>

#include "mock_hsa/scheduler/stalls/hidden_handlers.h"
#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

// Threads whose ids share a slot lose samples, and so count as computing.
struct SpinSlot {
  std::atomic<std::int32_t> tid;
  std::atomic<Word> state;
};
constinit std::array<SpinSlot, 1024> gSpinSlots{};
constinit std::array<std::atomic<Nanoseconds>, 3> gClocksAtRequest{};

SpinSlot& spinSlotOf(std::int32_t tid) {
  return gSpinSlots.at(static_cast<std::size_t>(tid) % gSpinSlots.size());
}

void answerSpinRequest(int /*number*/, siginfo_t* /*info*/, void* context) {
  const int error = errno;
  const auto& [calendar, uptime, runtime] = gClocksAtRequest;
  if (const std::optional<Word> state =
          stateInContext(*static_cast<const ucontext_t*>(context), {calendar, uptime, runtime})) {
    SpinSlot& slot = spinSlotOf(kernel::threadId());
    slot.state = *state;
    slot.tid = kernel::threadId();
  }
  errno = error;
}

}  // namespace

void requestSpinSample(std::int32_t tid, const Clocks& clocks) {
  auto& [calendar, uptime, runtime] = gClocksAtRequest;
  calendar = clocks.calendar;
  uptime = clocks.uptime;
  runtime = clocks.runtime;
  if (installHiddenHandler(SIGURG, answerSpinRequest, SA_RESTART))
    kernel::call(SYS_tgkill, ::getpid(), tid, SIGURG);
}

std::optional<Word> takeSpinSample(std::int32_t tid) {
  SpinSlot& slot = spinSlotOf(tid);
  return slot.tid.compare_exchange_strong(tid, 0) ? std::optional(slot.state.load()) : std::nullopt;
}

}  // namespace hsareplay::mock
