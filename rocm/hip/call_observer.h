// How the span library shows the mock each call of HIP with its arguments. Unlike a span, such a call may lie
// inside another, as RCCL's calls of HIP do.
#pragma once

#include <array>

#include "rocm/hip/spans.h"

namespace hsareplay::inline rocm {

struct HipCall {
  static constexpr std::uint64_t kThreadsStream = 2;

  Span span;
  std::array<std::uint64_t, 14> words{};  // hipExtModuleLaunchKernel has the most.
  std::uint64_t stream = 0;               // Its handle; 0 for the null stream.
  bool hasReturned = false;
  bool hasSucceeded = false;
  std::uint64_t created = 0;  // The new stream, event, address or array.

  std::string_view name() const { return span.function()->name; }
  // Of the role Memory, these two leave only hipModuleUnload.
  bool frees() const {
    return span.is(SpanRole::Memory) && (name().find("Free") != std::string_view::npos ||
                                         name() == "hipArrayDestroy" || name() == "hipHostUnregister");
  }
  bool allocates() const { return span.is(SpanRole::Memory) && !frees() && name() != "hipModuleUnload"; }
  bool isAsync() const { return name().ends_with("Async"); }
};

// It is called on the call's thread, once before the call and once after.
using HipObserver = void (*)(const HipCall& call);

// NOLINTNEXTLINE(readability-identifier-naming): the span library exports this. It is null without it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void hsareplay_spans_observe(HipObserver observer);

}  // namespace hsareplay::inline rocm
