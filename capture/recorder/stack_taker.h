// Looks at a recorded process from outside, and describes what it finds as details for the trace: the places
// of return addresses, and the threads' stacks. Its work can take seconds, so it has a thread of its own.
#pragma once

#include <set>

#include "capture/recorder/dead_ends.h"
#include "os/symbols/inspected_process.h"
#include "trace/format/host_details.h"

namespace hsareplay::capture {

// What the trace has shown of the threads, by the ids that the process itself sees.
struct KnownThreads {
  std::set<std::int32_t> programs;  // Those that made calls of the program's, outside callbacks.
  std::set<std::int32_t> inCallback;
  std::set<std::int32_t> handlerThreads;
  std::set<std::int32_t> polling;
  std::set<std::int32_t> awaitingCallback;
  std::set<std::int32_t> workingInHip;  // Such a call can take seconds to compile kernels.
  bool hasQueuedCallback = false;
};

class StackTaker {
 public:
  explicit StackTaker(pid_t pid);

  // Remembers a Place for the address, unless the trace has the right one.
  void describe(Word address);
  // Those that were remembered since the last call.
  std::vector<Buffer> takePlaces() { return std::exchange(places_, {}); }

  void refresh() { process_.refresh(); }
  // The next look belongs to another silence.
  void forgetLooks() { earlier_.clear(); }

  // Empty if the process is stopped, and without threads if it is gone. Its `silence` is left at 0.
  std::optional<fb::StacksT> takeStacks(const KnownThreads& known);
  // False if no thread runs Python.
  bool addPythonFrames(fb::StacksT& stacks) const;

 private:
  // What /proc says of a thread at one moment.
  struct Look {
    std::int32_t ownId = 0;  // In the process's own namespace.
    std::string name;
    char state = '?';
    Word sleeps = 0;  // How often it has given up the processor to wait.
    Nanoseconds processorTime = 0;
    Nanoseconds time = 0;
    Word bytesRead = 0;
    InspectedProcess::Stack stack{};
    std::set<Word> states{};  // Of its stack, and of any further samples.
    std::vector<Word> sleepsAt{};
    bool keepsRunning = false;
    bool isResting = false;
    bool isRuntimes = false;
  };
  using Looks = std::map<std::int32_t, Look>;

  Looks lookAtThreads() const;
  void readStack(std::int32_t tid, Look& look, bool mayStop, fb::ThreadStackT& thread) const;
  void identifyWait(fb::ThreadStackT& thread, std::span<const std::int32_t> ids, bool isPrivate) const;
  bool isStartedByRuntime(const fb::ThreadStackT& thread, bool makesProgramsCalls) const;
  bool runsPython(const fb::ThreadStackT& thread) const;
  bool hasChildren(const Looks& looks) const;
  fb::Phase phaseOf(const fb::ThreadStackT& thread) const;
  void sampleSpin(std::int32_t tid, Look& look) const;
  JudgedThread judge(std::int32_t tid, Look& look, const KnownThreads& known, fb::ThreadStackT& thread) const;
  JudgedProcess judgeProcess(const KnownThreads& known) const;

  InspectedProcess process_;
  const std::string pid_;
  std::map<Word, Place> described_;
  std::vector<Buffer> places_;
  Looks earlier_;
  std::vector<std::int32_t> ownIds_;  // Of the threads that the last look found.
};

}  // namespace hsareplay::capture
