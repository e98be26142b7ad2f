#include "trace/state/trace_view.h"

#include "trace/format/detail.h"

namespace hsareplay::trace {
namespace {

using namespace trace;

// An intercept queue parks what does not fit the hardware's ring. A plain one needs the room instead.
Word roomyRingFor(Word size) {
  constexpr Word kLargestRing = Word{1} << 17;
  constexpr Word kPacketsForOne = 8;
  return std::max(size, std::min(size * kPacketsForOne, kLargestRing));
}

}  // namespace

std::optional<NestedEvent> TraceView::seeAsRuntime(const NestedEvent& nested) {
  event_ = nested.event;
  label_.reset();
  original_.reset();
  std::vector<Frame>& frames = frames_[event_.thread];
  const bool opens = event_.kind == Kind::Enter || event_.kind == Kind::CallbackEnter;
  if (nested.entry != nullptr) {
    left_ = std::move(frames.back());
    frames.pop_back();
    event_.function = left_.call.function;
    if (!left_.isSeen) return std::nullopt;
  } else if (!(opens ? enter(nested.id, frames) : includesOther(nested.id))) {
    return std::nullopt;
  }

  NestedEvent seen{event_, nested.id, nested.entry != nullptr ? &left_.call : nullptr, nullptr, 0};
  for (const Frame& frame : std::span(frames).first(frames.size() - (opens ? 1 : 0))) {
    if (!frame.isSeen) continue;
    seen.parent = &frame.call;
    ++seen.depth;
  }
  return seen;
}

Word TraceView::rewrittenQueueOf(const OpenCall& call) const {
  const Role role = describe(call.function).role;
  if (call.kind != Kind::Enter) return 0;
  if (role == Role::Store) {
    const auto found = doorbells_.find(call.args[0]);
    return found != doorbells_.end() ? found->second : 0;
  }
  const bool usesQueue = writesIndex(role) || role == Role::LoadReadIndex || role == Role::LoadWriteIndex ||
                         call.function == FunctionId::hsa_amd_queue_intercept_register;
  const auto found = usesQueue ? queues_.find(call.args[0]) : queues_.end();
  return found != queues_.end() && found->second.isRewritten ? found->first : 0;
}

bool TraceView::includes(const OpenCall& call) const {
  if (call.origin == Origin::Runtime || rewrittenQueueOf(call) != 0) return false;
  return call.tap == Tap::Lower || !wraps(call.function);
}

bool TraceView::enter(EventId id, std::vector<Frame>& frames) {
  Frame& frame = frames.emplace_back();
  OpenCall& call = frame.call = {id,
                                 event_.kind,
                                 event_.origin,
                                 event_.tap,
                                 event_.function,
                                 event_.thread,
                                 event_.time,
                                 {},
                                 {event_.data.begin(), event_.data.end()}};
  std::ranges::copy(event_.words, call.args.begin());
  frame.isSeen = includes(call);
  if (frame.isSeen && call.kind == Kind::Enter && call.function == FunctionId::hsa_queue_destroy) {
    queues_.erase(call.args[0]);
    std::erase_if(doorbells_, [&](const auto& doorbell) { return doorbell.second == call.args[0]; });
  }
  if (call.tap == Tap::Lower && call.function == FunctionId::hsa_amd_queue_intercept_create) {
    event_.function = call.function = FunctionId::hsa_queue_create;
    if (call.kind == Kind::Enter) call.args[1] = roomyRingFor(call.args[1]);
    event_.words = std::span(call.args).first(event_.words.size());
  }
  return frame.isSeen;
}

void TraceView::learn(const Event& event) {
  if (const auto* entity = factOf<fb::Entity>(event); entity != nullptr && entity->domain() == 0) {
    wrapped_.reset();
    queues_.clear();
    doorbells_.clear();
  } else if (const auto* wrapped = factOf<fb::Wrapped>(event)) {
    wrapped_ = functionsOf(*wrapped);
  } else if (const auto* info = factOf<fb::QueueInfo>(event); info != nullptr && event.tap == Tap::Lower) {
    Queue& queue = queues_[info->queue()] = {};
    queue.hasLowerTap = true;
    queue.isRewritten = info->intercept();
    if (queue.isRewritten) doorbells_[info->doorbell()] = info->queue();
  }
}

bool TraceView::includesOther(EventId id) {
  learn(event_);
  if (event_.origin == Origin::Runtime || event_.kind == Kind::Repeat) return false;
  const auto* missed = factOf<fb::MissedPackets>(event_);
  const bool ofRing = event_.kind == Kind::Packet || event_.kind == Kind::Rewrite ||
                      event_.kind == Kind::QueueSample || event_.kind == Kind::SlotSample;
  const auto found = ofRing              ? queues_.find(event_.words[0])
                     : missed != nullptr ? queues_.find(missed->queue())
                                         : queues_.end();
  if (found == queues_.end()) return event_.kind != Kind::Rewrite;

  Queue& queue = found->second;
  // A slot that the upper tap holds back is in the same ring.
  if (event_.kind == Kind::SlotSample) return !queue.isRewritten;
  if (!queue.isRewritten) return event_.tap == Tap::Lower && event_.kind != Kind::Rewrite;
  if (event_.kind == Kind::Packet) queue.unhandled.push_back({id, event_.words[1], packetOf(event_)});
  if (event_.kind != Kind::Rewrite) return false;
  turnIntoPacket(queue);
  return true;
}

void TraceView::turnIntoPacket(Queue& queue) {
  const Word index = event_.words[1];
  if (event_.words[2] == 0) {
    queue.current.reset();
    queue.currentWasWritten = false;
    queue.parts = 0;
    for (; !queue.unhandled.empty() && queue.unhandled.front().index <= index; queue.unhandled.pop_front()) {
      if (queue.unhandled.front().index == index) queue.current = queue.unhandled.front();
    }
  }
  const AqlPacket packet = packetOf(event_);
  if (queue.current && !queue.currentWasWritten && packet.isRewriteOf(queue.current->packet)) {
    queue.currentWasWritten = true;
    original_ = queue.current->event;
    const Word completion = queue.current->packet.completion();
    label_ = {
        .index = index, .rewritten = completion != packet.completion(), .originalCompletion = completion};
  } else {
    label_ = {.index = index, .part = ++queue.parts, .origin = Origin::Tool};
  }
  words_[0] = event_.words[0];
  words_[1] = queue.written++;
  std::ranges::copy(packet.words, words_.begin() + 2);
  event_.kind = Kind::Packet;
  event_.origin = label_->origin;
  event_.words = std::span(words_).first(2 + kPacketWords);
}

}  // namespace hsareplay::trace
