#include "replay/recorded/trace_diagnosis.h"

#include "trace/summary.h"

namespace hsareplay::replay {

Report diagnoseTrace(const trace::TraceSource& source, const LiveProcess* /*live*/) {
  const trace::Summary summary = summarize(source);
  Report report;
  report.verdict = summary.isStuck() ? Verdict::Hang : Verdict::Ok;
  report.complete = summary.complete;
  return report;
}

}  // namespace hsareplay::replay
