#include "os/symbols/host_locks.h"

#include <algorithm>

#include "os/symbols/place.h"

namespace hsareplay {
namespace {

// By the functions of the C library that the thread is in. Some have no symbol.
HostWait waitByName(const InspectedProcess& process, std::span<const Word> stack) {
  constexpr std::pair<const char*, HostWait> kNames[] = {
      {"pthread_mutex_", HostWait::Mutex},     {"pthread_rwlock_", HostWait::ReadWriteLock},
      {"pthread_cond_", HostWait::Condition},  {"sem_", HostWait::Semaphore},
      {"pthread_barrier_", HostWait::Barrier}, {"pthread_once", HostWait::Once}};
  for (const Word address : stack) {
    const Symbolizer::Symbol symbol = process.symbols().symbolAt(address - 1);
    if (!isLanguageModule(fileNameOf(symbol.module))) break;
    for (const auto& [part, wait] : kNames) {
      if (symbol.name.find(part) != std::string::npos) return wait;
    }
  }
  return HostWait::Futex;
}

bool isInInterpreter(const InspectedProcess& process, std::span<const Word> stack) {
  constexpr std::size_t kFramesOfWait = 12;
  return std::ranges::any_of(stack.first(std::min(stack.size(), kFramesOfWait)), [&](Word address) {
    const std::string name = process.symbols().symbolAt(address - 1).name;
    return name.starts_with("Py") || name.starts_with("_Py");
  });
}

// A pthread_t points to itself, and holds its thread's id. Returns 0 for any other value.
std::int32_t idOfPthread(const InspectedProcess& process, Word pthread) {
  constexpr Word kIdOffset = 0x2d0;
  return process.read<Word>(pthread) == pthread ? process.read<std::int32_t>(pthread + kIdOffset).value_or(0)
                                                : 0;
}

}  // namespace

// From Python 3.7 on, these fields come before the lock's condition variable. The holder is a PyThreadState,
// whose layout changes from version to version but always has the thread's pthread_t.
std::int32_t holderOfInterpreterLock(const InspectedProcess& process, Word address,
                                     std::span<const Word> stack, std::span<const std::int32_t> threads) {
  struct Head {
    Word switchInterval;  // In microseconds.
    Word holder;
    std::int32_t isLocked;
    Word switches;
  };
  if (!isInInterpreter(process, stack)) return 0;
  for (Word offset = 0; offset < sizeof(pthread_cond_t); offset += sizeof(Word)) {
    const std::optional<Head> head = process.read<Head>((address & ~Word{7}) - offset - sizeof(Head));
    if (!head || head->isLocked != 1 || head->switchInterval == 0 || head->switchInterval > UINT32_MAX)
      continue;
    using ThreadState = std::array<Word, 32>;
    for (const Word word : process.read<ThreadState>(head->holder).value_or(ThreadState{})) {
      if (const std::int32_t id = idOfPthread(process, word); std::ranges::count(threads, id) > 0) return id;
    }
  }
  return 0;
}

AwaitedObject identifyFutex(const InspectedProcess& process, Word futex, std::span<const Word> stack,
                            std::span<const std::int32_t> threads) {
  const auto isThread = [&](std::int32_t id) { return std::ranges::count(threads, id) > 0; };
  const auto wordAt = [&](Word address) { return process.read<std::int32_t>(address).value_or(0); };
  const HostWait named = waitByName(process, stack);
  // A mutex is a word that is 2 while it is contended, a count and the owner.
  const std::int32_t owner = wordAt(futex + 8);
  if ((named == HostWait::Mutex && owner != 0) || (wordAt(futex) == 2 && isThread(owner)))
    return {HostWait::Mutex, futex, owner};
  // A join waits on the thread's id.
  if (named == HostWait::Futex && isThread(wordAt(futex))) return {HostWait::Join, futex, wordAt(futex)};
  if (named == HostWait::ReadWriteLock) {
    // Its two futexes are at offsets 8 and 12, and its writer at 24. Its readers leave no name.
    const Word lock = (futex - 8) & ~Word{7};
    return {named, lock, wordAt(lock + 24)};
  }
  if (const std::int32_t holder = holderOfInterpreterLock(process, futex, stack, threads))
    return {HostWait::Mutex, futex & ~Word{7}, holder, true};
  return {named, futex};
}

}  // namespace hsareplay
