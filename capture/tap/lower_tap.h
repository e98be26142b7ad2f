// The tap beneath the tools. It records their own calls, and the program's as they arrive through a function
// that a tool wraps. The rest of the program's reach the runtime just as the upper tap saw them, and so do
// polls that are passed on unchanged, so those are not written twice.
//
// What a tool writes through an intercept queue crosses no function. A handler of ours is registered before
// the tool's, so that it runs last, and records that.
#pragma once

#include <bitset>

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/calls/origins.h"
#include "capture/tap/queues/fault_watch.h"
#include "capture/tap/queues/live_queues.h"

namespace hsareplay::capture {

class LowerTap {
 public:
  LowerTap(ThreadLogs& logs, const Origins& origins, const ApiEntries& runtime, LiveSignals& signals,
           FaultWatch& faults);

  // Until they are known, all that arrives is theirs.
  void expectTools() { wrapped_.reset(); }
  // Returns the functions for which this tap's events stand in place of the upper one's.
  fb::WrappedT learnOfTools(const std::vector<FunctionId>& wrapped);

  LiveQueues& queues() { return queues_; }

  Word record(const Function& function, Args args, Word caller);

 private:
  Word invoke(ThreadLog& log, const Function& function, const Args& args);
  void afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args);

  ThreadLogs& logs_;
  const Origins& origins_;
  const ApiEntries& runtime_;
  FaultWatch& faults_;
  CallRecorder recorder_;
  LiveQueues queues_;
  std::bitset<kFunctionIdLimit> wrapped_;
};

}  // namespace hsareplay::capture
