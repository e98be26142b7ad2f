#include "diagnosis/live_process.h"

#include "os/process/thread_status.h"
#include "os/symbols/host_locks.h"

namespace hsareplay::diagnosis {

std::string LiveProcess::variableAt(Word address) const {
  return interpreterLocks_.contains(address) ? kInterpreterLock : process_.symbols().symbolAt(address).name;
}

// The process is about to be ended, so its threads may be stopped.
std::vector<Word> LiveProcess::stackOf(std::int32_t tid) const {
  const auto [known, isNew] = stacks_.try_emplace(tid);
  if (isNew && tid != 0) known->second = process_.stackByStopping(tid).addresses;
  // A debugger may be attached.
  if (isNew && known->second.empty()) known->second = process_.stackOfSleeper(tid).addresses;
  return known->second;
}

std::vector<Symbolizer::SourceFrame> LiveProcess::pythonFramesOf(std::int32_t tid) const {
  const auto runsPython = [&](Word address) {
    return isPythonsLoop(process_.symbols().symbolAt(address - 1).name);
  };
  if (std::ranges::none_of(stackOf(tid), runsPython)) return {};
  if (!python_) python_ = hsareplay::pythonFramesOf(process_.pid());
  return python_->byThread[tid];
}

std::vector<HostThread> LiveProcess::threads() const {
  const std::string pid = std::to_string(process_.pid());
  std::vector<HostThread> all;
  for (const std::int32_t tid : kernel::threadIds(pid)) all.push_back(kernel::describeThread(tid, pid));
  return all;
}

void LiveProcess::explainSleeps(std::vector<protocol::HangSnapshot::Thread>& threads) const {
  std::vector<std::int32_t> tids;
  std::map<std::int32_t, std::uint32_t> numbers;
  for (const protocol::HangSnapshot::Thread& thread : threads) {
    if (thread.host.tid != 0) numbers[tids.emplace_back(thread.host.tid)] = thread.host.number;
  }
  for (protocol::HangSnapshot::Thread& thread : threads) {
    HostThread& host = thread.host;
    if (host.wait == HostWait::Kernel && host.systemCall == "sleep") host.wait = HostWait::Sleep;
    if (host.object == 0 || !isOneOf<HostWait::Kernel, HostWait::Condition>(host.wait)) continue;
    const std::vector<Word> stack = stackOf(host.tid);
    // The thread has polled, and then gone on to wait for something else than the mock's own lock.
    const auto isInMock = [&](Word address) {
      return isOurModule(fileNameOf(process_.symbols().symbolAt(address - 1).module));
    };
    if (thread.polls && !host.timed && !stack.empty() && std::ranges::none_of(stack, isInMock))
      thread = {.host = host,
                .origin = thread.origin,
                .runsHandlers = thread.runsHandlers,
                .handler = thread.handler};
    AwaitedObject object{HostWait::Mutex, host.object, 0, true};
    if (host.wait == HostWait::Kernel) {
      object = identifyFutex(process_, host.object, stack, tids);
    } else {
      object.holder = holderOfInterpreterLock(process_, host.object, stack, tids);
      if (object.holder == 0) continue;
    }
    host.wait = object.wait;
    host.hidesHolder = object.holder == 0;
    host.object = object.address;
    host.other = numbers.contains(object.holder) ? std::optional(numbers[object.holder]) : std::nullopt;
    if (!object.isInterpreterLock) continue;
    host.timed = false;
    interpreterLocks_.insert(object.address);
  }
}

}  // namespace hsareplay::diagnosis
