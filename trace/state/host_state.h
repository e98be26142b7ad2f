// Follows what a trace says of the program's own code: each thread's span and ranges, RCCL's calls, and the
// places of return addresses. Spans do not nest with HSA's calls, so that nothing but printing and diagnosis
// has to know of them.
#pragma once

#include <functional>

#include "trace/format/host_details.h"
#include "trace/format/per_thread.h"
#include "trace/state/collective_log.h"

namespace hsareplay::trace {

class HostState {
 public:
  [[gnu::always_inline]] void observe(const Event& event) {
    if (isSpan(event.kind) || event.kind == Kind::Detail) observeInFull(event);
  }

  // The HIP call that the thread is in.
  Span spanOf(ThreadId thread) { return threads_[thread].call; }
  // The HIP call that the thread's last exit ended.
  Span endedSpanOf(ThreadId thread) { return threads_[thread].ended; }
  // The query that last found work unfinished, unless the thread has made another HIP call since.
  Span pollOf(ThreadId thread) { return threads_[thread].poll; }
  // The innermost range that the thread has pushed, or else the latest that it has started; or empty.
  std::string rangeOf(ThreadId thread);

  const std::map<Word, Place>& places() const { return places_; }
  const CollectiveLog& collectives() const { return collectives_; }

  // Gives events that bring this state about.
  void restate(const std::function<void(const Event&)>& write) const;

 private:
  struct Range {
    Span span;
    ThreadId thread{};
    std::string name;
  };
  struct Thread {
    Span call;
    Span ended;
    Span poll;
    std::vector<Range> pushed;
  };

  void observeInFull(const Event& event);
  void observeEntry(const Event& event, Thread& thread);

  PerThread<Thread> threads_;
  std::vector<Range> started_;  // Oldest first.
  std::map<Word, Place> places_;
  CollectiveLog collectives_;
};

}  // namespace hsareplay::trace
