#include "harness/minimize/minimizer.h"

#include <chrono>
#include <numeric>

#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/minimize/shrinker.h"
#include "trace/format/job_traces.h"

namespace hsareplay::harness {
namespace {

using protocol::Decision;
using protocol::Schedule;
using trace::TraceSource;

// Four of each strategy. A race that they all miss counts as gone, which only leaves the result larger.
constexpr std::uint64_t kOtherSeeds = 16;
// A candidate that takes this much longer than the original has found a failure of its own.
constexpr int kSlowdown = 5;
constexpr std::chrono::seconds kExtraTime{10};

// Delta debugging: drops ever shorter runs of items, for as long as what is left still fails.
template <class T, class Judge>
std::vector<T> withoutNeedless(std::vector<T> kept, const Judge& stillFails) {
  for (std::size_t run = kept.size(); run > 0;) {
    bool dropped = false;
    for (std::size_t end = kept.size(); end > 0; end -= std::min(end, run)) {
      std::vector<T> fewer = kept;
      const auto last = fewer.begin() + static_cast<std::ptrdiff_t>(end);
      fewer.erase(last - static_cast<std::ptrdiff_t>(std::min(end, run)), last);
      if (!stillFails(fewer)) continue;
      kept = std::move(fewer);
      dropped = true;
    }
    if (run > 1 || !dropped) run /= 2;
  }
  return kept;
}

class Minimizer {
 public:
  explicit Minimizer(const MinimizeOptions& options)
      : options_(options),
        schedule_(options.failing.schedule.value_or(Schedule{})),
        replay_(options.failing.launch.replay.value_or(protocol::Launch::Replay{})),
        kept_(std::max<std::size_t>(replay_.job.size(), 1)) {
    std::iota(kept_.begin(), kept_.end(), 0);
  }

  Minimized run() && {
    if (kept_.size() == 1) load(0);
    const auto start = std::chrono::steady_clock::now();
    result_.report = replay(options_.failing, schedule_);
    timeLimit_ =
        std::chrono::nanoseconds(kSlowdown * (std::chrono::steady_clock::now() - start) + kExtraTime).count();
    result_.output = output_.text();
    if (result_.report.verdict == protocol::Verdict::Ok || result_.report.badInput) return std::move(result_);

    studyOriginal();
    dropProcesses();
    for (const std::size_t process : kept_) options_.keep(process, load(process).best, schedule_);
    for (const std::size_t process : kept_) shrink(process);
    shrinkSchedule();
    for (const std::size_t process : kept_) options_.keep(process, load(process).best, schedule_);
    return std::move(result_);
  }

 private:
  // Replays read a process's trace from `candidate` once it has one.
  struct Trace {
    Buffer best;
    File candidate = File::inMemory("hsareplay-candidate");

    void offer(Bytes bytes) const {
      candidate.truncate(0);
      candidate.writeAt(0, bytes);
    }
  };

  const std::string& pathOf(std::size_t process) const {
    return replay_.job.empty() ? replay_.trace : replay_.job[process].trace;
  }

  Trace& load(std::size_t process) {
    if (traces_.contains(process)) return traces_[process];
    const TraceSource source = TraceSource::open(pathOf(process));
    Trace& trace = traces_[process];
    trace.best.resize(source.size());
    source.readAt(0, trace.best);
    trace.offer(trace.best);
    return trace;
  }

  // As `replay` would run a folder that has only the kept processes.
  void leaveOthersOut(Supervised& supervised) const {
    if (!supervised.launch.replay) return;
    protocol::Launch::Replay& replay = *supervised.launch.replay;
    const auto currentPath = [&](std::size_t process) {
      return traces_.contains(process) ? traces_.at(process).candidate.name() : pathOf(process);
    };
    if (kept_.size() == 1 && !replay.job.empty())
      narrowToProcess(supervised.launch, static_cast<std::uint32_t>(kept_.front()));
    replay.trace = currentPath(kept_.front());
    replay.process.reset();
    const std::vector<protocol::Launch::Replay::Process> all = std::exchange(replay.job, {});
    if (kept_.size() == 1) return;
    std::vector<std::uint32_t> ranks;
    std::uint32_t worldSize = 0;
    for (const std::size_t process : kept_) {
      replay.job.push_back(all[process]);
      replay.job.back().trace = currentPath(process);
      if (kept_.size() <= protocol::kMostReplayedAtOnce) replay.job.back().batch = 0;
      if (const std::optional<std::uint32_t> rank = all[process].rank.number) ranks.push_back(*rank);
      worldSize = std::max(worldSize, all[process].rank.worldSize);
    }
    supervised.missingRanks = trace::ranksMissingFrom(ranks, worldSize);
  }

  diagnosis::Report replay(Supervised supervised, const Schedule& schedule, bool recordsDecisions = false) {
    leaveOthersOut(supervised);
    output_ = File::inMemory("hsareplay-output");
    supervised.output = output_.descriptor();
    supervised.schedule = schedule;
    supervised.recordsDecisions = recordsDecisions;
    supervised.timeLimit = timeLimit_;
    ++result_.replays;
    diagnosis::Report report = supervise(supervised);
    endBySignal(report.interruptedBy);
    return report;
  }

  bool isSameFailure(const diagnosis::Report& report) const {
    return !report.timedOut && !report.badInput && failureOf(report) == failure_;
  }

  void studyOriginal() {
    failure_ = failureOf(result_.report);
    passesPlainly_ = options_.plain && replay(*options_.plain, schedule_).verdict == protocol::Verdict::Ok;
    for (std::uint64_t seed = 0;
         options_.mayChangeSchedule && !isRace_ && seed < protocol::kStrategyNames.size(); ++seed)
      isRace_ = !isSameFailure(replay(options_.failing, {seed}));
  }

  // Judges the kept processes, with their candidates. Adopts the schedule and the report if they fail.
  bool stillFails() {
    Schedule schedule = schedule_;
    diagnosis::Report report = replay(options_.failing, schedule);
    for (std::uint64_t seed = 0; isRace_ && report.verdict == protocol::Verdict::Ok && seed < kOtherSeeds;
         ++seed)
      report = replay(options_.failing, schedule = {seed});
    if (!isSameFailure(report)) return false;
    if (options_.plain && passesPlainly_ &&
        replay(*options_.plain, schedule).verdict != protocol::Verdict::Ok)
      return false;
    schedule_ = std::move(schedule);
    result_.report = std::move(report);
    return true;
  }

  bool failsWithOnly(std::vector<std::size_t> processes) {
    std::swap(kept_, processes);
    if (!kept_.empty() && stillFails()) return true;
    kept_ = std::move(processes);
    return false;
  }

  // The process that the report names stays, so that the result blames the same rank. It is tried alone
  // first.
  void dropProcesses() {
    if (kept_.size() == 1) return;
    std::vector<std::size_t> named;
    for (const std::size_t process : kept_) {
      if (result_.report.process && result_.report.process->name == replay_.job[process].name)
        named.push_back(process);
    }
    if (failsWithOnly(named)) return;
    std::vector<std::size_t> others;
    std::ranges::set_difference(kept_, named, std::back_inserter(others));
    withoutNeedless(std::move(others), [&](const std::vector<std::size_t>& fewer) {
      std::vector<std::size_t> processes;
      std::ranges::merge(fewer, named, std::back_inserter(processes));
      return processes.size() > named.size() && failsWithOnly(std::move(processes));
    });
  }

  void shrink(std::size_t process) {
    Trace& trace = load(process);
    const auto sourceOf = [&](Bytes bytes) {
      return TraceSource::fromBytes(pathOf(process), {bytes.begin(), bytes.end()});
    };
    const diagnosis::Report recorded = diagnosis::diagnoseTrace(sourceOf(trace.best));
    shrinkTrace(sourceOf(trace.best), [&, story = failureOf(recorded)](Bytes candidate) {
      // The samples at a stuck trace's end must go on telling the same story. That is also the cheapest test.
      if (recorded.verdict == protocol::Verdict::Hang &&
          failureOf(diagnosis::diagnoseTrace(sourceOf(candidate))) != story)
        return false;
      trace.offer(candidate);
      if (!stillFails()) return false;
      trace.best.assign(candidate.begin(), candidate.end());
      options_.keep(process, trace.best, schedule_);
      return true;
    });
    trace.offer(trace.best);
  }

  bool failsWith(std::vector<Decision> decisions) {
    Schedule schedule{schedule_.seed, std::nullopt, std::move(decisions)};
    diagnosis::Report report = replay(options_.failing, schedule);
    if (!isSameFailure(report)) return false;
    schedule_ = std::move(schedule);
    result_.report = std::move(report);
    return true;
  }

  // A thread counts its own occasions, so most decisions keep their meaning when others go.
  void shrinkSchedule() {
    const std::optional<std::vector<Decision>> recorded =
        schedule_.decisions ? schedule_.decisions : replay(options_.failing, schedule_, true).decisions;
    if (!recorded || !failsWith(*recorded)) return;
    const std::vector<Decision> kept =
        withoutNeedless(*recorded, [this](const std::vector<Decision>& fewer) { return failsWith(fewer); });
    result_.decisions = {recorded->size(), kept.size()};
  }

  const MinimizeOptions& options_;
  Schedule schedule_;
  const protocol::Launch::Replay replay_;
  std::vector<std::size_t> kept_;  // By their places in the original job.
  std::map<std::size_t, Trace> traces_;
  File output_;
  Word timeLimit_ = 0;
  std::string failure_;
  bool passesPlainly_ = false;
  bool isRace_ = false;
  Minimized result_;
};

}  // namespace

Minimized minimize(const MinimizeOptions& options) { return Minimizer(options).run(); }

}  // namespace hsareplay::harness
