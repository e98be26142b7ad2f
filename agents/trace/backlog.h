// The calls and packets that have not been written to the files yet.
//
// A launch becomes 2.7 KB of text, which takes several times as long as the launch. So the program's threads
// only note the raw words, and the flush thread makes the text. What it cannot keep up with waits in a
// scratch file.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "agents/trace/trace_files.h"

namespace hsareplay::agents {

// Every method is called with the agent's lock held, and none after the agent has stepped aside.
class Backlog {
 public:
  using Job = std::function<void(TraceFiles&)>;

  // Throws Error.
  Backlog(const output::OutputFolder& folder, const CommonSettings& settings, Ids& ids, CallText& text,
          std::mutex& agentMutex);

  // A call on a signal or a queue whose text follows from its words alone.
  static bool isPlain(const Function& function) {
    return function.valuesOnly && accessesSignalOrIndex(function.role);
  }
  void addPlainCall(const Function& function, const Args& args, Word result, const Launch& launch,
                    Nanoseconds end);
  void addPacket(const Packet& packet, Interval interval);
  void add(Job job);

  // As Agent::flush. Unless `whole`, the agent's lock is released meanwhile.
  bool flush(bool whole);

 private:
  // One is filled while the other is written out.
  struct Batch {
    File scratch;
    std::vector<std::size_t> extents{};  // Their sizes in the scratch file.
    Word spilled = 0;
    Buffer rest = Buffer(kExtentBytes);
    std::size_t restBytes = 0;
    std::deque<Job> jobs{};
    std::unordered_set<std::shared_ptr<const Kernel>> kernels{};
  };

  static constexpr std::size_t kExtentBytes = 128 << 10;

  template <class Record>
  void append(const Record& record);
  void endRecord();
  void spill();
  void writeNow();
  void writeOut(Batch& batch);
  void writeOut(Bytes records, std::deque<Job>& jobs);

  CallText& text_;
  // Stable ids are given out in the order of appearance, so their text cannot wait.
  const bool isImmediate_;
  std::mutex& agentMutex_;
  Batch filling_;

  std::mutex filesMutex_;  // Taken after the agent's. It guards what follows.
  Batch draining_;
  TraceFiles files_;
};

}  // namespace hsareplay::agents
