#include "harness/supervision/unplayed_recording.h"

#include <fmt/core.h>

#include <set>

#include "harness/supervision/process_list.h"
#include "protocol/playback.h"
#include "trace/format/job_traces.h"
#include "trace/format/trace_reader.h"
#include "trace/text/results_text.h"

namespace hsareplay::harness {
namespace {

using Recording = protocol::Launch::Recording;

// The divergence of a program that lacks even the trace's first work. Nothing if the trace has no work.
std::optional<protocol::Divergence> lackOfFirstWork(const Recording& recording) {
  const trace::TraceSource source = trace::TraceSource::open(recording.trace);
  trace::TraceReader reader(source);
  reader.skipTimes();
  while (const trace::Event* event = reader.next()) {
    const auto* work = trace::factOf<fb::Work>(*event);
    if (work == nullptr) continue;
    return protocol::Divergence{.event = reader.id(),
                                .thread = event->thread,
                                .function = trace::subjectOf(*work),
                                .call = {},
                                .field = {},
                                .recorded = {},
                                .replayed = {},
                                .isPlayback = true,
                                .recordedCall = trace::briefTextOf(*work),
                                .recordedSite = work->site(),
                                .trace = recording.trace};
  }
  return std::nullopt;
}

std::optional<protocol::ProcessResult> findAbsentRanks(const protocol::Launch& launch,
                                                       const std::vector<ListedProcess>& members) {
  // Under a launcher, each rank has a supervisor of its own.
  if (const Rank own = Rank::ofThisProcess(); own.number > 0U || own.worldSize > 1) return std::nullopt;
  std::set<std::uint32_t> recorded;
  for (const Recording& recording : launch.playback) {
    if (recording.rank.number) recorded.insert(*recording.rank.number);
  }
  if (recorded.size() < 2) return std::nullopt;
  std::optional<protocol::Divergence> first;
  std::vector<std::uint32_t> absent;
  for (const Recording& recording : launch.playback) {
    const std::optional<std::uint32_t> rank = recording.rank.number;
    const auto hasRank = [&](const ListedProcess& member) { return member.rank.number == rank; };
    if (!rank || std::ranges::any_of(members, hasRank) || std::ranges::count(absent, *rank) > 0) continue;
    const std::optional<protocol::Divergence> lack = lackOfFirstWork(recording);
    if (lack) absent.push_back(*rank);
    if (!first) first = lack;
  }
  if (!first) return std::nullopt;
  return protocol::ProcessResult{
      .verdict = protocol::Verdict::Diverged,
      .divergence = first,
      .message = fmt::format("The recording has {}, which never started the runtime here. Start the command "
                             "with the recorded number of ranks, or pick one with --rank.",
                             trace::ranksText(absent))};
}

std::optional<protocol::ProcessResult> findLackOfAllWork(const protocol::Launch& launch,
                                                         const std::vector<ListedProcess>& members) {
  std::set<const Recording*> expected;
  for (const ListedProcess& member : members) {
    for (const Recording* recording : recordingsFor(launch, member.rank, member.program.data()))
      expected.insert(recording);
  }
  for (const Recording& recording : launch.playback) {
    if (!members.empty() && !expected.contains(&recording)) continue;
    if (std::optional<protocol::Divergence> lack = lackOfFirstWork(recording))
      return protocol::ProcessResult{.verdict = protocol::Verdict::Diverged,
                                     .divergence = std::move(lack),
                                     .message = members.empty()
                                                    ? "No process of the command started the runtime."
                                                    : "The command submitted no launch or copy at all."};
  }
  return std::nullopt;
}

}  // namespace

std::optional<protocol::ProcessResult> findUnplayedRecording(const protocol::Launch& launch,
                                                             const protocol::RunFile& run) {
  if (launch.playback.empty()) return std::nullopt;
  std::vector<ListedProcess> members = listProcesses(run);
  std::erase_if(members, [](const ListedProcess& process) { return !process.hasStartedRuntime; });
  return run.jobCounters().playedWork == 0 ? findLackOfAllWork(launch, members)
                                           : findAbsentRanks(launch, members);
}

}  // namespace hsareplay::harness
