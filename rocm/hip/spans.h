// A span is a call of HIP, RCCL or roctx, inside which HSA calls are made. It gives those calls the user's
// terms.
//
// The span library (capture/spans) is preloaded and wraps the functions of spans.def. This header is what it
// shares with the capture library, with the mock and with the readers of traces.
#pragma once

#include <cstdint>
#include <string_view>

namespace hsareplay::inline rocm {

enum class SpanRole : std::uint8_t {
  Launch,
  Copy,
  Callback,    // Queues a function of the program's.
  Wait,        // The thread waits.
  Poll,        // Has a span only if it found work unfinished, and only once for a run of such calls.
  StreamWait,  // A stream waits for an event.
  ValueWait,   // A stream waits for a value in memory.
  Enqueue,
  Memory,
  CreateStream,
  DestroyStream,
  CreateEvent,
  DestroyEvent,
  Join,  // RCCL's calls begin here. This one makes communicators.
  Collective,
  Send,
  Receive,
  Leave,  // Finalizes, destroys or aborts a communicator.
  GroupStart,
  GroupEnd,   // Its detail is the number of the first call of the group on the span's stream.
  PushRange,  // The detail of a push or a pop is the number of ranges that lie beneath that range.
  PopRange,
  StartRange,  // The detail of a start or a stop is the range's id.
  StopRange,
  Mark,
};

struct SpanFunction {
  static constexpr int kNone = -1;
  static constexpr int kNull = -2;  // The function has no stream parameter, and uses the null stream.
  struct Detail {
    enum Meaning : std::uint8_t { None, Event, Bytes } meaning = None;
    int word = kNone;
  };
  static constexpr Detail noDetail() { return {Detail::None, kNone}; }
  static constexpr Detail event(int word) { return {Detail::Event, word}; }
  static constexpr Detail bytes(int word) { return {Detail::Bytes, word}; }

  std::uint16_t id;
  std::string_view name;
  SpanRole role;
  int streamWord;
  Detail detail;

  // The other functions' spans are instants, with an entry and no exit.
  constexpr bool hasExit() const { return role != SpanRole::Poll && role < SpanRole::PushRange; }
  constexpr bool isRccls() const { return role >= SpanRole::Join && role <= SpanRole::GroupEnd; }

  // Null for an id that this build does not know.
  static constexpr const SpanFunction* find(std::uint64_t id);
  static const SpanFunction kAll[];
};

inline constexpr SpanFunction SpanFunction::kAll[] = {
#define ROCTX(id, name, role) {id, #name, SpanRole::role, kNone, noDetail()},
#define HIP(id, name, version, role, stream, detail) {id, #name, SpanRole::role, stream, detail},
#define RCCL(id, name, role, ...) {id, #name, SpanRole::role, kNone, noDetail()},
#define ALIAS(...)
#include "rocm/hip/spans.def"
#undef ALIAS
#undef RCCL
#undef HIP
#undef ROCTX
};

constexpr const SpanFunction* SpanFunction::find(std::uint64_t id) {
  return id - 1 < sizeof kAll / sizeof *kAll ? &kAll[id - 1] : nullptr;
}

struct Span {
  // The null stream is 0, and the program's streams count from 1 in the order of creation. So do its events.
  static constexpr std::int32_t kNoStream = -1;
  static constexpr std::int32_t kThreadsStream = -2;

  std::uint64_t site = 0;  // The return address.
  std::uint64_t detail = 0;
  std::int32_t stream = kNoStream;
  std::uint16_t id = 0;  // Of the function, or 0 where there is no span.

  const SpanFunction* function() const { return SpanFunction::find(id); }
  bool is(SpanRole role) const { return function() != nullptr && function()->role == role; }
  bool isRccls() const { return function() != nullptr && function()->isRccls(); }
  explicit operator bool() const { return function() != nullptr; }
  bool operator==(const Span&) const = default;
};

struct SpanSink {
  // `data` is the name of a range or a mark, or the bytes of CollectiveArguments, or empty.
  void (*enter)(const Span& span, std::string_view data);
  // `created` is the number of a new stream or event.
  void (*exit)(std::uint64_t status, std::uint64_t created);
};

// NOLINTBEGIN(readability-identifier-naming): the span library exports these. They are null without it.
extern "C" {
// From now on the sink gets every span. It first gets those that the calling thread is in.
[[gnu::weak, gnu::visibility("default")]] void hsareplay_spans_attach(const SpanSink* sink);
// The call of HIP or RCCL that the calling thread is in, or null.
[[gnu::weak, gnu::visibility("default")]] const Span* hsareplay_spans_current();
// The name of the calling thread's innermost range. It is known only while there is no sink.
[[gnu::weak, gnu::visibility("default")]] const char* hsareplay_spans_range();
}
// NOLINTEND(readability-identifier-naming)

inline Span currentSpan() {
  const Span* span = hsareplay_spans_current != nullptr ? hsareplay_spans_current() : nullptr;
  return span != nullptr ? *span : Span{};
}

inline const char* currentRange() { return hsareplay_spans_range != nullptr ? hsareplay_spans_range() : ""; }

}  // namespace hsareplay::inline rocm
