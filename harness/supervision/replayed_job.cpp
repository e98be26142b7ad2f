#include "harness/supervision/replayed_job.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <xxhash.h>

#include <map>

#include "diagnosis/explain.h"
#include "diagnosis/recorded/job_of_traces.h"
#include "os/process/signal_names.h"
#include "trace/format/job_traces.h"

namespace hsareplay::harness {
namespace {

using diagnosis::Report;
using protocol::Verdict;

int gravityOf(Verdict verdict) {
  constexpr std::array kMildestFirst{Verdict::Ok,     Verdict::Hang,      Verdict::Diverged,
                                     Verdict::Failed, Verdict::Violation, Verdict::Crash};
  return static_cast<int>(std::ranges::find(kMildestFirst, verdict) - kMildestFirst.begin());
}

bool isWhole(const protocol::Launch::Replay& replay, const std::vector<std::uint32_t>& missingRanks) {
  return !missingRanks.empty() || !replay.job.front().rank.number ||
         replay.job.front().rank.number != replay.job.back().rank.number;
}

// As when ranks wait on the host for one that never joins. A replay speaks of a process's own hang itself.
bool hangsOnlyAsJob(const protocol::Launch::Replay& replay, const std::vector<std::uint32_t>& missingRanks) {
  std::vector<diagnosis::JobProcess> processes;
  for (const protocol::Launch::Replay::Process& process : replay.job) {
    processes.push_back(diagnosis::summarizeTrace(trace::TraceSource::open(process.trace), process.trace));
    if (processes.back().report.verdict == Verdict::Hang) return false;
  }
  return diagnosis::diagnoseJob(processes, missingRanks, isWhole(replay, missingRanks)).verdict ==
         Verdict::Hang;
}

}  // namespace

std::optional<std::uint32_t> ReplayedJob::placeOf(pid_t pid) const {
  std::optional<std::uint32_t> place;
  for (const protocol::RunCounters& counters : run_.processCounters()) {
    if (counters.process.pid == pid && counters.process.replayed) place = counters.process.replayed;
  }
  return place < reports_.size() ? place : std::nullopt;
}

void ReplayedJob::add(std::uint32_t place, Report found) {
  Report& report = reports_.at(place);
  if (report.verdict != Verdict::Ok) return;
  // A replay that went well can still hang or crash at exit.
  if (report.complete) {
    found.complete = report.complete;
    found.digest = report.digest;
    found.dispatches = report.dispatches;
  }
  report = std::move(found);
}

void ReplayedJob::addEndings() {
  for (const ListedProcess& process : listProcesses(run_)) {
    if (!process.replayed || *process.replayed >= reports_.size()) continue;
    Report& report = reports_[*process.replayed];
    if (!report.complete) {
      report.digest = process.digest;
      report.dispatches = process.dispatches;
    }
    const int status = process.waitStatus.value_or(0);
    if (report.verdict != Verdict::Ok || status == 0) continue;
    report.verdict =
        WIFSIGNALED(status) && isSignalOfCrash(WTERMSIG(status)) ? Verdict::Crash : Verdict::Failed;
    report.message = WIFSIGNALED(status)
                         ? diagnosis::endingBy(WTERMSIG(status))
                         : fmt::format("the process exited with status {}", WEXITSTATUS(status));
  }
}

diagnosis::ProcessOutcome ReplayedJob::outcomeOf(std::size_t place) const {
  const protocol::Launch::Replay::Process& process = replay_.job.at(place);
  const Report& report = reports_.at(place);
  return {process.name,   process.rank,  process.pid,      process.trace,
          report.verdict, report.digest, report.dispatches};
}

std::string ReplayedJob::namesOf(const std::vector<std::size_t>& places) const {
  std::vector<trace::ProcessTrace> processes(places.size());
  std::vector<const trace::ProcessTrace*> listed;
  for (const std::size_t place : places) {
    trace::ProcessTrace& process = processes[listed.size()];
    process.name = replay_.job[place].name;
    process.header.pid = replay_.job[place].pid;
    process.header.rank = static_cast<std::int32_t>(replay_.job[place].rank.number.value_or(~0U));
    listed.push_back(&process);
  }
  return trace::processesText(listed);
}

// Each sentence comes once, with the processes that have it.
std::vector<std::string> ReplayedJob::merged(std::vector<std::string> Report::* list) const {
  constexpr std::size_t kMost = 8;
  std::vector<std::string> sentences;
  std::map<std::string, std::vector<std::size_t>> places;
  for (std::size_t place = 0; place < reports_.size(); ++place) {
    for (const std::string& sentence : reports_[place].*list) {
      if (!places.contains(sentence)) sentences.push_back(sentence);
      places[sentence].push_back(place);
    }
  }
  sentences.resize(std::min(sentences.size(), kMost));
  for (std::string& sentence : sentences)
    sentence = fmt::format("{}: {}", namesOf(places[sentence]), sentence);
  if (places.size() > kMost)
    sentences.push_back(
        fmt::format("{} more are left out; --rank shows those of one rank", places.size() - kMost));
  return sentences;
}

Report ReplayedJob::explainHang(const std::vector<std::uint32_t>& missingRanks) const {
  std::vector<diagnosis::JobProcess> processes;
  for (std::size_t place = 0; place < reports_.size(); ++place) {
    const std::string& path = replay_.job[place].trace;
    processes.push_back(diagnosis::summarizeTrace(trace::TraceSource::open(path), path));
    processes.back().replayedAs(reports_[place]);
  }
  Report report = diagnosis::diagnoseJob(processes, missingRanks, isWhole(replay_, missingRanks));
  report.verdict = Verdict::Hang;
  if (!report.job) return report;
  if (report.job->atFault.size() == 1) report.process = outcomeOf(report.job->atFault.front());
  const Report& shown = reports_.at(report.job->shown);
  report.ofProcess = std::make_shared<Report>(
      shown.verdict == Verdict::Hang ? shown : *std::ranges::find(reports_, Verdict::Hang, &Report::verdict));
  std::erase_if(report.notes,
                [&](const std::string& note) { return std::ranges::count(shown.notes, note) > 0; });
  return report;
}

Report ReplayedJob::finish(const std::vector<std::uint32_t>& missingRanks, bool explains) && {
  addEndings();
  const auto gravest =
      std::ranges::max_element(reports_, {}, [](const Report& one) { return gravityOf(one.verdict); });
  Report report;
  if (gravest->verdict == Verdict::Hang && explains) {
    report = explainHang(missingRanks);
  } else if (gravest->verdict != Verdict::Ok) {
    report = *gravest;
    report.notes.clear();
    report.process = outcomeOf(static_cast<std::size_t>(gravest - reports_.begin()));
  }

  report.complete =
      std::ranges::all_of(reports_, [](const Report& one) { return one.complete.value_or(false); });
  report.digest = report.dispatches = 0;
  std::map<Verdict, std::vector<std::size_t>> byVerdict;
  for (std::size_t place = 0; place < reports_.size(); ++place) {
    const Report& one = reports_[place];
    report.digest = XXH3_64bits_withSeed(&one.digest, sizeof one.digest, report.digest);
    report.dispatches += one.dispatches;
    report.processes.push_back(outcomeOf(place));
    if (one.verdict != Verdict::Ok) byVerdict[one.verdict].push_back(place);
  }
  for (const auto& [verdict, places] : byVerdict) {
    if (report.verdict != Verdict::Hang && (byVerdict.size() > 1 || places.size() > 1))
      report.notes.push_back(
          fmt::format("{}: the verdict is {}", namesOf(places), diagnosis::nameOf(verdict)));
  }
  if (explains && report.verdict == Verdict::Ok && !*report.complete && hangsOnlyAsJob(replay_, missingRanks))
    report.notes.emplace_back(
        "the recording ends in a hang outside HSA's calls, which this replay does not reproduce; "
        "`hsareplay diagnose` describes that hang");
  if (!missingRanks.empty() && report.verdict != Verdict::Hang)
    report.notes.push_back("there is no trace of " + trace::ranksText(missingRanks));
  std::ranges::move(merged(&Report::notes), std::back_inserter(report.notes));
  report.gaps = merged(&Report::gaps);
  return report;
}

}  // namespace hsareplay::harness
