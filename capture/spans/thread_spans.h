// What the wrappers of HIP, RCCL and roctx share: each thread's current span, and the sink that gets them
// all.
#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "capture/spans/handle_numbers.h"
#include "rocm/hip/collectives.h"

namespace hsareplay::capture {

using Word = std::uint64_t;

struct ThreadSpans {
  Span call;                                       // The outermost call of HIP or RCCL.
  const CollectiveArguments* arguments = nullptr;  // Of that call, if it has any.
  CollectiveArguments ownArguments;
  std::uintptr_t frame = 0;
  bool isWritten = false;
  Word configuredAt = 0;        // Where <<<>>> stands, for the launch that follows.
  std::array<Span, 4> polls{};  // Those that were written since the last other span.
  std::size_t pollCount = 0;
  // A program pushes its first ranges before HSA starts, so their names wait here for the sink. The mock
  // reads them here too.
  Word rangeDepth = 0;
  std::array<std::array<char, 64>, 8> outerRanges{};

  // Whether a call with this frame lies inside `call`. One that an exception or a longjmp has left is ended.
  bool isInsideCall(std::uintptr_t callsFrame);
  void beginCall();
  void endCall(Word status, Word created = 0);
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadSpans tSpans;
inline constinit std::atomic<const SpanSink*> gSink = nullptr;
inline constinit HandleNumbers gStreams;

inline bool ThreadSpans::isInsideCall(std::uintptr_t callsFrame) {
  constexpr Word kLeftWithoutStatus = 100;
  if (call.id != 0 && callsFrame >= frame) endCall(kLeftWithoutStatus);
  return call.id != 0;
}

inline void ThreadSpans::beginCall() {
  const SpanSink* sink = gSink.load(std::memory_order_acquire);
  isWritten = sink != nullptr && call.function()->hasExit();
  if (!isWritten) return;
  pollCount = 0;
  sink->enter(call, {reinterpret_cast<const char*>(arguments), arguments != nullptr ? sizeof *arguments : 0});
}

inline void ThreadSpans::endCall(Word status, Word created) {
  if (std::exchange(isWritten, false)) gSink.load()->exit(status, created);
  call.id = 0;
  arguments = nullptr;
}

inline std::int32_t numberOfStream(Word handle, bool usesThreadsStream = false) {
  constexpr Word kLegacyStream = 1;
  constexpr Word kPerThreadStream = 2;
  if (handle == kPerThreadStream || (handle == 0 && usesThreadsStream)) return Span::kThreadsStream;
  if (handle == 0 || handle == kLegacyStream) return 0;
  const std::uint32_t number = gStreams.numberOf(handle);
  return number != 0 ? static_cast<std::int32_t>(number) : Span::kNoStream;
}

// No wrapped function has a floating-point parameter, so each is forwarded as a row of words, without its C
// types. Words beyond a function's own are its caller's stack, and go unused.
template <std::size_t Count>
Word forward(void* function, const std::array<Word, Count>& words) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return reinterpret_cast<Word (*)(decltype(Word{I})...)>(function)(words[I]...);
  }(std::make_index_sequence<Count>{});
}

// RCCL launches a group's work inside ncclGroupEnd. This tells that span of a HIP call on a stream, so that
// the work belongs to the group's call on that stream.
void noteStreamInGroup(ThreadSpans& thread, std::int32_t stream);

}  // namespace hsareplay::capture

#define HSAREPLAY_CALLER reinterpret_cast<std::uint64_t>(__builtin_return_address(0))
