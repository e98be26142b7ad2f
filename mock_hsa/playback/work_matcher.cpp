#include "mock_hsa/playback/work_matcher.h"

#include <xxhash.h>

namespace hsareplay::mock {
namespace {

Word hashOfWords(std::span<const Word> words, Word seed) {
  return XXH3_64bits_withSeed(words.data(), words.size_bytes(), seed);
}

Word contentsOf(const fb::WorkT& work, Word inputs = 0) {
  return hashOfWords(work.shape, hashOfWords(std::array{Word{static_cast<std::uint8_t>(work.kind)},
                                                        work.kernel_hash, work.values, inputs},
                                             0));
}

bool haveOtherInputs(const fb::WorkT& a, const fb::WorkT& b) {
  return a.inputs != 0 && b.inputs != 0 && a.inputs != b.inputs;
}

bool isOfGraph(const RecordedWork& work) {
  const SpanFunction* function = SpanFunction::find(work.form.span);
  return function != nullptr && function->name == "hipGraphLaunch";
}

const trace::WorkPointer* pointerAt(const fb::WorkT& work, Word place) {
  const std::span pointers = trace::pointersOf(work);
  const auto found = std::ranges::find(pointers, place, &trace::WorkPointer::place);
  return found != pointers.end() ? &*found : nullptr;
}

}  // namespace

struct WorkMatcher::Candidate {
  // The better candidate compares greater, field by field.
  struct Merit {
    bool hasSameValues = false;
    int inputs = 0;  // 1 if they are the same, -1 if they differ, and 0 if that is not known.
    bool keepsOwnPairs = false;
    int otherThreadsPairs = 0;  // Less one for each that it breaks.
    bool isNext = false;
    bool continuesTwin = false;
    bool startsLane = false;
    bool isFirstFree = false;
    bool isOfSameThread = false;
    bool isOfSameBirth = false;
    int counterparts = 0;

    auto operator<=>(const Merit&) const = default;
  };

  Step* step = nullptr;
  Merit merit{};
  PointerComparison pointers{};
};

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

void WorkMatcher::index() {
  for (Lane& lane : lanes_) {
    std::unordered_map<Word, Word> placeInLane;
    Word history = 0;
    for (Step& step : lane.steps) {
      const fb::WorkT& form = step.work->form;
      ++timesRecorded_[contentsOf(form)];
      lane.byContents[contentsOf(form)].all.push_back(&step);
      if (form.inputs != 0) lane.byContents[contentsOf(form, form.inputs)].all.push_back(&step);
      history = hashOfWords(std::array{contentsOf(form)}, history);
      for (const trace::WorkPointer& pointer : trace::pointersOf(form)) {
        if (pointer.buffer == 0) continue;
        const auto [place, isNew] = placeInLane.try_emplace(pointer.buffer, lane.buffers.size());
        if (isNew) lane.buffers.push_back(pointer.buffer);
        history = hashOfWords(std::array{place->second, pointer.offset}, history);
      }
      for (const RecordedResult& result : step.work->results)
        history = XXH3_64bits_withSeed(result.content.hash.data(), result.content.hash.size(), history);
      step.history = history;
    }
  }
  std::unordered_map<Word, std::uint32_t> firstLauncher;
  for (Step* step : all_.all) {
    for (const trace::WorkPointer& pointer : trace::pointersOf(step->work->form)) {
      if (pointer.buffer == 0) continue;
      if (step->work->form.kind == fb::WorkKind::Kernel &&
          firstLauncher.try_emplace(pointer.buffer, step->work->form.thread).first->second !=
              step->work->form.thread)
        ofSeveralThreads_.insert(pointer.buffer);
      byBuffer_[pointer.buffer].all.push_back(step);
    }
  }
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

WorkMatcher::Match WorkMatcher::take(Step& step, const PointerComparison& pointers, Pairings& pairings,
                                     const Follower* follower) {
  step.isTaken = true;
  for (const PointerComparison::Pair& pair : pointers.pairs) {
    if (!pair.isFirm && pairings.firm.liveOf(pair.recorded) != 0) continue;
    for (Pairings* kept : {&pairings, &ofAll_}) {
      kept->latest.pair(pair.recorded, pair.live);
      if (pair.isFirm) kept->firm.pair(pair.recorded, pair.live);
    }
    if (follower != nullptr) pairedBy_[pair.live] = follower;
  }
  Match match{step.work};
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
  for (const RecordedResult& result : step.work->results) {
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
       i < std::min(steps.size(), next->position + kLargestGraph) && isOfGraph(*steps[i].work); ++i) {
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
  return take(*next, *pointers, ofAll_, nullptr);
}

// Two lanes are twins for as long as they send the same and get the same, so either could have been followed.
bool WorkMatcher::continuesTwin(const Follower& follower, const Step& step) {
  return follower.isFromStart && step.lane != follower.lane && step.position == follower.position &&
         step.lane->steps[step.position - 1].history == follower.lane->steps[step.position - 1].history;
}

// Whoever has followed the twin so far gets this lane instead.
void WorkMatcher::changeToTwin(Follower& follower, Lane& twin) {
  Lane& own = *follower.lane;
  const std::size_t length = follower.position;
  for (std::size_t i = 0; i < length; ++i) std::swap(own.steps[i].isTaken, twin.steps[i].isTaken);
  const auto move = [&](Follower& moved, Lane& to) {
    const Lane& from = *std::exchange(moved.lane, &to);
    const Pairings before = std::exchange(moved.pairings, {});
    for (std::size_t i = 0; i < std::min(from.buffers.size(), to.buffers.size()); ++i) {
      for (const auto member : {&Pairings::firm, &Pairings::latest}) {
        const Word live = (before.*member).liveOf(from.buffers[i]);
        if (live == 0) continue;
        (moved.pairings.*member).pair(to.buffers[i], live);
        (ofAll_.*member).pair(to.buffers[i], live);
      }
    }
  };
  for (auto& [owner, other] : followers_) {
    if (other.lane == &twin && other.position <= length) move(other, own);
  }
  move(follower, twin);
  // Steps that were taken are free again.
  own.free.next = all_.next = 0;
  for (auto& [contents, steps] : own.byContents) steps.next = 0;
  for (const Word buffer : own.buffers) byBuffer_[buffer].next = 0;
}

std::optional<WorkMatcher::Candidate> WorkMatcher::weigh(Step& step, const Follower& follower,
                                                         const LiveWork& live, bool isNext) {
  const RecordedWork& work = *step.work;
  if (step.isTaken || !haveSameShape(work.form, live.form)) return std::nullopt;
  Candidate candidate{&step};
  Candidate::Merit& merit = candidate.merit;
  merit.isNext = isNext;
  merit.continuesTwin = continuesTwin(follower, step);
  candidate.pointers = comparePointers(work, live.form, follower.pairings.firm, true);
  merit.keepsOwnPairs = merit.continuesTwin || !candidate.pointers.otherBuffer;
  if (candidate.pointers.otherBuffer && !merit.isNext)
    candidate.pointers = comparePointers(work, live.form, {}, true);
  if (candidate.pointers.conflict()) return std::nullopt;

  merit.hasSameValues = !differenceInValues(work.form, live);
  // Pinned memory also holds what the task before left there, so it counts only where nothing else does.
  if (!follower.isKnownByValues)
    merit.inputs = haveOtherInputs(work.form, live.form) ? -1 : work.form.inputs == live.form.inputs ? 1 : 0;
  bool isFirstOnInheritedBuffer = false;
  for (const PointerComparison::Pair& pair : candidate.pointers.pairs) {
    merit.counterparts += isCounterpart(work, pair) ? 1 : 0;
    const auto by = pairedBy_.find(pair.live);
    const bool isOwn = by != pairedBy_.end() && by->second == &follower;
    if (isOwn || follower.pairings.firm.recordedOf(pair.live) != 0) continue;
    const BufferPairs& others = pair.isFirm ? ofAll_.firm : ofAll_.latest;
    // A runtime hands a pooled buffer from one thread to the next, which says little against a lane's order.
    if (!others.allows(pair.recorded, pair.live) && (pair.isFirm || !merit.isNext)) --merit.otherThreadsPairs;
    isFirstOnInheritedBuffer = isFirstOnInheritedBuffer || (others.liveOf(pair.recorded) == pair.live &&
                                                            byBuffer_[pair.recorded].firstFree() == &step);
  }
  merit.isOfSameBirth = work.process->birthOrder.at(work.form.thread) == live.birthOrder;
  merit.startsLane = step.position == 0;
  merit.isFirstFree = step.lane->free.firstFree() == &step;
  if (merit.isNext) return candidate;

  for (auto sibling = followers_.lower_bound({follower.thread, INT32_MIN});
       sibling != followers_.end() && sibling->second.thread == follower.thread; ++sibling) {
    const Lane* lane = sibling->second.lane;
    if (lane == nullptr || &sibling->second == &follower) continue;
    // It belongs on another stream of this thread.
    if (sibling->second.next() == &step && !merit.continuesTwin) return std::nullopt;
    const RecordedWork& first = *lane->steps.front().work;
    merit.isOfSameThread =
        merit.isOfSameThread || (first.process == work.process && first.form.thread == work.form.thread);
  }
  if (!merit.hasSameValues)
    return follower.lane == nullptr && merit.isFirstFree ? std::optional(candidate) : std::nullopt;
  const Step* next = follower.next();
  const bool standsOut = follower.lane == nullptr ||
                         !follower.lane->byContents.contains(contentsOf(work.form)) ||
                         timesRecorded_[contentsOf(work.form)] == 1 ||
                         (live.form.inputs != 0 && merit.inputs > 0 &&
                          (next == nullptr || next->isTaken || haveOtherInputs(next->work->form, live.form)));
  const bool isPlausible = merit.keepsOwnPairs && (step.lane != follower.lane || isFirstOnInheritedBuffer ||
                                                   (next != nullptr && next->isTaken));
  return standsOut || isPlausible ? std::optional(candidate) : std::nullopt;
}

std::vector<WorkMatcher::Step*> WorkMatcher::candidatesFor(const Follower& follower, const LiveWork& live) {
  std::vector<Step*> steps;
  const auto addFirstOf = [&](std::unordered_map<Word, Steps>& index, Word key) {
    if (const auto found = index.find(key); found != index.end()) steps.push_back(found->second.firstFree());
  };
  for (Lane& lane : lanes_) {
    steps.push_back(lane.free.firstFree());
    if (follower.position < lane.steps.size() && continuesTwin(follower, lane.steps[follower.position]))
      steps.push_back(&lane.steps[follower.position]);
    addFirstOf(lane.byContents, contentsOf(live.form));
    if (live.form.inputs != 0) addFirstOf(lane.byContents, contentsOf(live.form, live.form.inputs));
  }
  for (const trace::WorkPointer& pointer : trace::pointersOf(live.form))
    addFirstOf(byBuffer_, ofAll_.latest.recordedOf(pointer.buffer));
  std::erase(steps, nullptr);
  return steps;
}

Departure WorkMatcher::departureOf(const Follower& follower, const LiveWork& live) {
  for (const auto& [owner, sibling] : followers_) {
    Step* next = sibling.thread == follower.thread && &sibling != &follower ? sibling.next() : nullptr;
    const std::optional<Candidate> there = next != nullptr ? weigh(*next, sibling, live, true) : std::nullopt;
    if (there && there->merit.hasSameValues)
      return {.live = live, .recorded = next->work, .isOnOtherStream = true};
  }
  const Step* expected = follower.next();
  // A thread's first work is held against the most similar start of a lane.
  const auto likeness = [&](const Step& step) {
    const fb::WorkT& form = step.work->form;
    return std::tuple(step.work->process->birthOrder.at(form.thread) == live.birthOrder,
                      form.kind == live.form.kind, form.values == live.form.values,
                      form.kernel_hash == live.form.kernel_hash, form.shape == live.form.shape);
  };
  for (const Lane& lane : lanes_) {
    const Step& first = lane.steps.front();
    if (follower.lane == nullptr && !first.isTaken &&
        (expected == nullptr || likeness(first) > likeness(*expected)))
      expected = &first;
  }
  if (expected == nullptr || expected->isTaken) return {live};
  if (!haveSameShape(expected->work->form, live.form)) return {live, expected->work};
  return {live, expected->work,
          comparePointers(*expected->work, live.form, follower.pairings.firm, true).conflict()};
}

std::variant<WorkMatcher::Match, Departure> WorkMatcher::matchByEvidence(const LiveWork& live) {
  Follower& follower = followers_[{live.site.thread, knowsStreams_ ? live.form.stream : 0}];
  follower.thread = live.site.thread;
  Step* const next = nextInGraph(follower.next(), live, follower.pairings.firm, true);
  std::optional<Candidate> best = next != nullptr ? weigh(*next, follower, live, true) : std::nullopt;
  if (!best || !best->merit.hasSameValues || best->merit.inputs < 0 || best->merit.otherThreadsPairs < 0) {
    for (Step* step : candidatesFor(follower, live)) {
      std::optional<Candidate> other = weigh(*step, follower, live, step == next);
      if (other && (!best || other->merit > best->merit)) best = std::move(other);
    }
  }
  if (!best) return departureOf(follower, live);

  Step& step = *best->step;
  if (best->merit.continuesTwin) {
    changeToTwin(follower, *step.lane);
  } else if (!best->merit.isNext) {
    // The earliest matter most, and a pool changes lanes without end.
    constexpr std::size_t kMostKept = 256;
    if (next != nullptr && !next->isTaken && passedOver_.size() < kMostKept)
      passedOver_.emplace_back(departureOf(follower, live), next);
    if (step.lane != follower.lane || !best->merit.keepsOwnPairs) follower.pairings = {};
    // A lane may begin with any root of a graph.
    const bool beginsWithGraph =
        follower.lane == nullptr && nextInGraph(step.lane->free.firstFree(), live, {}, true) == &step;
    follower.position = beginsWithGraph ? step.lane->free.firstFree()->position : step.position;
    follower.isFromStart = follower.lane == nullptr && step.position == 0;
    follower.lane = step.lane;
  }
  follower.isKnownByValues = follower.isKnownByValues || timesRecorded_[contentsOf(step.work->form)] == 1;
  Match match = take(step, best->pointers, follower.pairings, &follower);

  if (follower.next() != &step) return match;
  // The branches of a graph that came early are passed over.
  do {
    ++follower.position;
  } while (follower.next() != nullptr && follower.next()->isTaken && isOfGraph(*follower.next()->work));
  return match;
}

std::optional<Departure> WorkMatcher::firstMissing() const {
  // Of several recorded processes, it was one.
  std::map<const RecordedProcess*, Word> taken;
  Word total = 0;
  for (const Step* step : all_.all) {
    taken[step->work->process] += step->isTaken ? 1 : 0;
    total += step->isTaken ? 1 : 0;
  }
  const RecordedProcess* followed = &recorded_.front();
  for (const RecordedProcess& process : recorded_) {
    if (process.work.size() == total) return std::nullopt;
    if (taken[&process] > taken[followed]) followed = &process;
  }
  for (const Step* step : all_.all) {
    if (!step->isTaken && step->work->process == followed && total > 0)
      return Departure{std::nullopt, step->work};
  }
  return std::nullopt;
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
  // Once another thread has done what one passed over, the program is known to share out its work.
  const bool isShared =
      std::ranges::any_of(passedOver_, [](const auto& passed) { return passed.second->isTaken; });
  for (const auto& [earlier, step] : passedOver_) {
    const bool isOwn =
        departure.live && earlier.live && earlier.live->site.thread == departure.live->site.thread;
    if (!step->isTaken && (departure.live ? isOwn && !isShared : step->work == departure.recorded))
      return &earlier;
  }
  return nullptr;
}

}  // namespace hsareplay::mock
