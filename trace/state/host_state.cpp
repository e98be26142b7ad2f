#include "trace/state/host_state.h"

namespace hsareplay::trace {

void HostState::observeInFull(const Event& event) {
  if (event.kind == Kind::SpanEnter) {
    observeEntry(event, threads_[event.thread]);
    if (event.data.empty()) return;
    if (const std::optional<CollectiveCall> call = collectiveOf(event)) collectives_.add(*call);
  } else if (event.kind == Kind::SpanExit) {
    Thread& thread = threads_[event.thread];
    thread.ended = std::exchange(thread.call, {});
  } else if (const auto* place = factOf<fb::Place>(event)) {
    places_[place->address()] = placeIn(unpack(*place));
  } else if (factOf<fb::ThreadEnd>(event) != nullptr) {
    threads_.erase(event.thread);
  }
}

void HostState::observeEntry(const Event& event, Thread& thread) {
  const Span span = trace::spanOf(event);
  if (!span || span.function()->hasExit()) {
    thread.call = span;
    thread.poll = {};
    return;
  }
  const auto add = [&](std::vector<Range>& ranges) {
    // A program that never ends its ranges must not fill the memory.
    constexpr std::size_t kMostRanges = 256;
    if (ranges.size() == kMostRanges) ranges.erase(ranges.begin());
    ranges.push_back({span, event.thread, std::string(textOf(event.data))});
  };
  const SpanRole role = span.function()->role;
  if (role == SpanRole::Poll) thread.poll = span;
  if (role == SpanRole::PushRange || role == SpanRole::PopRange) {
    while (!thread.pushed.empty() && thread.pushed.back().span.detail >= span.detail)
      thread.pushed.pop_back();
  }
  if (role == SpanRole::PushRange) add(thread.pushed);
  if (role == SpanRole::StartRange) add(started_);
  if (role == SpanRole::StopRange)
    std::erase_if(started_, [&](const Range& range) { return range.span.detail == span.detail; });
}

std::string HostState::rangeOf(ThreadId thread) {
  if (const std::vector<Range>& pushed = threads_[thread].pushed; !pushed.empty()) return pushed.back().name;
  const auto latest = std::ranges::find(started_.rbegin(), started_.rend(), thread, &Range::thread);
  return latest != started_.rend() ? latest->name : "";
}

void HostState::restate(const std::function<void(const Event&)>& write) const {
  for (const auto& [address, place] : places_) {
    const Buffer detail = packDetail(stored(place));
    write({.kind = Kind::Detail, .data = detail});
  }
  const auto enter = [&](ThreadId thread, const Span& span, std::string_view name) {
    if (span)
      write({.kind = Kind::SpanEnter, .thread = thread, .words = wordsOf(span), .data = bytesOf(name)});
  };
  // A small trace has to hold its checkpoint too.
  constexpr std::size_t kRestatedCollectives = 128;
  CollectiveLog shorter(kRestatedCollectives);
  for (const CollectiveCall& call : collectives_.calls()) shorter.add(call);
  for (const auto& [span, arguments] : shorter.calls()) {
    enter({}, span, textOf(bytesOf(std::span(&arguments, 1))));
    write({.kind = Kind::SpanExit, .words = std::array<Word, 2>{}});
  }
  for (const Range& range : started_) enter(range.thread, range.span, range.name);
  for (const auto& [id, thread] : threads_) {
    for (const Range& range : thread.pushed) enter(id, range.span, range.name);
    enter(id, thread.call, {});
    enter(id, thread.poll, {});
  }
}

}  // namespace hsareplay::trace
