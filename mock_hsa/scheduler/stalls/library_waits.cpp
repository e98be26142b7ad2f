#include "mock_hsa/scheduler/stalls/library_waits.h"

#include <pthread.h>
#include <sys/stat.h>

#include "os/process/own_memory.h"
#include "os/process/sleeping_call.h"

namespace hsareplay::mock {
namespace {

// Both functions are shorter than this, and make their system calls inline.
constexpr Word kShortFunctionBytes = 256;
constexpr std::size_t kDeepestStackWords = 32768;
constexpr std::ptrdiff_t kOnceFrameWords = 32;

Word distanceBetween(Word a, Word b) { return std::max(a, b) - std::min(a, b); }

// Where a once function returns to. The code that calls it, and that waits, has no exported symbol.
Word placeInOnce() {
  static Word place = 0;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, +[]() noexcept { place = toWord(__builtin_return_address(0)); });
  return place;
}

// pthread_once keeps the flag's address in its frame, to clear the flag if the function is cancelled.
bool runsOnceFunction(const HostThread& thread, Word flag) {
  std::vector<Word> stack(kDeepestStackWords);
  stack.resize(readOwnMemory(SleepingCall(thread.tid).stackPointer,
                             {reinterpret_cast<std::uint8_t*>(stack.data()), stack.size() * sizeof(Word)},
                             DeviceMemory::Unreadable) /
               sizeof(Word));
  for (auto word = stack.begin(); word != stack.end(); ++word) {
    if (*word == placeInOnce() &&
        std::count(word, word + std::min(kOnceFrameWords, stack.end() - word), flag) > 0)
      return true;
  }
  return false;
}

// 0 where the memory cannot be read.
template <class T>
T ownValueAt(Word address) {
  T value{};
  readOwnMemory(address, {reinterpret_cast<std::uint8_t*>(&value), sizeof value}, DeviceMemory::Unreadable);
  return value;
}

// For an instruction that ends with a displacement from its own end.
Word operandBefore(Word end) { return end + static_cast<Word>(ownValueAt<std::int32_t>(end - 4)); }

}  // namespace

Word functionCalledBefore(Word returnAddress) {
  constexpr std::uint16_t kIndirectCall = 0x15ff;
  constexpr std::uint16_t kIndirectJump = 0x25ff;
  constexpr std::uint8_t kCall = 0xe8;
  constexpr Word kIndirectBytes = 6;
  if (ownValueAt<std::uint16_t>(returnAddress - kIndirectBytes) == kIndirectCall)
    return ownValueAt<Word>(operandBefore(returnAddress));
  if (ownValueAt<std::uint8_t>(returnAddress - 5) != kCall) return 0;
  // The table's entry may begin with endbr64, and its jump may have a prefix.
  for (const Word offset : {0U, 4U, 5U}) {
    const Word jump = operandBefore(returnAddress) + offset;
    if (ownValueAt<std::uint16_t>(jump) == kIndirectJump)
      return ownValueAt<Word>(operandBefore(jump + kIndirectBytes));
  }
  return operandBefore(returnAddress);
}

namespace {

void nameDescriptor(HostThread& thread) {
  struct stat status{};
  if (::fstat(static_cast<int>(SleepingCall(thread.tid).arguments[0]), &status) != 0) return;
  thread.systemCall += S_ISFIFO(status.st_mode)   ? " on a pipe"
                       : S_ISSOCK(status.st_mode) ? " on a socket"
                                                  : "";
}

}  // namespace

Word stackAboveConditionWait(Word stackPointer) {
  // pthread_cond_clockwait, which older versions of glibc lack, follows pthread_cond_timedwait.
  constexpr Word kBytesOfBothWaits = 2048;
  constexpr Word kSavedRegisters = 6;
  const auto stack = ownValueAt<std::array<Word, 64>>(stackPointer);
  for (std::size_t i = kSavedRegisters; i < stack.size(); ++i) {
    if (stack.at(i) != 0 &&
        functionCalledBefore(stack.at(i)) - reinterpret_cast<Word>(&::pthread_cond_timedwait) <
            kBytesOfBothWaits)
      return stackPointer + (i - kSavedRegisters) * sizeof(Word);
  }
  return stackPointer;
}

void explainLibraryWaits(std::vector<HostThread>& threads) {
  for (HostThread& thread : threads) {
    if (thread.systemCall == "read" || thread.systemCall == "write") nameDescriptor(thread);
    if (thread.wait != HostWait::Kernel || thread.object == 0) continue;
    const Word place = SleepingCall(thread.tid).place;
    const bool destroys = place - reinterpret_cast<Word>(&::pthread_cond_destroy) < kShortFunctionBytes;
    if (!destroys && distanceBetween(place, placeInOnce()) >= kShortFunctionBytes) continue;
    // The waiters sleep on other words of the condition than its destroyer does.
    const auto other = std::ranges::find_if(threads, [&](const HostThread& one) {
      return destroys ? one.object != thread.object &&
                            distanceBetween(one.object, thread.object) <= 3 * sizeof(int)
                      : runsOnceFunction(one, thread.object);
    });
    if (other == threads.end()) continue;
    thread.wait = destroys ? HostWait::Condition : HostWait::Once;
    thread.other = other->number;
    if (!destroys) continue;
    thread.systemCall = HostThread::kDestroysCondition;
    other->wait = HostWait::Condition;
  }
}

}  // namespace hsareplay::mock
