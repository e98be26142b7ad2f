#include "os/process/signal_context.h"

#include <ucontext.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "os/process/own_memory.h"
#include "os/process/system_calls.h"

namespace hsareplay {
namespace {

template <class Predicate>
bool anySignalAction(Word signals, Predicate matches) {
  const int callersErrno = errno;
  bool found = false;
  for (int number = 1; number < NSIG && !found; ++number) {
    struct sigaction action{};
    found =
        (signals >> (number - 1) & 1) != 0 && ::sigaction(number, nullptr, &action) == 0 && matches(action);
  }
  errno = callersErrno;
  return found;
}

// The frame of a handler that has returned may linger in a variable that nobody has written. A handler that
// still runs has more signals blocked than its frame says, unless it was installed with SA_NODEFER.
bool isOfRunningHandler(Word blockedInFrame, Word blocked) {
  return blockedInFrame != blocked ||
         anySignalAction(~Word{0}, [](const auto& action) { return (action.sa_flags & SA_NODEFER) != 0; });
}

// The kernel signs the floating-point state that it saves, in bytes that the processor leaves to software.
bool isSavedByKernel(Word state) {
  constexpr Word kSoftwareBytes = 464;
  std::uint32_t magic = 0;
  readOwnMemory(state + kSoftwareBytes, {reinterpret_cast<std::uint8_t*>(&magic), sizeof magic},
                DeviceMemory::Unreadable);
  return magic == FP_XSTATE_MAGIC1;
}

// Nothing if the stack cannot be read. It is read through the kernel, because its end is not known.
std::optional<bool> hasHandlersFrameAbove(Word start, Word blocked) {
  constexpr Word kDeepestHandler = 64 << 10;
  constexpr std::uint16_t kUserCodeSegment = 0x33;
  // A frame is known by its code segment, and by its pointer to the floating-point state just above it.
  constexpr std::size_t kMask = REG_OLDMASK - REG_CSGSFS;
  constexpr std::size_t kPointer = NGREG - REG_CSGSFS;
  constexpr Word kFarthestState = 512;
  std::array<Word, 64> words{};  // An alternate signal stack may be small.
  const std::span bytes(reinterpret_cast<std::uint8_t*>(words.data()), sizeof words);
  for (Word address = start; address - start < kDeepestHandler;) {
    const std::size_t count = readOwnMemory(address, bytes, DeviceMemory::Unreadable) / sizeof(Word);
    if (count == 0 && address == start) return std::nullopt;
    for (std::size_t i = 0; i + kPointer < count; ++i, address += sizeof(Word)) {
      if (static_cast<std::uint16_t>(words[i]) == kUserCodeSegment &&
          words[i + kPointer] - address < kFarthestState && isSavedByKernel(words[i + kPointer]) &&
          isOfRunningHandler(words[i + kMask], blocked))
        return true;
    }
    if (count < words.size()) break;
  }
  return false;
}

}  // namespace

bool searchForSignalHandler() {
  Word blocked = 0;
  kernel::call(SYS_rt_sigprocmask, SIG_BLOCK, 0, reinterpret_cast<long>(&blocked), sizeof blocked);
  const auto isHandled = [](const auto& action) {
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  };
  const std::optional<bool> hasFrame = hasHandlersFrameAbove(toWord(__builtin_frame_address(0)), blocked);
  if (hasFrame ? *hasFrame : anySignalAction(blocked, isHandled)) return true;
  asm volatile("fxam");
  return false;
}

}  // namespace hsareplay
