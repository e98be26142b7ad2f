// Launches that one thread made in a row, with no other event among them, as one step.
//
// Nothing else began or ended meanwhile, so the order is exactly that of the single calls. What is saved is
// planning each of them. If nothing on the mock can tell, the slots are also reserved in one call, and the
// read index is not loaded; each packet still has its own doorbell.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "rocm/aql.h"
#include "trace/format/nested_events.h"
#include "trace/state/trace_state.h"

namespace hsareplay::replay {
// A reservation, a load of the read index, or a doorbell with its one dispatch, which has no signal.
struct BurstCall {
  trace::EventId entry;
  trace::EventId end;
  FunctionId function;
  Role role;
  Word operand;
  Word result;
};

struct Burst {
  struct Dispatch {
    trace::EventId event;
    AqlPacket packet;
    // Places among the step's patches, whose objects the kernel and the arguments lie in; 0 for none.
    std::array<std::uint32_t, 2> patches;
  };

  std::vector<BurstCall> calls;
  std::vector<Dispatch> dispatches;
};

// Follows a trace's events while they continue a burst.
class BurstFolder {
 public:
  void start(const trace::NestedEvent& nested, const trace::TraceState& state) {
    first_ = nested.event;
    queue_ = nested.event.words[0];
    state_ = &state;
    doorbell_ = 0;
    burst.calls.clear();
    burst.dispatches.clear();
    enter(nested, Role::AddWriteIndex);
  }

  // False if the event is not part of it. An unfinished call is then still to be played, by unfold().
  [[gnu::always_inline]] bool take(const trace::NestedEvent& nested) {
    using trace::Kind;
    const trace::Event& event = nested.event;
    if (trace::isSpan(event.kind)) return true;
    if (event.thread != first_.thread || event.origin != first_.origin || event.tap != first_.tap ||
        !event.data.empty())
      return false;
    if (event.kind == Kind::Repeat) return true;
    if (!open_) {
      const Role role = event.kind == Kind::Enter ? describe(event.function).role : Role::Action;
      if (role == Role::Store && doorbell_ == 0 && state_->queueOfDoorbell(event.words[0]) == queue_)
        doorbell_ = event.words[0];
      const bool fits =
          role == Role::Store ? doorbell_ != 0 && event.words[0] == doorbell_ && event.words[1] < reserved_
          : role == Role::AddWriteIndex || role == Role::LoadReadIndex
              ? event.words[0] == queue_ &&
                    burst.calls.size() < (role == Role::LoadReadIndex ? 2 * kUsualCalls : kUsualCalls)
              : false;
      return fits && (enter(nested, role), true);
    }
    if (event.kind == Kind::Packet) {
      if (call_.role != Role::Store || hasPacket_ || event.words[0] != queue_ ||
          event.words[1] != call_.operand)
        return false;
      dispatch_.event = nested.id;
      std::memcpy(dispatch_.packet.words.data(), &event.words[2], sizeof dispatch_.packet.words);
      return hasPacket_ =
                 dispatch_.packet.type() == PacketType::Dispatch && dispatch_.packet.completion() == 0;
    }
    // Another thread's reservation can fall between two of these, though its call began before them.
    if (event.kind != Kind::Return || (call_.role == Role::Store && !hasPacket_) ||
        (call_.role == Role::AddWriteIndex && !burst.calls.empty() && event.words[0] != reserved_))
      return false;
    call_.end = nested.id;
    call_.result = resultOf(event);
    if (call_.role == Role::AddWriteIndex) reserved_ = call_.result + call_.operand;
    if (hasPacket_) burst.dispatches.push_back(dispatch_);
    // By its parts, which have only just been stored: a copy of the whole would wait for them.
    burst.calls.emplace_back(call_.entry, call_.end, call_.function, call_.role, call_.operand, call_.result);
    open_ = false;
    return true;
  }

  // Gives the unfinished call's events again.
  template <class Visit>
  void unfold(Visit visit) const {
    if (!open_) return;
    std::array<Word, 2 + kPacketWords> words{call_.role == Role::Store ? doorbell_ : queue_, call_.operand};
    trace::Event event{trace::Kind::Enter,
                       first_.origin,
                       first_.tap,
                       call_.function,
                       first_.thread,
                       entryTime_,
                       std::span(words).first(describe(call_.function).arity)};
    visit({event, call_.entry, nullptr, nullptr, 0});
    if (!hasPacket_) return;
    words[0] = queue_;
    std::ranges::copy(dispatch_.packet.words, words.begin() + 2);
    event = {trace::Kind::Packet, first_.origin, first_.tap, FunctionId::None,
             first_.thread,       entryTime_,    words};
    visit({event, dispatch_.event, nullptr, nullptr, 1});
  }

  Word queue() const { return queue_; }
  trace::ThreadId thread() const { return first_.thread; }

  Burst burst;

 private:
  // A window of such steps should still fit a cache.
  static constexpr std::size_t kUsualCalls = 128;

  void enter(const trace::NestedEvent& nested, Role role) {
    call_ = {nested.id, {}, nested.event.function, role, nested.event.words.back(), 0};
    entryTime_ = nested.event.time;
    open_ = true;
    hasPacket_ = false;
  }

  trace::Event first_;
  const trace::TraceState* state_ = nullptr;
  Word queue_ = 0;
  Word doorbell_ = 0;
  Word reserved_ = 0;
  bool open_ = false;
  bool hasPacket_ = false;
  BurstCall call_{};
  Nanoseconds entryTime_ = 0;  // Of that call.
  Burst::Dispatch dispatch_{};
};

}  // namespace hsareplay::replay
