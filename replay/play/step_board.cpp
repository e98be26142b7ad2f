#include "replay/play/step_board.h"

#include <algorithm>

namespace hsareplay::replay {
namespace {

bool inferencesAllow(const Step& step) {
  const Access& access = step.access;
  return (!access.object || (access.placed && access.object->turnsDone >= access.turn)) &&
         (!step.destroys || step.destroys->usesDone >= step.usesBefore) &&
         (!step.outlives || step.outlives->usesDone >= step.outlives->uses) &&
         std::ranges::all_of(step.firingsBefore,
                             [](const auto& firing) { return firing.first->firings >= firing.second; });
}

bool argumentsExist(const Step& step) {
  return std::ranges::all_of(step.patches,
                             [](const Patch& patch) { return !patch.object || patch.object->bound; });
}

}  // namespace

void StepBoard::start() {
  const std::lock_guard lock(mutex_);
  plan(kWindow);
}

void StepBoard::enqueue(Step& step) {
  Lane*& lane = currentLanes_[step.thread];
  if (lane == nullptr) {
    if (lanes_.size() == kMostThreads)
      throw Error("the trace has more threads at a time than can be recorded");
    lane = &lanes_.emplace_back();
    lane->thread = step.thread;
    startThread_(*lane);
  }
  lane->steps.push_back(&step);
  if (step.kind == StepKind::ThreadEnd) currentLanes_.erase(step.thread);
}

void StepBoard::rank(Step& step) {
  if (!step.counted) return;
  ranked_.push_back(&step);
  weight_ += weightOf(step);
}

void StepBoard::plan(std::size_t window) {
  for (;;) {
    for (; !ranked_.empty() && ranked_.front()->done; ranked_.pop_front(), ++doneInOrder_) {
      weight_ -= weightOf(*ranked_.front());
      pool_.giveBack(*ranked_.front());
    }
    if (planned_ || weight_ >= window / 2) break;
    while (weight_ < window && !planned_) planned_ = !planner_.advance();
  }
  wakeLanes();
  if (peers_.exist()) tellPeers();
}

void StepBoard::tellPeers() {
  std::vector<const Step*> current;
  for (const Lane& lane : lanes_) {
    if (!lane.playing.empty()) current.push_back(lane.playing.back());
    if (!lane.steps.empty() && (lane.playing.empty() || !lane.playing.back()->access.object))
      current.push_back(lane.steps.front());
  }
  peers_.noteProgress(ranked_.empty() ? nullptr : ranked_.front(), current);
}

bool StepBoard::mayGoOn(const Lane& lane) const {
  if (lane.steps.empty()) return planned_;
  const Step& step = *lane.steps.front();
  if (lifted_) return argumentsExist(step);
  return isInOrder(step) && (step.relaxed || inferencesAllow(step));
}

void StepBoard::wakeLanes() {
  for (Lane& lane : lanes_) {
    if (!lane.waiting || !mayGoOn(lane)) continue;
    lane.waiting = false;
    lane.wake.notify_one();
  }
}

void StepBoard::markDone(Lane& lane, Step& step) {
  std::erase(lane.playing, &step);
  for (const Patch& patch : step.patches) {
    if (patch.object) ++patch.object->usesDone;
  }
  if (step.access.object) ++step.access.object->turnsDone;
  for (const Binding& binding : step.bindings) binding.object->bound = binding.object->live != 0;
  step.done = true;
  ++stepsDone_;
  plan(kWindow);
}

void StepBoard::finish(Lane& lane, Step& step) {
  const std::lock_guard lock(mutex_);
  markDone(lane, step);
}

void StepBoard::awaitTurn(Lane& lane, std::unique_lock<std::mutex>& lock) {
  while (!mayGoOn(lane)) {
    lane.waiting = true;
    lane.wake.wait(lock);
  }
  lane.waiting = false;
}

bool StepBoard::nextIs(Lane& lane, StepKind kind) {
  std::unique_lock lock(mutex_);
  awaitTurn(lane, lock);
  return !lane.steps.empty() && lane.steps.front()->kind == kind;
}

Step* StepBoard::next(Lane& lane, Step* finished) {
  std::unique_lock lock(mutex_);
  const bool threadEnds = finished != nullptr && finished->kind == StepKind::ThreadEnd;
  if (finished != nullptr) markDone(lane, *finished);
  if (!threadEnds) awaitTurn(lane, lock);
  if (threadEnds || lane.steps.empty()) {
    if (lane.playing.empty()) lanes_.remove_if([&](const Lane& other) { return &other == &lane; });
    return nullptr;
  }
  lane.playing.push_back(lane.steps.front());
  lane.steps.pop_front();
  return lane.playing.back();
}

void StepBoard::awaitFiring(const Step& callback) {
  std::unique_lock lock(mutex_);
  fired_.wait(lock, [&] { return callback.registration->firings >= callback.firing; });
}

void StepBoard::fire(Registration& registration) {
  const std::lock_guard lock(mutex_);
  ++registration.firings;
  fired_.notify_all();
  wakeLanes();
}

StepBoard::Standstill StepBoard::standstill() {
  const std::lock_guard lock(mutex_);
  Standstill state;
  state.stepsDone = stepsDone_;
  state.finished = lanes_.empty() && planned_;
  state.orderHoldsSomeone = !planned_;
  state.notes = planner_.notes();
  for (const Lane& lane : lanes_) {
    if (!lane.waiting && !lane.playing.empty()) state.blockedInRuntime.push_back(lane.playing.back());
    if (!lane.waiting || lane.steps.empty()) continue;
    state.orderHoldsSomeone = true;
    if (state.oldestUnstarted == nullptr || lane.steps.front()->event < state.oldestUnstarted->event)
      state.oldestUnstarted = lane.steps.front();
  }
  // By the order in which the recording got past them; what it never got past comes last.
  std::ranges::sort(state.blockedInRuntime, {}, [](const Step* step) {
    return std::pair{step->stuck, step->outcome.returned ? step->outcome.event : step->event};
  });
  return state;
}

bool StepBoard::planFurther() {
  const std::lock_guard lock(mutex_);
  if (planned_ || weight_ >= kWidestWindow) return false;
  plan(2 * weight_ + kWindow);
  return true;
}

bool StepBoard::dropOneInference() {
  const std::lock_guard lock(mutex_);
  Step* oldest = nullptr;
  for (const Lane& lane : lanes_) {
    Step* step = lane.waiting && !lane.steps.empty() ? lane.steps.front() : nullptr;
    if (step != nullptr && isInOrder(*step) && !step->relaxed &&
        (oldest == nullptr || step->event < oldest->event))
      oldest = step;
  }
  if (oldest == nullptr) return false;
  oldest->relaxed = true;
  wakeLanes();
  return true;
}

std::optional<Planner::Release> StepBoard::takeReleaseBefore(EventId event) {
  const std::lock_guard lock(mutex_);
  return planner_.takeReleaseBefore(event);
}

void StepBoard::liftOrder() {
  const std::lock_guard lock(mutex_);
  lifted_ = true;
  wakeLanes();
}

}  // namespace hsareplay::replay
