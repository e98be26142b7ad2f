// One event of a trace. docs/trace-format.md lists the words and data of each kind.
#pragma once

#include "rocm/api/table.h"
#include "rocm/aql.h"
#include "rocm/hip/spans.h"

namespace hsareplay::trace {

// Threads are numbered in the order of their first event.
enum class ThreadId : std::uint32_t {};
// An event's position in its trace.
enum class EventId : std::uint64_t {};

constexpr std::uint32_t number(ThreadId thread) { return static_cast<std::uint32_t>(thread); }
constexpr std::uint64_t number(EventId event) { return static_cast<std::uint64_t>(event); }

enum class Kind : std::uint8_t {
  Enter,
  Return,
  Repeat,
  Packet,
  CallbackEnter,
  CallbackReturn,
  SignalSample,
  QueueSample,
  Sweep,
  Detail,
  Rewrite,
  SlotSample,
  SpanEnter,
  SpanExit,
};
enum class Origin : std::uint8_t { Program, Tool, Runtime };
enum class Tap : std::uint8_t { Upper, Lower };

inline constexpr std::size_t kMaxWords = 16;
// A Repeat's words before the poll's arguments: the count, the time of the last poll and the result.
inline constexpr std::size_t kRepeatPrefix = 3;

// A callback's number for an iteration, whose callbacks are nested in it and need no other link.
inline constexpr Word kIteration = 1;
// The number for a folded iteration, which has one callback in the trace for all that it had.
inline constexpr Word kFoldedIteration = 0xffffffff;

// The words and data belong to whoever produced the event, until it produces the next.
struct Event {
  Kind kind = Kind::Sweep;
  Origin origin = Origin::Program;
  Tap tap = Tap::Upper;
  FunctionId function = FunctionId::None;
  ThreadId thread{};
  Nanoseconds time = 0;
  std::span<const Word> words{};
  Bytes data{};
};

// A loop of compare-and-swaps or exchanges that change nothing is a loop of polls too.
constexpr bool canRepeat(Role role) {
  return isPoll(role) || isCompareAndSwap(role) || role == Role::Exchange;
}

// Whether a call that can repeat has changed nothing.
constexpr bool wasPoll(const Function& function, std::span<const Word> args, Word result) {
  return isPoll(function.role) ||
         valueAfterWrite(function.role, result, args[function.arity - 1], args[1]) == result;
}

// Whether an event of this kind may have this function and this many words. Readers check it, so that
// consumers can index the words and describe the function without looking.
constexpr bool isWellFormed(Kind kind, FunctionId id, std::size_t words) {
  const Function* function = findFunction(id);
  const bool isCall = function != nullptr;
  const Param* callback = isCall ? function->callback() : nullptr;
  switch (kind) {
    case Kind::Enter: return isCall && words == function->arity;
    case Kind::Return: return isCall && words == (function->result == Type::Void ? 0 : 1);
    case Kind::Repeat: return isCall && canRepeat(function->role) && words == kRepeatPrefix + function->arity;
    case Kind::CallbackEnter:
      return callback != nullptr && words == 1U + signatureOf(callback->callback).arity;
    case Kind::CallbackReturn: return callback != nullptr && words == 1;
    case Kind::Packet:
    case Kind::SlotSample: return id == FunctionId::None && words == 2 + kPacketWords;
    case Kind::Rewrite: return id == FunctionId::None && words == 3 + kPacketWords;
    case Kind::SpanEnter: return id == FunctionId::None && words == 4;
    case Kind::SpanExit:
    case Kind::SignalSample: return id == FunctionId::None && words == 2;
    case Kind::QueueSample: return id == FunctionId::None && words == 3;
    case Kind::Sweep:
    case Kind::Detail: return id == FunctionId::None && words == 0;
  }
  return false;
}

// A Packet, Rewrite or SlotSample event ends with its packet.
inline AqlPacket packetOf(const Event& event) {
  AqlPacket packet;
  std::ranges::copy(event.words.last(kPacketWords), packet.words.begin());
  return packet;
}

constexpr bool isSpan(Kind kind) { return kind >= Kind::SpanEnter; }

inline std::array<Word, 4> wordsOf(const Span& span) {
  return {span.id, span.site, asWord(span.stream), span.detail};
}

// Of a SpanEnter event. It is empty if a later hsareplay has added its function.
inline Span spanOf(const Event& event) {
  if (SpanFunction::find(event.words[0]) == nullptr) return {};
  return {event.words[1], event.words[3], static_cast<std::int32_t>(event.words[2]),
          static_cast<std::uint16_t>(event.words[0])};
}

inline Word resultOf(const Event& returned) { return returned.words.empty() ? 0 : returned.words[0]; }

}  // namespace hsareplay::trace
