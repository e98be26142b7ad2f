#include "harness/minimize/shrinker.h"

#include <set>

#include "harness/minimize/atoms.h"

namespace hsareplay::harness {
namespace {

using trace::TraceSource;

// About as many atoms as one hang involves.
constexpr std::size_t kShortestTail = 16;

using Parts = std::initializer_list<Part>;
constexpr Parts kActivity{Part::Work, Part::Submission, Part::Poll, Part::Query, Part::Note};
constexpr Parts kDroppable{Part::Work, Part::Submission, Part::Poll,    Part::Query,
                           Part::Note, Part::Auxiliary,  Part::Creation};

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

}  // namespace

void shrinkTrace(TraceSource source, std::function<bool(Bytes)> stillFails) {
  Shrinker(std::move(source), std::move(stillFails)).run();
}

}  // namespace hsareplay::harness
