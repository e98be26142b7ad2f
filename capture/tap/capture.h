// The capture library's state in a recorded process.
//
// A profiler wraps the API table, and adds calls and packets of its own, so there are two taps. The upper one
// is above every tool and sees what the program asks for. The lower one is beneath them and sees what reaches
// the runtime. With no tool between them, the lower one is left out.
#pragma once

#include "capture/tap/lower_tap.h"
#include "capture/tap/queues/sampler.h"
#include "capture/tap/tap.h"

namespace hsareplay::capture {

// Never destroyed: runtimes call in from their exit handlers, after static destructors have run.
class Capture {
 public:
  struct Wrappers {
    const ApiEntries& upper;
    const ApiEntries& lower;
  };

  // The wrappers hold a function for each id that forwards to the taps. Throws Error.
  Capture(const RootTable& table, const Wrappers& wrappers);

  // Inside hsa_init: before the tools are loaded, if it is called at all, and after them.
  void loadLower(const RootTable& table);
  void loadUpper(const RootTable& table);
  // Inside the last hsa_shut_down, or just before it.
  void unload();

  ThreadLogs& logs() { return logs_; }
  Tap& upper() { return upper_; }
  LowerTap& lower() { return lower_; }

 private:
  void begin(const RootTable& table);
  void sampleDevice(ThreadLog& log);

  const Wrappers wrappers_;
  ApiEntries runtime_;  // Beneath every tool that we know of.
  Origins origins_;
  ThreadLogs logs_;
  LiveSignals signals_;
  ContentTap contents_;
  FaultWatch faults_;
  LowerTap lower_;
  Tap upper_;
  std::unique_ptr<Sampler> sampler_;
  bool hasLower_ = false;
  bool hasUpper_ = false;
};

}  // namespace hsareplay::capture
