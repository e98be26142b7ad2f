#include "trace/state/trace_view.h"

namespace hsareplay::trace {
namespace {

// An intercept queue parks what does not fit the hardware's ring. A plain one needs the room instead.
Word roomyRingFor(Word size) {
  constexpr Word kLargestRing = Word{1} << 17;
  // rocprofiler-sdk writes eight packets for a counted dispatch. A handler can get a whole ring of those at
  // once, while the hardware's ring is still full.
  constexpr Word kPacketsForOne = 16;
  return std::max(size, std::min(size * kPacketsForOne, kLargestRing));
}

}  // namespace

std::optional<NestedEvent> TraceView::seeAsRuntime(const NestedEvent& nested, const TraceState& state) {
  event_ = nested.event;
  label_.reset();
  std::vector<Frame>& frames = frames_[event_.thread];
  const bool opens = event_.kind == Kind::Enter || event_.kind == Kind::CallbackEnter;
  if (nested.entry != nullptr) {
    left_ = std::move(frames.back());
    frames.pop_back();
    event_.function = left_.call.function;
    if (!left_.isSeen) return std::nullopt;
  } else if (!(opens ? enter(nested.id, frames, state) : includesOther(nested.id, state))) {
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

bool TraceView::enter(EventId id, std::vector<Frame>& frames, const TraceState& state) {
  Frame& frame = frames.emplace_back();
  OpenCall& call = frame.call;
  call.begin(event_, id);
  frame.isSeen = state.reachesRuntime(call) && state.rewrittenQueueOf(call) == 0;
  const Function& function = describe(call.function);
  if (call.tap == Tap::Lower && function.queueKind == QueueKind::Intercept) {
    // The two functions have the same parameters.
    event_.function = call.function = FunctionId::hsa_queue_create;
    Word& size = call.args[function.indexOf(Usage::QueueSize)];
    if (call.kind == Kind::Enter) size = roomyRingFor(size);
    event_.words = std::span(call.args).first(event_.words.size());
  }
  return frame.isSeen;
}

bool TraceView::includesOther(EventId id, const TraceState& state) {
  if (event_.origin == Origin::Runtime || event_.kind == Kind::Repeat) return false;
  const auto* missed = factOf<fb::MissedPackets>(event_);
  const bool ofRing = isOneOf<Kind::Packet, Kind::Rewrite, Kind::QueueSample, Kind::SlotSample>(event_.kind);
  const TracedQueue* queue = ofRing              ? state.queue(event_.words[0])
                             : missed != nullptr ? state.queue(missed->queue())
                                                 : nullptr;
  if (queue == nullptr || !queue->owner(Tap::Lower)) return event_.kind != Kind::Rewrite;
  // A slot that the upper tap holds back is in the same ring.
  if (event_.kind == Kind::SlotSample) return !queue->isRewritten;
  if (!queue->isRewritten) return event_.tap == Tap::Lower && event_.kind != Kind::Rewrite;

  const TracedPacket* packet = state.packetOf(id);
  if (packet == nullptr) return false;
  label_ = packet->label;
  words_ = {queue->handle, packet->position};
  std::ranges::copy(packet->aql.words, words_.begin() + 2);
  event_.kind = Kind::Packet;
  event_.origin = label_->origin;
  event_.words = words_;
  return true;
}

}  // namespace hsareplay::trace
