#include "mock_hsa/playback/work_matcher.h"

namespace hsareplay::mock {
namespace {

const trace::WorkPointer* pointerAt(const fb::WorkT& work, Word place) {
  const std::span pointers = trace::pointersOf(work);
  const auto found = std::ranges::find(pointers, place, &trace::WorkPointer::place);
  return found != pointers.end() ? &*found : nullptr;
}

}  // namespace

WorkMatcher::Step* WorkMatcher::Steps::firstFree() {
  while (next < all.size() && all[next]->isTaken) ++next;
  return next < all.size() ? all[next] : nullptr;
}

WorkMatcher::WorkMatcher(const std::list<RecordedProcess>& recorded, const BufferCatalogue& liveBuffers,
                         bool knowsStreams)
    : recorded_(recorded),
      liveBuffers_(liveBuffers),
      knowsStreams_(knowsStreams),
      isInOrder_(recorded.size() == 1) {
  for (const RecordedProcess& process : recorded) {
    for (const RecordedWork& work : process.work) {
      isInOrder_ = isInOrder_ && work.form.thread == 0;
      Lane*& lane = laneByOwner_[{&process, work.form.thread, knowsStreams ? work.form.stream : 0}];
      if (lane == nullptr) lane = &lanes_.emplace_back();
      Step& step = lane->steps.emplace_back(Step{&work, lane, lane->steps.size()});
      lane->free.all.push_back(&step);
      all_.all.push_back(&step);
    }
  }
  if (!isInOrder_) index();
}

std::variant<WorkMatcher::Match, Departure> WorkMatcher::match(const LiveWork& live) {
  // A pool may have left all its tasks to the main thread when it was recorded.
  if (isInOrder_ && live.birthOrder != 0) {
    isInOrder_ = false;
    index();
  }
  return isInOrder_ ? matchInOrder(live) : matchByEvidence(live);
}

bool WorkMatcher::isCounterpart(const RecordedWork& work, const PointerComparison::Pair& pair) const {
  const BufferCatalogue::Entry* recorded = work.process->buffers.find(pair.recorded);
  const BufferCatalogue::Entry* live = recorded != nullptr ? liveBuffers_.counterpartOf(*recorded) : nullptr;
  return live != nullptr && live->description.number == pair.live;
}

// `source` has the results.
WorkMatcher::Match WorkMatcher::take(Step& step, const RecordedWork& source,
                                     const PointerComparison& pointers, Pairings& pairings,
                                     const Follower* follower) {
  step.isTaken = true;
  for (const PointerComparison::Pair& pair : pointers.pairs) {
    if (!pair.isFirm && pairings.firm.liveOf(pair.recorded) != 0) continue;
    for (Pairings* kept : {&pairings, &ofAll_}) {
      kept->latest.pair(pair.recorded, pair.live);
      if (pair.isFirm) kept->firm.pair(pair.recorded, pair.live);
    }
    if (follower != nullptr && (pair.isFirm || !pointers.hasEnd))
      lastUses_[pair.live] = {pair.recorded, follower};
  }
  Match match{&source};
  match.isUnambiguous = !pointers.hasEnd;
  const auto resolve = [&](Word recorded) {
    const auto [entry, isNew] = match.buffers.try_emplace(recorded);
    if (!isNew) return;
    for (const BufferPairs* pairs : {&pairings.firm, &pairings.latest, &ofAll_.firm, &ofAll_.latest}) {
      if (entry->second == 0) entry->second = pairs->liveOf(recorded);
    }
    const BufferCatalogue::Entry* unpaired =
        entry->second == 0 ? step.work->process->buffers.find(recorded) : nullptr;
    if (const BufferCatalogue::Entry* live =
            unpaired != nullptr ? liveBuffers_.counterpartOf(*unpaired) : nullptr)
      entry->second = live->description.number;
  };
  for (const RecordedResult& result : source.results) {
    if (result.content.buffer != 0) resolve(result.content.buffer);
    match.isOfSeveralThreads = match.isOfSeveralThreads || ofSeveralThreads_.contains(result.content.buffer);
    for (std::size_t i = 1; i < result.content.relocations.size(); i += 2)
      resolve(result.content.relocations[i]);
  }
  return match;
}

// HIP launches the branches of a graph in an order that depends on addresses. Gives `next` if no other fits
// better.
WorkMatcher::Step* WorkMatcher::nextInGraph(Step* next, const LiveWork& live, const BufferPairs& known,
                                            bool poolsMayDiffer) const {
  constexpr std::size_t kLargestGraph = 1 << 14;
  if (next == nullptr) return nullptr;
  Step* fitting = nullptr;
  std::deque<Step>& steps = next->lane->steps;
  for (std::size_t i = next->position;
       i < std::min(steps.size(), next->position + kLargestGraph) && steps[i].work->isOfGraph(); ++i) {
    const RecordedWork& work = *steps[i].work;
    if (steps[i].isTaken || !haveSameShape(work.form, live.form) || differenceInValues(work.form, live))
      continue;
    const PointerComparison pointers = comparePointers(work, live.form, known, poolsMayDiffer);
    if (pointers.conflict()) continue;
    const auto isKnown = [&](const PointerComparison::Pair& pair) {
      return !pair.isFirm || known.liveOf(pair.recorded) != 0 || isCounterpart(work, pair);
    };
    if (std::ranges::all_of(pointers.pairs, isKnown)) return &steps[i];
    if (fitting == nullptr) fitting = &steps[i];
  }
  return fitting != nullptr ? fitting : next;
}

std::variant<WorkMatcher::Match, Departure> WorkMatcher::matchInOrder(const LiveWork& live) {
  const RecordedProcess& process = recorded_.front();
  const auto lane = laneByOwner_.find({&process, 0, knowsStreams_ ? live.form.stream : 0});
  Step* next = nextInGraph(lane != laneByOwner_.end() ? lane->second->free.firstFree() : nullptr, live,
                           ofAll_.firm, process.hasSpans);
  const auto compare = [&](const Step* step) {
    return step != nullptr && haveSameShape(step->work->form, live.form)
               ? std::optional(comparePointers(*step->work, live.form, ofAll_.firm, process.hasSpans))
               : std::nullopt;
  };
  const std::optional<PointerComparison> pointers = compare(next);
  const bool fits = pointers && !pointers->conflict();
  if (const Step* first = all_.firstFree(); first != nullptr &&
                                            (next == nullptr || first->lane != next->lane) &&
                                            (!fits || differenceInValues(next->work->form, live))) {
    const std::optional<PointerComparison> ofFirst = compare(first);
    if (ofFirst && !ofFirst->conflict() && !differenceInValues(first->work->form, live))
      return Departure{.live = live, .recorded = first->work, .isOnOtherStream = true};
  }
  if (!pointers) return Departure{live, next != nullptr ? next->work : nullptr};
  if (!fits) return Departure{live, next->work, pointers->conflict()};
  for (const PointerComparison::Pair& pair : pointers->pairs) {
    if (ofAll_.latest.recordedOf(pair.live) == 0 && !isCounterpart(*next->work, pair))
      oddPairs_.try_emplace(pair.live, Departure{live, next->work, pair.place});
  }
  return take(*next, *next->work, *pointers, ofAll_, nullptr);
}

std::optional<Departure> WorkMatcher::firstMissing() const {
  Word done = 0;
  std::map<const RecordedProcess*, Word> taken;
  for (const Step* step : all_.all) taken[step->work->process] += step->isTaken ? 1 : 0;
  for (const auto& [contents, alike] : alike_) done += alike.recorded - alike.left;
  // Of several recorded processes, it was one.
  const RecordedProcess* followed = &recorded_.front();
  for (const RecordedProcess& process : recorded_) {
    if (!isInOrder_ && process.work.size() == done) return std::nullopt;
    if (taken[&process] > taken[followed]) followed = &process;
  }
  // The command tells a process that has done nothing from one that had nothing to do.
  if (taken[followed] == 0) return std::nullopt;
  const auto isLeft = [&](const Step* step) {
    return step->work->process == followed &&
           (isInOrder_ || alike_.at(contentsOf(step->work->form)).left > 0);
  };
  auto missing =
      std::ranges::find_if(all_.all, [&](const Step* step) { return !step->isTaken && isLeft(step); });
  if (missing == all_.all.end() && !isInOrder_) missing = std::ranges::find_if(all_.all, isLeft);
  return missing != all_.all.end() ? std::optional(Departure{std::nullopt, (*missing)->work}) : std::nullopt;
}

const Departure* WorkMatcher::causeOf(const Departure& departure) const {
  if (departure.live && departure.recorded != nullptr && departure.pointer) {
    const trace::WorkPointer* live = pointerAt(departure.live->form, *departure.pointer);
    const trace::WorkPointer* recorded = pointerAt(departure.recorded->form, *departure.pointer);
    const Departure* first = nullptr;
    for (const Word buffer : {live != nullptr ? live->buffer : 0,
                              recorded != nullptr ? ofAll_.firm.liveOf(recorded->buffer) : 0}) {
      const auto odd = oddPairs_.find(buffer);
      if (odd != oddPairs_.end() &&
          (first == nullptr || odd->second.recorded->event < first->recorded->event))
        first = &odd->second;
    }
    if (first != nullptr) return first;
  }
  // Work is missing because a thread passed it over, and it is used up because a thread took it out of turn.
  for (const auto& [earlier, passed, isSkip] : passedOver_) {
    // A thread that has gone without a result takes another course. In a pool, which changes lanes all the
    // time, the step may be another thread's to take.
    if (isSkip && passedOver_.size() == 1 && !passed->isTaken && !passed->work->results.empty() &&
        departure.live && earlier.live && earlier.live->site.thread == departure.live->site.thread)
      return &earlier;
    const bool explains =
        departure.live ? earlier.live && contentsOf(earlier.live->form) == contentsOf(departure.live->form) &&
                             alike_.contains(contentsOf(earlier.live->form)) &&
                             alike_.at(contentsOf(earlier.live->form)).left == 0
                       : passed != nullptr && passed->work == departure.recorded;
    if (explains) return &earlier;
  }
  return nullptr;
}

}  // namespace hsareplay::mock
