#include "harness/minimize/minimizer.h"

#include <chrono>

#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/minimize/atoms.h"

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

// About as many atoms as one hang involves.
constexpr std::size_t kShortestTail = 16;

using Parts = std::initializer_list<Part>;
constexpr Parts kActivity{Part::Work, Part::Submission, Part::Poll, Part::Query, Part::Note};
constexpr Parts kDroppable{Part::Work, Part::Submission, Part::Poll,    Part::Query,
                           Part::Note, Part::Auxiliary,  Part::Creation};

// Drops events for as long as a trace still fails. The last one for which `stillFails` was true is the
// result.
//
// A replay costs time in proportion to its trace, so the boldest cuts come first: all but the end, then whole
// kinds of calls, then ever smaller runs of atoms, and at last single ones until none can go.
class Shrinker {
 public:
  Shrinker(TraceSource source, std::function<bool(Bytes)> stillFails)
      : source_(std::move(source)), atoms_(atomsOf(source_)), stillFails_(std::move(stillFails)) {}

  void run() {
    const bool hasTail = keepTail({Part::Query, Part::Poll, Part::Submission, Part::Note});
    for (const Part part : {Part::Query, Part::Note, Part::Poll, Part::Submission, Part::Auxiliary})
      tryWithout(listed({part}), Unused::Stay);
    // A failure may depend on objects that nothing uses, as running out of them does.
    const Unused unused = tryWithout({}, Unused::Go) == Outcome::Passes ? Unused::Stay : Unused::Go;
    if (!hasTail) keepTail({});
    const Parts parts = unused == Unused::Go ? kActivity : kDroppable;
    for (std::size_t run = listed(parts).size() / 2; run > 1; run = std::min(run, listed(parts).size()) / 2)
      dropRuns(parts, run, unused);
    for (bool dropped = true; dropped;) {
      dropped = dropRuns(parts, 1, unused);
      dropped = dropRuns(kDroppable, 1, Unused::Stay, true) || dropped;
    }
    tryTrace(cutTrace(source_, atoms_, Selection(atoms_.atoms.size(), true), Contents::Trimmed));
  }

 private:
  enum class Unused : std::uint8_t { Stay, Go };
  enum class Outcome : std::uint8_t { Unchanged, Fails, Passes };

  std::vector<AtomId> listed(Parts parts, bool withEnding = false) const {
    std::vector<AtomId> list;
    for (AtomId atom = 0; atom < atoms_.atoms.size(); ++atom) {
      const auto [part, showsEnding] = atoms_.atoms[atom];
      if (std::ranges::count(parts, part) > 0 && (withEnding || !showsEnding)) list.push_back(atom);
    }
    return list;
  }

  // Most of a long trace is work that had completed by the time of the failure.
  bool keepTail(Parts alsoWithout) {
    const std::vector<AtomId> work = listed({Part::Work});
    for (std::size_t tail = kShortestTail; tail < work.size() / 2; tail *= 2) {
      std::vector<AtomId> dropped = listed(alsoWithout);
      std::ranges::copy_if(listed(kActivity), std::back_inserter(dropped),
                           [&](AtomId atom) { return atom < work[work.size() - tail]; });
      if (tryWithout(dropped, Unused::Go) == Outcome::Fails) return true;
    }
    return false;
  }

  // From the end backwards: what goes with a run lies mostly behind it, and leaves the next run in its place.
  bool dropRuns(Parts parts, std::size_t run, Unused unused, bool withEnding = false) {
    bool dropped = false;
    std::vector<AtomId> list = listed(parts, withEnding);
    for (std::size_t end = list.size(); end > 0; end = std::min(end - std::min(end, run), list.size())) {
      if (tryWithout(std::span(list).first(end).last(std::min(end, run)), unused) != Outcome::Fails) continue;
      dropped = true;
      list = listed(parts, withEnding);
    }
    return dropped;
  }

  Outcome tryWithout(std::span<const AtomId> dropped, Unused unused) {
    Selection kept(atoms_.atoms.size(), true);
    for (const AtomId atom : dropped) kept[atom] = false;
    atoms_.dropDependents(kept);
    if (unused == Unused::Go) atoms_.dropUnused(kept);
    if (std::find(kept.begin(), kept.end(), false) == kept.end()) return Outcome::Unchanged;
    return tryTrace(cutTrace(source_, atoms_, kept, Contents::Whole));
  }

  Outcome tryTrace(Buffer candidate) {
    const std::size_t hash = std::hash<std::string_view>{}(textOf(candidate));
    if (!tried_.insert(hash).second || !stillFails_(candidate)) return Outcome::Passes;
    source_ = TraceSource::fromBytes(source_.name(), std::move(candidate));
    atoms_ = atomsOf(source_);
    return Outcome::Fails;
  }

  TraceSource source_;
  Atoms atoms_;
  const std::function<bool(Bytes)> stillFails_;
  std::set<std::size_t> tried_;
};

class Minimizer {
 public:
  Minimizer(const TraceSource& source, const MinimizeOptions& options)
      : source_(source),
        options_(options),
        schedule_(options.failing.schedule.value_or(Schedule{})),
        best_(source.size()) {
    source.readAt(0, best_);
  }

  Minimized run() && {
    offer(best_);
    const auto start = std::chrono::steady_clock::now();
    result_.report = replay(options_.failing, schedule_);
    timeLimit_ =
        std::chrono::nanoseconds(kSlowdown * (std::chrono::steady_clock::now() - start) + kExtraTime).count();
    result_.output = output_.text();
    if (result_.report.verdict == protocol::Verdict::Ok || result_.report.badInput) return std::move(result_);

    studyOriginal();
    options_.keep(best_, schedule_);
    const auto judge = [this](Bytes candidate) { return stillFails(candidate); };
    Shrinker(TraceSource::fromBytes(source_.name(), best_), judge).run();
    offer(best_);
    shrinkSchedule();
    options_.keep(best_, schedule_);
    return std::move(result_);
  }

 private:
  void offer(Bytes candidate) {
    candidate_.truncate(0);
    candidate_.writeAt(0, candidate);
  }

  diagnosis::Report replay(Supervised supervised, const Schedule& schedule, bool recordsDecisions = false) {
    if (supervised.launch.replay) supervised.launch.replay->trace = candidate_.name();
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
    return !report.timedOut && failureOf(report) == failure_;
  }

  void studyOriginal() {
    failure_ = failureOf(result_.report);
    if (const diagnosis::Report diagnosis = diagnosis::diagnoseTrace(source_);
        diagnosis.verdict == protocol::Verdict::Hang)
      diagnosis_ = failureOf(diagnosis);
    passesPlainly_ = options_.plain && replay(*options_.plain, schedule_).verdict == protocol::Verdict::Ok;
    for (std::uint64_t seed = 0;
         options_.mayChangeSchedule && !isRace_ && seed < protocol::kStrategyNames.size(); ++seed)
      isRace_ = !isSameFailure(replay(options_.failing, {seed}));
  }

  bool stillFails(Bytes candidate) {
    // The samples at a stuck trace's end must go on telling the same story. That is also the cheapest test.
    if (diagnosis_ && failureOf(diagnosis::diagnoseTrace(TraceSource::fromBytes(
                          source_.name(), {candidate.begin(), candidate.end()}))) != *diagnosis_)
      return false;
    offer(candidate);
    Schedule schedule = schedule_;
    diagnosis::Report report = replay(options_.failing, schedule);
    for (std::uint64_t seed = 0; isRace_ && report.verdict == protocol::Verdict::Ok && seed < kOtherSeeds;
         ++seed)
      report = replay(options_.failing, schedule = {seed});
    if (!isSameFailure(report)) return false;
    if (options_.plain && passesPlainly_ &&
        replay(*options_.plain, schedule).verdict != protocol::Verdict::Ok)
      return false;
    best_.assign(candidate.begin(), candidate.end());
    schedule_ = std::move(schedule);
    result_.report = std::move(report);
    options_.keep(best_, schedule_);
    return true;
  }

  bool failsWith(std::vector<Decision> decisions) {
    Schedule schedule{schedule_.seed, std::nullopt, std::move(decisions)};
    diagnosis::Report report = replay(options_.failing, schedule);
    if (!isSameFailure(report)) return false;
    schedule_ = std::move(schedule);
    result_.report = std::move(report);
    return true;
  }

  // Delta debugging. A thread counts its own occasions, so most decisions keep their meaning when others go.
  void shrinkSchedule() {
    const std::optional<std::vector<Decision>> recorded =
        schedule_.decisions ? schedule_.decisions : replay(options_.failing, schedule_, true).decisions;
    if (!recorded || !failsWith(*recorded)) return;
    std::vector<Decision> kept = *recorded;
    for (std::size_t run = kept.size(); run > 0;) {
      bool dropped = false;
      for (std::size_t end = kept.size(); end > 0; end -= std::min(end, run)) {
        std::vector<Decision> fewer = kept;
        const auto last = fewer.begin() + static_cast<std::ptrdiff_t>(end);
        fewer.erase(last - static_cast<std::ptrdiff_t>(std::min(end, run)), last);
        if (!failsWith(fewer)) continue;
        kept = std::move(fewer);
        dropped = true;
      }
      if (run > 1 || !dropped) run /= 2;
    }
    result_.decisions = {recorded->size(), kept.size()};
  }

  const TraceSource& source_;
  const MinimizeOptions& options_;
  Schedule schedule_;
  Buffer best_;
  const File candidate_ = File::inMemory("hsareplay-candidate");
  File output_;
  Word timeLimit_ = 0;
  std::string failure_;
  std::optional<std::string> diagnosis_;
  bool passesPlainly_ = false;
  bool isRace_ = false;
  Minimized result_;
};

}  // namespace

Minimized minimize(const TraceSource& source, const MinimizeOptions& options) {
  return Minimizer(source, options).run();
}

}  // namespace hsareplay::harness
