// What the diagnosis of a job needs of every trace, whether or not that trace ends in a hang.
#pragma once

#include "diagnosis/job/job_diagnosis.h"
#include "diagnosis/job/standing.h"
#include "diagnosis/recorded/recorded_state.h"
#include "trace/state/host_state.h"
#include "trace/state/summary.h"

namespace hsareplay::diagnosis {

// Who the process was and how it ended, without a report.
JobProcess processOf(const trace::Summary& summary);

class RecordedStanding {
 public:
  // `state`, if there is one, follows the trace in the same pass. Throws Error.
  trace::Summary read(const trace::TraceSource& source, RecordedState* state);
  // Gives the trace's report a standing, or adds to the one that its hang or its silence has given it.
  void complete(Report& report);

 private:
  void observeDispatch(const trace::Event& event, const trace::TraceState& state);

  trace::HostState host_;
  Standing standing_;
  Word lastKernelObject_ = 0;
  bool isLastKernelHips_ = false;
  std::string lastKernel_;
  Span lastLaunch_;
};

}  // namespace hsareplay::diagnosis
