#include "diagnosis/recorded/recorded_standing.h"

#include "diagnosis/brief/user_words.h"
#include "diagnosis/job/differences.h"
#include "diagnosis/recorded/recorded_process.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::diagnosis {

using namespace trace;

JobProcess processOf(const Summary& summary) {
  const fb::HeaderT& header = summary.header;
  JobProcess process{.rank = {header.rank >= 0 ? std::optional<std::uint32_t>(header.rank) : std::nullopt,
                              header.world_size},
                     .program = header.program,
                     .host = header.host,
                     .pid = header.pid,
                     .parentPid = header.parent_pid};
  const fb::Reason reason = summary.ending ? summary.ending->reason : fb::Reason::Stopped;
  if (summary.ending && isOneOf<fb::Reason::Exited, fb::Reason::Signalled>(reason))
    process.status = summary.ending->status;
  process.end = summary.complete                  ? JobProcess::End::Exited
                : reason == fb::Reason::Signalled ? JobProcess::End::Signalled
                : reason == fb::Reason::Ended     ? JobProcess::End::Gone
                                                  : JobProcess::End::None;
  return process;
}

void RecordedStanding::observeDispatch(const Event& event, const TraceState& state) {
  const AqlPacket packet = packetOf(event);
  if (!packet.isDispatch()) return;
  if (const Word object = packet.words[AqlPacket::kKernelObject];
      std::exchange(lastKernelObject_, object) != object) {
    const std::string* name = state.kernelAt(object);
    isLastKernelHips_ = name == nullptr || name->starts_with(kHipKernelPrefix);
    if (!isLastKernelHips_) lastKernel_ = *name;
  }
  if (!isLastKernelHips_) lastLaunch_ = host_.spanOf(event.thread);
}

Summary RecordedStanding::read(const TraceSource& source, RecordedState* state) {
  Summarizer summarizer(source);
  while (const std::optional<NestedEvent> nested = summarizer.next()) {
    const Event& event = nested->event;
    host_.observe(event);
    if (state != nullptr) state->observe(*nested);
    if (event.kind == Kind::Packet && event.tap == Tap::Upper && event.origin == Origin::Program)
      observeDispatch(event, summarizer.state());
  }
  if (state != nullptr) state->finish();
  Summary summary = std::move(summarizer).finish();
  const fb::HeaderT& header = summary.header;
  const Nanoseconds seenEnd = summary.ending ? summary.ending->time : 0;
  const Nanoseconds end = seenEnd != 0 ? seenEnd : summary.duration;
  // Older traces do not say when their processes ended.
  standing_.end = header.start_monotonic_ns == 0
                      ? Standing::Moment{}
                      : Standing::Moment{header.clock_id, header.start_monotonic_ns + end,
                                         header.start_unix_ns != 0 ? header.start_unix_ns + end : 0};
  standing_.endsWithJob =
      summary.ending &&
      isOneOf<fb::Reason::TimedOut, fb::Reason::Stopped, fb::Reason::Trimmed>(summary.ending->reason);
  standing_.silence =
      summary.complete ? 0 : std::max(summary.silence(), end - std::min(end, summary.duration));
  const bool isCutShort =
      summary.ending && isOneOf<fb::Reason::Stopped, fb::Reason::Trimmed>(summary.ending->reason);
  standing_.activity = summary.complete || isCutShort              ? Standing::Activity::Unknown
                       : standing_.silence >= Summary::kStuckAfter ? Standing::Activity::Silent
                       : seenEnd != 0 || summary.waitsInHsa()      ? Standing::Activity::Working
                                                                   : Standing::Activity::Unknown;
  standing_.traceTraits = traitsOf(summary);
  for (const TracedShare& share : summary.state.shares()) standing_.heldKeys.push_back(share.key);
  return summary;
}

void RecordedStanding::complete(Report& report) {
  const RecordedProcess process(host_);
  const protocol::HangSnapshot nothing;
  const Wording words(nothing, {.recorded = &process});
  Standing standing = report.standing ? *report.standing : standing_;
  if (!report.standing) standing.setCollectives(process.collectives(), words);
  standing.silence = standing_.silence;
  standing.end = standing_.end;
  standing.endsWithJob = standing_.endsWithJob;
  standing.traceTraits = standing_.traceTraits;
  standing.lastKernel = kernelName(lastKernel_);
  if (const std::string place = placeOfCall({.span = lastLaunch_}, words); !place.empty())
    standing.lastKernel += ", launched" + place;
  report.standing = std::make_shared<const Standing>(std::move(standing));
}

}  // namespace hsareplay::diagnosis
