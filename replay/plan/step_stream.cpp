#include "replay/plan/step_stream.h"

namespace hsareplay::replay {

using namespace trace;

std::optional<Moment> StepStream::next() {
  const auto awaitsOutcome = [](const Step& step) { return step.kind == StepKind::Call && !step.resolved; };
  while (!exhausted_ && (moments_.empty() || awaitsOutcome(*moments_.front().step))) readEvent();
  if (moments_.empty()) return std::nullopt;
  const Moment moment = moments_.front();
  moments_.pop_front();
  return moment;
}

Step& StepStream::add(StepKind kind, const NestedEvent& nested) {
  const Event& event = nested.event;
  Step& step = pool_.take();
  step.kind = kind;
  step.thread = event.thread;
  step.origin = event.origin;
  step.event = nested.id;
  step.function = event.function;
  step.began = step.ended = event.time;
  std::ranges::copy(event.words, step.args.begin());
  step.inputs.assign(event.data.begin(), event.data.end());
  moments_.push_back({&step});
  return step;
}

void StepStream::readEvent() {
  if (isFolding_) {
    readBurst();
  } else if (const std::optional<NestedEvent> recorded = events_.next(); !recorded) {
    finish();
  } else if (!startsBurst(*recorded)) {
    take(*recorded);
  }
}

// A burst starts with a reservation's entry.
bool StepStream::startsBurst(const NestedEvent& nested) {
  const Event& event = nested.event;
  isFolding_ = event.kind == Kind::Enter && nested.depth == 0 &&
               describe(event.function).role == Role::AddWriteIndex && event.origin == Origin::Program &&
               event.tap == Tap::Upper && event.data.empty() && survey_.allowsBursts();
  if (isFolding_) folder_.start(nested, state_);
  return isFolding_;
}

void StepStream::readBurst() {
  for (;;) {
    const std::optional<NestedEvent> next = events_.next();
    if (next && folder_.take(*next)) [[likely]]
      continue;
    if (!folder_.burst.calls.empty()) {
      Step& step = pool_.take();
      step.kind = StepKind::Burst;
      step.thread = folder_.thread();
      step.ended = next ? next->event.time : survey_.summary.duration;
      step.args[0] = folder_.queue();
      step.burst = std::exchange(folder_.burst, pool_.takeBurst());
      moments_.push_back({&step});
    }
    folder_.unfold([this](const NestedEvent& nested) { takeSingly(nested); });
    isFolding_ = false;
    if (!next) return finish();
    if (!startsBurst(*next)) take(*next);
    return;
  }
}

void StepStream::take(const NestedEvent& recorded) {
  state_.observe(recorded);
  if (const std::optional<NestedEvent> nested = view_.see(recorded, state_)) takeSingly(*nested);
}

void StepStream::takeSingly(const NestedEvent& nested) {
  const Event& event = nested.event;
  switch (event.kind) {
    case Kind::Enter: begin(nested); break;
    case Kind::Return: end(nested); break;
    case Kind::CallbackEnter:
      add(StepKind::Callback, nested);
      open_[event.thread].push_back(nullptr);
      break;
    case Kind::CallbackReturn:
      add(StepKind::CallbackEnd, nested).outcome = {true, nested.id, event.words[0], {}, 0};
      open_[event.thread].pop_back();
      break;
    case Kind::Packet: {
      const std::vector<Step*>& open = open_[event.thread];
      if (!open.empty() && open.back() != nullptr && !open.back()->resolved) ++open.back()->outcome.packets;
      add(StepKind::Packet, nested).label = view_.label();
      break;
    }
    case Kind::SlotSample:
      if (survey_.unseenPackets.contains(nested.id)) add(StepKind::Packet, nested);
      break;
    case Kind::Detail: addDetail(nested); break;
    default: break;
  }
}

void StepStream::begin(const NestedEvent& nested) {
  Step& step = add(StepKind::Call, nested);
  open_[step.thread].push_back(&step);
  while (nextLong_ != survey_.longCalls.end() && nextLong_->first < step.event) ++nextLong_;
  if (nextLong_ == survey_.longCalls.end() || nextLong_->first != step.event) return;
  step.outcome = nextLong_->second;
  step.resolved = true;
}

void StepStream::end(const NestedEvent& nested) {
  std::vector<Step*>& open = open_[nested.event.thread];
  Step& step = *open.back();
  open.pop_back();
  moments_.push_back({&step, true});
  step.ended = nested.event.time;
  if (std::exchange(step.resolved, true)) return;
  for (const TracedObject& made : state_.introducedBy(nested.id)) {
    if (isOneOf<Type::Signal, Type::Queue>(made.type)) step.outcome.ordinal = made.ordinal;
  }
  step.outcome.returned = true;
  step.outcome.event = nested.id;
  step.outcome.result = resultOf(nested.event);
  step.outcome.outputs.assign(nested.event.data.begin(), nested.event.data.end());
}

void StepStream::addDetail(const NestedEvent& nested) {
  const Event& event = nested.event;
  const auto* content = factOf<fb::Content>(event);
  if (factOf<fb::ThreadEnd>(event) != nullptr) {
    if (nested.depth > 0) return;
    add(StepKind::ThreadEnd, nested);
    open_.erase(event.thread);
  } else if (factOf<fb::Entity>(event) != nullptr || factOf<fb::QueueInfo>(event) != nullptr ||
             factOf<fb::CodeObject>(event) != nullptr || factOf<fb::MissedPackets>(event) != nullptr ||
             factOf<fb::DeviceError>(event) != nullptr || factOf<fb::Checkpoint>(event) != nullptr ||
             (survey_.options.recordedKernels && content != nullptr &&
              content->kind() != fb::Contents::Results)) {
    add(StepKind::Fact, nested);
  }
}

// Ends whatever is still open.
void StepStream::finish() {
  exhausted_ = true;
  for (auto& [thread, open] : open_) {
    for (; !open.empty(); open.pop_back()) {
      if (open.back() != nullptr) {
        open.back()->resolved = true;
        moments_.push_back({open.back(), true});
        continue;
      }
      Step& step = pool_.take();
      step.kind = StepKind::CallbackEnd;
      step.thread = thread;
      moments_.push_back({&step});
    }
  }
}

}  // namespace hsareplay::replay
