// The part of WorkMatcher that finds the recorded lane which a thread follows.
#include <xxhash.h>

#include "mock_hsa/playback/work_matcher.h"

namespace hsareplay::mock {
namespace {

Word hashOfWords(std::span<const Word> words, Word seed = 0) {
  return XXH3_64bits_withSeed(words.data(), words.size_bytes(), seed);
}

Word hashOfPair(Word first, Word second) { return hashOfWords(std::array{first, second}); }

std::set<Word> buffersOf(const fb::WorkT& work) {
  std::set<Word> buffers;
  for (const trace::WorkPointer& pointer : trace::pointersOf(work)) buffers.insert(pointer.buffer);
  return buffers;
}

}  // namespace

struct WorkMatcher::Candidate {
  // The better candidate compares greater, field by field.
  struct Merit {
    bool hasSameValues = false;
    int handedOver =
        0;           // One for each pair of another thread's that it keeps, less one for each that it breaks.
    int inputs = 0;  // 1 if they are the same, -1 if they differ, and 0 if that is not known.
    bool keepsOwnPairs = false;
    bool isNext = false;
    bool continuesTwin = false;
    std::size_t commonPast = 0;  // How many steps before it are alike with the latest live work.
    bool startsRun = false;
    bool isInSameLane = false;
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
  bool breaksHandedOver = false;
  bool isDoubtful = false;  // It breaks a pair that is only likely.
};

Word WorkMatcher::contentsOf(const fb::WorkT& work) {
  return hashOfWords(work.shape,
                     hashOfPair(work.kernel_hash + static_cast<std::uint8_t>(work.kind), work.values));
}

Word WorkMatcher::actionOf(const fb::WorkT& work) { return hashOfWords(work.pointers, contentsOf(work)); }

bool WorkMatcher::startsRun(const Step& step) {
  return step.position == 0 ||
         contentsOf(step.lane->steps[step.position - 1].work->form) != contentsOf(step.work->form);
}

void WorkMatcher::indexBuffers() {
  std::unordered_map<Word, std::uint32_t> firstLauncher;
  for (Step* step : all_.all) {
    const fb::WorkT& form = step->work->form;
    Alike& alike = alike_[contentsOf(form)];
    ++alike.recorded;
    alike.left += step->isTaken ? 0 : 1;

    for (const trace::WorkPointer& pointer : trace::pointersOf(form)) {
      if (pointer.buffer == 0) continue;
      byBufferAndContents_[hashOfPair(pointer.buffer, contentsOf(form))].all.push_back(step);
      if (form.kind == fb::WorkKind::Kernel &&
          firstLauncher.try_emplace(pointer.buffer, form.thread).first->second != form.thread)
        ofSeveralThreads_.insert(pointer.buffer);
    }
  }
  std::unordered_map<Word, std::uint32_t> firstDoer;
  for (const Step* step : all_.all) {
    const fb::WorkT& form = step->work->form;
    for (const Word buffer : buffersOf(form)) {
      if (ofSeveralThreads_.contains(buffer) && !step->isTaken) histories_[buffer].steps.push_back(step);
    }
    if (!step->work->results.empty() &&
        firstDoer.try_emplace(actionOf(form), form.thread).first->second != form.thread)
      sharedWork_.insert(actionOf(form));
  }
}

// Other threads write to a buffer that they share at any time, so its contents say nothing.
Word WorkMatcher::inputsOf(const Step& step) const {
  const auto isShared = [&](const trace::WorkPointer& pointer) {
    const BufferCatalogue::Entry* buffer = step.work->process->buffers.find(pointer.buffer);
    return ofSeveralThreads_.contains(pointer.buffer) && buffer != nullptr &&
           buffer->description.host_visible;
  };
  const fb::WorkT& form = step.work->form;
  return form.inputs != 0 && std::ranges::none_of(trace::pointersOf(form), isShared) ? form.inputs : 0;
}

// Threads may take turns to do the same to one buffer, such as a counter. While that buffer has seen what it
// saw in the recording, the next recorded result is the right one, whichever thread got it then.
const WorkMatcher::Step& WorkMatcher::inOrderOfBuffers(const Step& step) {
  const Step* source = &step;
  for (const Word buffer : buffersOf(step.work->form)) {
    const auto found = histories_.find(buffer);
    if (found == histories_.end() || found->second.isLeft) continue;
    auto& [steps, followed, isLeft] = found->second;
    isLeft = followed == steps.size() || actionOf(steps[followed]->work->form) != actionOf(step.work->form);
    if (!isLeft) source = steps[followed++];
  }
  return *source;
}

void WorkMatcher::index() {
  indexBuffers();
  std::unordered_map<Word, Word> historyBySent;
  for (Lane& lane : lanes_) {
    std::unordered_map<Word, Word> placeInLane;
    Word history = 0;
    Word sent = 0;
    for (Step& step : lane.steps) {
      const fb::WorkT& form = step.work->form;
      const Word contents = contentsOf(form);
      lane.byContents[contents].all.push_back(&step);
      if (inputsOf(step) != 0) lane.byContents[hashOfPair(contents, form.inputs)].all.push_back(&step);
      history = hashOfPair(history, contents);
      for (const trace::WorkPointer& pointer : trace::pointersOf(form)) {
        if (pointer.buffer == 0) continue;
        const auto [place, isNew] = placeInLane.try_emplace(pointer.buffer, lane.buffers.size());
        if (isNew) lane.buffers.push_back(pointer.buffer);
        history = hashOfWords(std::array{history, place->second, pointer.offset});
      }
      for (const RecordedResult& result : step.work->results)
        history = XXH3_64bits_withSeed(result.content.hash.data(), result.content.hash.size(), history);
      step.history = history;
      sent = hashOfWords(std::array{sent, contents, inputsOf(step)});
      if (historyBySent.try_emplace(sent, history).first->second != history) hasLookalikes_ = true;
    }
  }
}

// Two lanes are twins for as long as they send the same, get the same and are handed the same buffers, so
// either could have been followed.
bool WorkMatcher::continuesTwin(const Follower& follower, const Step& step) {
  if (!follower.isFromStart || follower.position == 0 || step.lane == follower.lane ||
      step.position != follower.position ||
      step.lane->steps[step.position - 1].history != follower.lane->steps[step.position - 1].history)
    return false;
  const std::vector<Word>& own = follower.lane->buffers;
  for (std::size_t i = 0; i < std::min(own.size(), step.lane->buffers.size()); ++i) {
    if (own[i] != step.lane->buffers[i] && follower.wasHanded.contains(own[i])) return false;
  }
  return true;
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
        lastUses_[live].recorded = to.buffers[i];
      }
    }
  };
  for (auto& [owner, other] : followers_) {
    if (other.lane == &twin && other.isFromStart && other.position <= length) move(other, own);
  }
  move(follower, twin);
  // Steps that were taken are free again.
  own.free.next = 0;
  for (auto& [contents, steps] : own.byContents) steps.next = 0;
  for (auto& [key, steps] : byBufferAndContents_) steps.next = 0;
}

// 0 unless another thread was the last to use the live buffer. A runtime passes pooled buffers between
// workers as it likes, so those count only where the main thread gives or takes them.
Word WorkMatcher::handedOver(Word liveBuffer, const Follower& follower) const {
  const auto use = lastUses_.find(liveBuffer);
  if (use == lastUses_.end() || use->second.follower == nullptr || use->second.follower == &follower)
    return 0;
  const BufferCatalogue::Entry* buffer = liveBuffers_.find(liveBuffer);
  const bool isPooled = buffer != nullptr && buffer->description.pooled;
  return !isPooled || use->second.follower->isOfMainThread != follower.isOfMainThread ? use->second.recorded
                                                                                      : 0;
}

// 0 unless the main thread has allocated the buffer, and a worker is the first to use it.
Word WorkMatcher::likelyPairOf(Word liveBuffer, const Follower& follower) const {
  const BufferCatalogue::Entry* live = liveBuffers_.find(liveBuffer);
  if (live == nullptr || !live->isOfMainThread || follower.isOfMainThread || lastUses_.contains(liveBuffer) ||
      recorded_.size() > 1)
    return 0;
  const BufferCatalogue::Entry* recorded = recorded_.front().buffers.counterpartOf(*live);
  return recorded != nullptr ? recorded->description.number : 0;
}

std::optional<WorkMatcher::Candidate> WorkMatcher::weigh(Step& step, const Follower& follower,
                                                         const LiveWork& live, bool isNext) {
  const RecordedWork& work = *step.work;
  // Another thread may have taken this one's next step for its own, and has then left one that is alike.
  if ((step.isTaken && !isNext) || !haveSameShape(work.form, live.form) ||
      alike_.at(contentsOf(work.form)).left == 0)
    return std::nullopt;
  Candidate candidate{&step};
  Candidate::Merit& merit = candidate.merit;
  merit.isNext = isNext;
  merit.continuesTwin = continuesTwin(follower, step);
  candidate.pointers = comparePointers(work, live.form, follower.pairings.firm, true);
  merit.keepsOwnPairs = merit.continuesTwin || !candidate.pointers.otherBuffer;
  if (candidate.pointers.otherBuffer) candidate.pointers = comparePointers(work, live.form, {}, true);
  if (candidate.pointers.conflict()) return std::nullopt;

  merit.hasSameValues = !differenceInValues(work.form, live);
  if (inputsOf(step) != 0 && live.form.inputs != 0)
    merit.inputs = work.form.inputs == live.form.inputs ? 1 : -1;
  for (const PointerComparison::Pair& pair : candidate.pointers.pairs) {
    merit.counterparts += isCounterpart(work, pair) ? 1 : 0;
    const Word handed = handedOver(pair.live, follower);
    const Word expected = handed != 0 ? handed : likelyPairOf(pair.live, follower);
    // It may be the end of another buffer.
    if (expected == 0 || (!pair.isFirm && candidate.pointers.hasEnd)) continue;
    merit.handedOver += expected == pair.recorded ? 1 : -1;
    if (expected != pair.recorded) (handed != 0 ? candidate.breaksHandedOver : candidate.isDoubtful) = true;
  }
  merit.startsRun = startsRun(step);
  merit.isInSameLane = step.lane == follower.lane;
  merit.startsLane = step.position == 0;
  merit.isFirstFree = step.lane->free.firstFree() == &step;
  merit.isOfSameBirth = work.process->birthOrder.at(work.form.thread) == live.birthOrder;
  if (isNext) return candidate;
  while (merit.commonPast < std::min(follower.past.size(), step.position) &&
         follower.past[merit.commonPast] ==
             contentsOf(step.lane->steps[step.position - 1 - merit.commonPast].work->form))
    ++merit.commonPast;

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
  return merit.hasSameValues || (follower.lane == nullptr && merit.isFirstFree) ? std::optional(candidate)
                                                                                : std::nullopt;
}

std::vector<WorkMatcher::Step*> WorkMatcher::candidatesFor(const Follower& follower, const LiveWork& live) {
  const Word contents = contentsOf(live.form);
  std::vector<Step*> steps;
  const auto addFirstOf = [&](std::unordered_map<Word, Steps>& index, Word key) {
    const auto found = index.find(key);
    if (found == index.end() || found->second.firstFree() == nullptr) return;
    // The first may lie in the middle of a run of such steps, which another thread has begun.
    constexpr std::size_t kMostAlike = 64;
    const std::span rest = std::span(found->second.all).subspan(found->second.next);
    for (Step* step : rest.first(std::min(rest.size(), kMostAlike))) {
      steps.push_back(step);
      if (!step->isTaken && startsRun(*step)) break;
    }
  };
  // The next of its own lane that is alike comes before any that another thread has left behind.
  if (follower.lane != nullptr && follower.lane->byContents.contains(contents)) {
    const std::vector<Step*>& own = follower.lane->byContents.at(contents).all;
    const auto later = std::ranges::lower_bound(own, follower.position, {}, &Step::position);
    if (later != own.end()) steps.push_back(*later);
  }
  for (Lane& lane : lanes_) {
    steps.push_back(lane.free.firstFree());
    if (follower.position < lane.steps.size() && continuesTwin(follower, lane.steps[follower.position]))
      steps.push_back(&lane.steps[follower.position]);
    addFirstOf(lane.byContents, contents);
    if (live.form.inputs != 0) addFirstOf(lane.byContents, hashOfPair(contents, live.form.inputs));
  }
  for (const trace::WorkPointer& pointer : trace::pointersOf(live.form)) {
    for (const Word recorded : {handedOver(pointer.buffer, follower), likelyPairOf(pointer.buffer, follower)})
      addFirstOf(byBufferAndContents_, hashOfPair(recorded, contents));
  }
  std::erase(steps, nullptr);
  return steps;
}

// If the next step sends the same, a buffer or an input has to speak for any other.
std::optional<WorkMatcher::Candidate> WorkMatcher::bestFor(const Follower& follower, const LiveWork& live,
                                                           Step* next) {
  const std::optional<Candidate> ofNext = next != nullptr ? weigh(*next, follower, live, true) : std::nullopt;
  const bool nextFits = ofNext && ofNext->merit.keepsOwnPairs &&
                        (!ofNext->breaksHandedOver ||
                         !std::ranges::all_of(ofNext->pointers.pairs, &PointerComparison::Pair::isFirm) ||
                         alike_.at(contentsOf(next->work->form)).recorded == 1);
  const bool sendsSame = ofNext && ofNext->merit.hasSameValues;
  std::optional<Candidate> best = nextFits ? ofNext : std::nullopt;
  if (nextFits && sendsSame && ofNext->merit.inputs >= 0 && !ofNext->breaksHandedOver && !ofNext->isDoubtful)
    return best;
  for (Step* step : candidatesFor(follower, live)) {
    std::optional<Candidate> other = step != next ? weigh(*step, follower, live, false) : std::nullopt;
    if (!other || (best && other->merit <= best->merit)) continue;
    if (!sendsSame || other->merit.continuesTwin ||
        std::tie(other->merit.handedOver, other->merit.inputs) >
            std::tie(ofNext->merit.handedOver, ofNext->merit.inputs))
      best = std::move(other);
  }
  return best;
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
  if (expected == nullptr) return {live};
  if (!haveSameShape(expected->work->form, live.form)) return {live, expected->work};
  std::optional<Word> pointer =
      comparePointers(*expected->work, live.form, follower.pairings.firm, true).conflict();
  if (!pointer && !differenceInValues(expected->work->form, live))
    pointer = comparePointers(*expected->work, live.form, ofAll_.firm, true).conflict();
  return {live, expected->work, pointer};
}

// Whichever thread comes first does what is done once, such as HIP's set-up of a managed variable. It then
// goes on with its own task.
void WorkMatcher::returnFromDetour(Follower& follower, const LiveWork& live) const {
  if (!follower.detour) return;
  Detour& detour = *follower.detour;
  const RecordedWork& next = *detour.lane->steps[detour.position].work;
  if (!haveSameShape(next.form, live.form) || differenceInValues(next.form, live) ||
      comparePointers(next, live.form, detour.pairings.firm, true).conflict())
    return;
  follower.lane = detour.lane;
  follower.position = detour.position;
  follower.isFromStart = detour.isFromStart;
  follower.pairings = std::move(detour.pairings);
  follower.detour.reset();
}

void WorkMatcher::changeLane(Follower& follower, const LiveWork& live, Step& step) {
  // At the end of a task, the next step begins another, and is much like the live work.
  if (const Step* next = follower.next();
      next != nullptr && !follower.detour && !haveSameShape(next->work->form, live.form))
    follower.detour = Detour{follower.lane, follower.position, follower.isFromStart, follower.pairings};
  // A lane may begin with any root of a graph.
  Step* first = step.lane->free.firstFree();
  const bool beginsWithGraph = follower.lane == nullptr && nextInGraph(first, live, {}, true) == &step;
  follower.position = beginsWithGraph ? first->position : step.position;
  follower.isFromStart = follower.lane == nullptr && step.position == 0;
  follower.lane = step.lane;
  follower.pairings = {};
}

std::variant<WorkMatcher::Match, Departure> WorkMatcher::matchByEvidence(const LiveWork& live) {
  Follower& follower = followers_[{live.site.thread, knowsStreams_ ? live.form.stream : 0}];
  follower.thread = live.site.thread;
  follower.isOfMainThread = live.birthOrder == 0;
  returnFromDetour(follower, live);
  for (const trace::WorkPointer& pointer : trace::pointersOf(live.form)) {
    const Word recorded = handedOver(pointer.buffer, follower);
    if (recorded != 0 && (follower.isFromStart || follower.lane == nullptr))
      follower.wasHanded.insert(recorded);
    if (recorded != 0 && follower.pairings.firm.recordedOf(pointer.buffer) != 0)
      follower.pairings.firm.pair(recorded, pointer.buffer);
  }
  Step* const next = nextInGraph(follower.next(), live, follower.pairings.firm, true);
  const std::optional<Candidate> best = bestFor(follower, live, next);
  if (!best) return departureOf(follower, live);

  Step& step = *best->step;
  --alike_.at(contentsOf(step.work->form)).left;
  constexpr std::size_t kLongestPast = 16;
  follower.past.push_front(contentsOf(step.work->form));
  follower.past.resize(std::min(follower.past.size(), kLongestPast));
  // The earliest matter most, and a pool changes lanes without end.
  constexpr std::size_t kMostKept = 256;
  if (!best->merit.isNext && !best->merit.continuesTwin && passedOver_.size() < kMostKept) {
    const auto follows = [&](const Step* passed) {
      return passed != nullptr && passed->lane == step.lane && passed->position + 1 == step.position &&
             !passed->isTaken;
    };
    if (follower.lane != nullptr) {
      passedOver_.push_back({departureOf(follower, live), next, follows(next)});
    } else if (const Step* first = step.lane->free.firstFree(); first != &step && !step.work->isOfGraph()) {
      passedOver_.push_back({{live, first->work}, first, follows(first)});
    }
  }

  if (best->merit.continuesTwin) {
    changeToTwin(follower, *step.lane);
  } else if (!best->merit.isNext) {
    follower.isGuessing = (follower.lane != nullptr && step.lane != follower.lane) || follower.isGuessing;
    changeLane(follower, live, step);
  }
  const auto isHandedOver = [&](const PointerComparison::Pair& pair) {
    return handedOver(pair.live, follower) == pair.recorded && !ofSeveralThreads_.contains(pair.recorded);
  };
  const Word contents = contentsOf(step.work->form);
  if (best->merit.inputs > 0 || std::ranges::any_of(best->pointers.pairs, isHandedOver) ||
      step.lane->byContents.at(contents).all.size() == alike_.at(contents).recorded)
    follower.isGuessing = false;

  if (alike_.at(contentsOf(step.work->form)).recorded > 1) follower.detour.reset();
  Match match = take(step, *inOrderOfBuffers(step).work, best->pointers, follower.pairings, &follower);
  match.isGuess = follower.isGuessing && !step.work->results.empty();
  match.hasOwnInputs = inputsOf(step) != 0;
  match.isOutOfOrder = sharedWork_.contains(actionOf(step.work->form)) &&
                       std::ranges::any_of(buffersOf(step.work->form), [&](Word buffer) {
                         return histories_.contains(buffer) && histories_.at(buffer).isLeft;
                       });
  if (follower.next() != &step) return match;
  // The branches of a graph that came early are passed over.
  do {
    ++follower.position;
  } while (follower.next() != nullptr && follower.next()->isTaken && follower.next()->work->isOfGraph());
  return match;
}

}  // namespace hsareplay::mock
