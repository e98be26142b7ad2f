// The five files of an HSA trace, which say the same in RCP's, rocprofv3's and Perfetto's forms.
#pragma once

#include "agents/trace/call_text.h"
#include "agents/trace/copy_timer.h"
#include "output/timeline.h"

namespace hsareplay::agents {

// In nanoseconds. Both are 0 for work that never completed.
struct Interval {
  Nanoseconds start = 0;
  Nanoseconds end = 0;
};

// A packet with its times, in a form that can be copied as bytes.
struct TimedPacket {
  const Queue* queue = nullptr;
  Word index = 0;
  AqlPacket aql;
  Launch launch;
  Word dispatch = 0;
  const Kernel* kernel = nullptr;
  Interval interval;
};

class TraceFiles {
 public:
  // Throws Error.
  TraceFiles(const output::OutputFolder& folder, const CommonSettings& settings, Ids& ids, CallText& text);

  void addCall(const Function& function, Word correlation, const AtpFile::Call& call);
  void addPacket(const TimedPacket& packet);
  void addCopy(const Copy& copy, Interval interval);

  // As Agent::flush.
  bool flush(bool whole);

 private:
  void addKernel(const TimedPacket& packet);
  void addTransfer(const Transfer& transfer, const Copy& copy, Interval interval);

  Ids& ids_;
  CallText& text_;
  const Word process_;
  AtpFile atp_;
  output::GrowingFile calls_;
  output::GrowingFile kernels_;
  output::GrowingFile copies_;
  output::Timeline timeline_;
};

}  // namespace hsareplay::agents
