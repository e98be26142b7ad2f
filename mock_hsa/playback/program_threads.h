// What playback needs to know of the live program's threads. Those of the mock and the agents are known by
// their names.
#pragma once

#include <unistd.h>

#include <set>

#include "os/process/thread_status.h"
#include "os/types.h"

namespace hsareplay::mock {

// Linux gives out thread ids in rising order from the process's own, and starts again low at pid_max.
constexpr bool isOlder(std::int32_t thread, std::int32_t other, std::int32_t process) {
  return static_cast<std::uint32_t>(thread - process) < static_cast<std::uint32_t>(other - process);
}
static_assert(isOlder(32767, 300, 32000) && isOlder(300, 301, 32000) && !isOlder(300, 32001, 32000));

class ProgramThreads {
 public:
  static bool areSeveral() { return !besideMain().empty(); }

  // The threads that are older than a runtime which the main thread starts are taken for those of libraries.
  void noteStart() {
    if (kernel::threadId() == ::getpid()) ofLibraries_ = besideMain();
  }

  // 0 for the main thread. The others count from 1 in the order of their creation, which is that of their
  // ids. It is only a hint, because some of them may never submit work.
  Word placeOfCaller() {
    const std::int32_t caller = kernel::threadId();
    const std::int32_t process = ::getpid();
    if (caller == process) return 0;
    if (ofLibraries_.contains(caller)) ofLibraries_.clear();
    seen_.merge(besideMain());
    return 1 + static_cast<Word>(std::ranges::count_if(seen_, [&](std::int32_t thread) {
             return isOlder(thread, caller, process) && !ofLibraries_.contains(thread);
           }));
  }

 private:
  static std::set<std::int32_t> besideMain() {
    std::set<std::int32_t> threads;
    for (const std::int32_t thread : kernel::threadIds()) {
      const std::string name = kernel::readTaskFile("self", thread, "comm");
      if (thread != ::getpid() && !name.starts_with("hsa-") && !name.starts_with("hsareplay"))
        threads.insert(thread);
    }
    return threads;
  }

  std::set<std::int32_t> ofLibraries_;
  std::set<std::int32_t> seen_;
};

}  // namespace hsareplay::mock
