// The span library wraps each function of rocm/hip/spans.def. This file has those of HIP and roctx.
//
// It is preloaded into every process of a command, so it needs the C library only, and does nothing until one
// of those functions is called.
#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "capture/spans/real_functions.h"
#include "capture/spans/thread_spans.h"
#include "rocm/hip/call_observer.h"

namespace hsareplay::capture {
namespace {

using Words = decltype(HipCall::words);

constexpr Word kErrorNoDevice = 100;
constexpr Word kErrorNotReady = 600;

// Each wrapper takes the next number for its symbol.
constexpr std::size_t kFirstOfHip = __COUNTER__;

struct Symbol {
  std::size_t number;
  const char* name;
  const SpanFunction* function = nullptr;
  bool usesThreadsStream = false;
};

constinit RealFunctions gReal;
constinit HandleNumbers gEvents;
constinit std::atomic<HipObserver> gObserver = nullptr;

constexpr const SpanFunction& named(std::string_view name) {
  return *std::ranges::find(SpanFunction::kAll, name, &SpanFunction::name);
}

std::int32_t streamOf(const Symbol& symbol, const Words& words) {
  const int place = symbol.function->streamWord;
  if (place == SpanFunction::kNone) return Span::kNoStream;
  const Word handle = place == SpanFunction::kNull ? 0 : words[static_cast<std::size_t>(place)];
  return numberOfStream(handle, symbol.usesThreadsStream);
}

Word detailOf(const SpanFunction& function, const Words& words) {
  if (function.detail.word == SpanFunction::kNone) return 0;
  const Word word = words[static_cast<std::size_t>(function.detail.word)];
  return function.detail.meaning == SpanFunction::Detail::Event && word != 0 ? gEvents.numberOf(word) : word;
}

// A loop of polls would fill the trace, so each poll is written once.
void notePoll(ThreadSpans& thread) {
  const SpanSink* sink = gSink.load(std::memory_order_acquire);
  if (sink == nullptr || thread.pollCount == thread.polls.size() ||
      std::ranges::count(std::span(thread.polls).first(thread.pollCount), thread.call) > 0)
    return;
  sink->enter(thread.polls[thread.pollCount++] = thread.call, {});
}

// At -O0, HIP's headers put a function between the program and hipMalloc, whose line says nothing. The code
// that follows the call shows such a function: it drops its frame, and returns.
Word siteBeyondTemplate(Word site, const Word* callersFrame) {
  const auto* code = reinterpret_cast<const unsigned char*>(site);
  const bool isClangs =
      code[0] == 0x48 && code[1] == 0x83 && code[2] == 0xc4 && code[4] == 0x5d && code[5] == 0xc3;
  const bool isGccs = code[0] == 0xc9 && code[1] == 0xc3;
  // Optimised code can end in the same way, and use the register for something else.
  constexpr Word kLargestFrames = 1024;
  const bool isFrame =
      reinterpret_cast<Word>(callersFrame) - reinterpret_cast<Word>(__builtin_frame_address(0)) <
      kLargestFrames;
  return (isClangs || isGccs) && isFrame ? callersFrame[1] : site;
}

// The observer may be set during the call, in which HSA starts.
Word forwardObserved(void* real, const Symbol& symbol, const Words& words, const Span& span,
                     const Word* callersFrame) {
  const auto describe = [&] {
    HipCall call{span, words};
    const int place = symbol.function->streamWord;
    const Word given = place >= 0 ? words[static_cast<std::size_t>(place)] : 0;
    constexpr Word kLegacyStream = 1;
    call.stream = given == 0 && symbol.usesThreadsStream ? HipCall::kThreadsStream
                  : given == kLegacyStream               ? 0
                                                         : given;
    if (span.is(SpanRole::Memory)) call.span.site = siteBeyondTemplate(span.site, callersFrame);
    return call;
  };
  if (const HipObserver observer = gObserver.load(std::memory_order_acquire)) observer(describe());
  const Word status = static_cast<std::uint32_t>(forward(real, words));
  const HipObserver observer = gObserver.load(std::memory_order_acquire);
  if (observer == nullptr) return status;
  HipCall call = describe();
  call.hasReturned = true;
  call.hasSucceeded = status == 0;
  const bool creates = call.allocates() || span.is(SpanRole::CreateStream) || span.is(SpanRole::CreateEvent);
  if (call.hasSucceeded && creates && words[0] != 0)
    call.created = call.name() == "hipHostRegister" ? words[0] : *reinterpret_cast<const Word*>(words[0]);
  observer(call);
  return status;
}

[[gnu::noinline]] Word callHip(const Symbol& symbol, const Words& words, Word caller,
                               const Word* callersFrame) {
  void* real = gReal.find(symbol.number, symbol.name, caller);
  if (real == nullptr) return kErrorNoDevice;
  ThreadSpans& thread = tSpans;
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (thread.isInsideCall(frame)) {
    if (thread.call.is(SpanRole::GroupEnd) && symbol.function->streamWord >= 0)
      noteStreamInGroup(thread, streamOf(symbol, words));
    const bool hasBytes = symbol.function->detail.meaning == SpanFunction::Detail::Bytes;
    const Span inner{caller, hasBytes ? detailOf(*symbol.function, words) : 0, Span::kNoStream,
                     symbol.function->id};
    return forwardObserved(real, symbol, words, inner, callersFrame);
  }

  const SpanFunction& function = *symbol.function;
  const Word configuredAt = function.role == SpanRole::Launch ? std::exchange(thread.configuredAt, 0) : 0;
  thread.frame = frame;
  thread.call = {configuredAt != 0 ? configuredAt : caller, detailOf(function, words),
                 streamOf(symbol, words), function.id};
  // Another thread may get the handle as soon as it is free.
  if (function.role == SpanRole::DestroyStream) gStreams.remove(words[0]);
  if (function.role == SpanRole::DestroyEvent) gEvents.remove(words[0]);
  thread.beginCall();
  const Word status = forwardObserved(real, symbol, words, Span(thread.call), callersFrame);
  Word created = 0;
  if (status == 0 && (function.role == SpanRole::CreateStream || function.role == SpanRole::CreateEvent))
    created = (function.role == SpanRole::CreateStream ? gStreams : gEvents)
                  .add(*reinterpret_cast<const Word*>(words[0]));
  if (function.role == SpanRole::Poll && status == kErrorNotReady) notePoll(thread);
  thread.endCall(status, created);
  return status;
}

// A program may look for roctx at run time, and find only these wrappers. They then do what roctx does
// without a profiler, which is nothing.
[[gnu::noinline]] Word callRoctx(const Symbol& symbol, Word argument, Word caller) {
  constexpr std::size_t kLongestName = 1024;
  static constinit std::atomic<Word> ranges = 0;
  void* real = gReal.find(symbol.number, symbol.name, caller);
  Word result = real != nullptr ? reinterpret_cast<Word (*)(Word)>(real)(argument) : 0;
  ThreadSpans& thread = tSpans;
  const SpanRole role = symbol.function->role;
  if (role == SpanRole::PopRange && thread.rangeDepth == 0) return result;
  if (role == SpanRole::StartRange && real == nullptr) result = ++ranges;
  const auto* text = role == SpanRole::PopRange || role == SpanRole::StopRange
                         ? nullptr
                         : reinterpret_cast<const char*>(argument);
  const std::string_view name = text != nullptr ? std::string_view(text, ::strnlen(text, kLongestName)) : "";
  const Word detail = role == SpanRole::PushRange    ? thread.rangeDepth++
                      : role == SpanRole::PopRange   ? --thread.rangeDepth
                      : role == SpanRole::StartRange ? result
                      : role == SpanRole::StopRange  ? argument
                                                     : 0;
  if (const SpanSink* sink = gSink.load(std::memory_order_acquire)) {
    sink->enter({caller, detail, Span::kNoStream, symbol.function->id}, name);
  } else if (role == SpanRole::PushRange && detail < thread.outerRanges.size()) {
    auto& kept = thread.outerRanges[detail] = {};
    std::ranges::copy(name.substr(0, kept.size() - 1), kept.begin());
  }
  return result;
}

}  // namespace

#define HSAREPLAY_WORDS(X) X a, X b, X c, X d, X e, X f, X g, X h, X i, X j, X k, X l, X m, X n

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these have HIP's and roctx's names.
#pragma GCC visibility push(default)
extern "C" {

#define ALIAS(name, symbol, version, usesThreadsStream)                                                    \
  Word wrap_##symbol(HSAREPLAY_WORDS(Word)) {                                                              \
    static constexpr Symbol kSymbol{__COUNTER__ - kFirstOfHip, #symbol, &named(#name), usesThreadsStream}; \
    return callHip(kSymbol, {HSAREPLAY_WORDS()}, HSAREPLAY_CALLER,                                         \
                   *static_cast<const Word* const*>(__builtin_frame_address(0)));                          \
  }                                                                                                        \
  asm(".symver wrap_" #symbol ", " #symbol "@hip_" version);
#define HIP(id, name, version, ...) ALIAS(name, name, version, false)
// Some builds of roctx have no symbol versions.
#define ROCTX(id, name, role)                                                         \
  Word name(Word argument) {                                                          \
    static constexpr Symbol kSymbol{__COUNTER__ - kFirstOfHip, #name, &named(#name)}; \
    return callRoctx(kSymbol, argument, HSAREPLAY_CALLER);                            \
  }
#define RCCL(...)
#include "rocm/hip/spans.def"
#undef RCCL
#undef ROCTX
#undef HIP
#undef ALIAS

// At -O0, hipLaunchKernel returns into a stub that has no source line. This call stands where <<<>>> does.
Word wrap_push_configuration(HSAREPLAY_WORDS(Word)) {
  void* real = gReal.find(__COUNTER__ - kFirstOfHip, "__hipPushCallConfiguration", HSAREPLAY_CALLER);
  tSpans.configuredAt = HSAREPLAY_CALLER;
  return real != nullptr ? forward(real, Words{HSAREPLAY_WORDS()}) : kErrorNoDevice;
}
asm(".symver wrap_push_configuration, __hipPushCallConfiguration@hip_4.2");
static_assert(__COUNTER__ - kFirstOfHip <= RealFunctions::kMostSymbols);

void hsareplay_spans_attach(const SpanSink* sink) {
  if (gSink.exchange(sink) != nullptr) return;
  ThreadSpans& thread = tSpans;
  for (Word depth = 0; depth < std::min<Word>(thread.rangeDepth, thread.outerRanges.size()); ++depth)
    sink->enter({0, depth, Span::kNoStream, named("roctxRangePushA").id}, thread.outerRanges[depth].data());
  if (thread.call.id != 0) thread.beginCall();
}

void hsareplay_spans_observe(HipObserver observer) { gObserver.store(observer, std::memory_order_release); }

const Span* hsareplay_spans_current() { return tSpans.call.id != 0 ? &tSpans.call : nullptr; }

const char* hsareplay_spans_range() {
  const Word innermost = tSpans.rangeDepth - 1;
  return innermost < tSpans.outerRanges.size() && gSink.load() == nullptr
             ? tSpans.outerRanges[innermost].data()
             : "";
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

}  // namespace hsareplay::capture
