// What a trace has kept of the program's own code: its spans, their places and the last stacks.
#pragma once

#include "diagnosis/process_view.h"
#include "protocol/hang_snapshot.h"
#include "trace/format/trace_source.h"
#include "trace/state/host_state.h"
#include "trace/state/summary.h"

namespace hsareplay::diagnosis {

class RecordedProcess final : public ProcessView {
 public:
  // Reads the trace, and gives the snapshot's calls, threads and work their spans and launch numbers. The
  // snapshot is of the trace's end, or of a replay of the trace. Throws Error.
  RecordedProcess(const trace::TraceSource& source, protocol::HangSnapshot& snapshot)
      : RecordedProcess(source, trace::summarize(source), snapshot) {}
  RecordedProcess(const trace::TraceSource& source, const trace::Summary& summary,
                  protocol::HangSnapshot& snapshot);
  // With places and RCCL's calls only.
  explicit RecordedProcess(const trace::HostState& host)
      : places_(host.places()), collectives_(host.collectives().calls()) {}

  // Looks in the folder for files with the build ids of the places that have no source line. Returns notes
  // for the report. Throws Error.
  std::vector<std::string> addSymbolsFrom(const std::string& folder);

  std::string variableAt(Word address) const override;
  std::vector<Symbolizer::SourceFrame> pythonFramesOf(std::int32_t tid) const override;
  std::vector<CollectiveCall> collectives() const override { return collectives_; }

 private:
  const fb::ThreadStackT* threadOf(std::int32_t tid) const;
  Place placeAt(Word address) const override;
  std::vector<Word> stackOf(std::int32_t tid) const override;

  std::map<Word, Place> places_;
  std::vector<CollectiveCall> collectives_;
  fb::StacksT stacks_;
};

// A recorded thread's wait. Its number and its holder's are for the caller to give.
HostThread hostThreadOf(const fb::ThreadStackT& stack);

}  // namespace hsareplay::diagnosis
