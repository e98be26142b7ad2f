#include "trace/state/summary.h"

#include <fmt/core.h>

#include "rocm/api/system_events.h"

namespace hsareplay::trace {
namespace {

// A thread that has not polled for this long has gone on to something else.
constexpr Nanoseconds kPollRunEndsAfter = 1'500'000'000;

// A loop over more objects than this is known by its first ones.
constexpr std::size_t kMaxPollsPerThread = 64;

}  // namespace

void Summarizer::observe(const NestedEvent& nested) {
  const Event& event = nested.event;
  ++summary_.events;
  summary_.duration = event.time;
  summary_.state.observe(nested);
  if (meter_.observe(event, summary_.state)) summary_.stacks.reset();
  switch (event.kind) {
    case Kind::Enter:
    case Kind::Return:
    case Kind::Repeat: observeCall(nested); break;
    case Kind::Packet: observePacket(event); break;
    case Kind::Detail: observeDetail(event); break;
    case Kind::SpanEnter:
      ++summary_.spans;
      summary_.hasNames = summary_.hasNames || (!event.data.empty() && !spanOf(event).isRccls());
      break;
    default: break;
  }
}

Summarizer::Poll* Summarizer::findPoll(Thread& thread, FunctionId function, Word object) {
  for (Poll& poll : std::span(thread.polls).first(thread.pollCount)) {
    if (poll.call.function == function && poll.call.args[0] == object) return &poll;
  }
  return nullptr;
}

inline void Summarizer::observeCall(const NestedEvent& nested) {
  const Event& event = nested.event;
  const Role role = describe(event.function).role;
  Thread& thread = threads_[event.thread];
  if (!std::exchange(thread.called, true)) ++summary_.threads;

  if (event.kind == Kind::Repeat) {
    summary_.calls += event.words[0];
    Poll* poll = findPoll(thread, event.function, event.words[kRepeatPrefix]);
    // The poll's first call has been cut off with the trace's front.
    if (poll == nullptr && reader_.header().first_event > 0 && thread.pollCount == thread.polls.size() &&
        thread.pollCount < kMaxPollsPerThread) {
      Event first = event;
      first.kind = Kind::Enter;
      first.words = event.words.subspan(kRepeatPrefix);
      poll = &thread.polls.emplace_back(Poll{{}, event.words[2], 1});
      poll->call.begin(first, nested.id);
      ++thread.pollCount;
    }
    if (poll != nullptr && poll->result == event.words[2]) {
      poll->times += event.words[0];
      poll->lastTime = event.words[1];
    }
    return;
  }
  // A call that a tool passes on crosses both taps.
  if (event.kind == Kind::Enter && (event.tap == Tap::Upper || event.origin == Origin::Tool)) {
    ++summary_.calls;
    summary_.copies += static_cast<std::uint64_t>(role == Role::Copy && event.tap == Tap::Upper);
  }
  if (event.function == FunctionId::unknown_function && event.kind == Kind::Enter) [[unlikely]]
    summary_.gaps.addUnknownCall(event);
  const bool polled = canRepeat(role) && nested.entry != nullptr &&
                      wasPoll(describe(event.function), nested.entry->args, resultOf(event));
  if (isProgress(role) && !polled && (!canRepeat(role) || nested.entry != nullptr)) {
    thread.pollCount = 0;
  } else if (polled) {
    Poll* poll = findPoll(thread, event.function, nested.entry->args[0]);
    if (poll == nullptr) {
      if (thread.pollCount == kMaxPollsPerThread) return;
      if (thread.pollCount == thread.polls.size()) thread.polls.emplace_back();
      poll = &thread.polls[thread.pollCount++];
      poll->times = 0;
    }
    poll->times = poll->result == resultOf(event) ? poll->times + 1 : 1;
    poll->call.begin(nested.entry->entry(), nested.entry->id);
    poll->result = resultOf(event);
    poll->lastTime = event.time;
  }
}

void Summarizer::observePacket(const Event& event) {
  if (event.tap == Tap::Lower) return;
  ++summary_.packets;
  const AqlPacket packet = packetOf(event);
  if (!packet.isDispatch()) return;
  ++summary_.dispatches;
  const Word object = packet.words[AqlPacket::kKernelObject];
  if (object == lastKernel_.first && lastKernel_.second != nullptr)
    return static_cast<void>(++*lastKernel_.second);
  std::uint64_t*& count = countByKernelObject_[object];
  if (count == nullptr) {
    const std::string* name = summary_.state.kernelAt(object);
    count = &summary_.dispatchesByKernel[name != nullptr ? *name : fmt::format("{:#x}", object)];
  }
  ++*count;
  lastKernel_ = {object, count};
}

void Summarizer::observeStacks(fb::StacksT stacks) {
  if (summary_.stacks && stacks.threads.empty() && stacks.problem.empty()) {
    summary_.stacks->silence = stacks.silence;
    summary_.stacks->stuck = stacks.stuck;
  } else {
    summary_.stacks = std::move(stacks);
  }
}

void Summarizer::observeDetail(const Event& event) {
  summary_.machine.observe(event);
  if (const auto* stacks = factOf<fb::Stacks>(event)) observeStacks(unpack(*stacks));
  if (factOf<fb::Place>(event) != nullptr) summary_.hasNames = true;
  if (factOf<fb::CodeObject>(event) != nullptr) {
    countByKernelObject_.clear();
    lastKernel_ = {};
  }
  if (const auto* start = factOf<fb::ThreadStart>(event)) threads_[event.thread].tid = start->tid();
  if (factOf<fb::ThreadEnd>(event) != nullptr) threads_.erase(event.thread);
  if (const auto* missed = factOf<fb::MissedPackets>(event)) {
    // Where both taps see a queue, both miss a packet that passes no call.
    const TracedQueue* queue = state().queue(missed->queue());
    if (event.tap == Tap::Upper || queue == nullptr || !queue->owner(Tap::Upper))
      summary_.missedPackets += missed->count();
  }
  if (factOf<fb::Exiting>(event) != nullptr) exiting_ = true;
  if (factOf<fb::Wrapped>(event) != nullptr) summary_.hasLowerTap = true;
  if (const auto* folded = factOf<fb::FoldedQueries>(event)) summary_.foldedQueries += folded->count();
  if (const auto* queue = factOf<fb::QueueInfo>(event); queue != nullptr && queue->adopted())
    summary_.gaps.addAdoptedQueue();
  constexpr std::size_t kMostSystemEvents = 8;
  if (const auto* other = factOf<fb::SystemEvent>(event);
      other != nullptr && summary_.systemEvents.size() < kMostSystemEvents)
    summary_.systemEvents.push_back(
        fmt::format("at {:.3f} s of the recording, {} {}", static_cast<double>(event.time) / 1e9,
                    summary_.state.nameOf(Type::Agent, other->agent()),
                    systemEventText(other->type(), other->address(), other->reasons())));
}

void Summarizer::addTrailingPolls() {
  for (auto& [id, thread] : threads_) {
    for (const Poll& poll : std::span(thread.polls).first(thread.pollCount)) {
      if (poll.times < 2 || poll.lastTime + kPollRunEndsAfter < summary_.duration) continue;
      // The end of the trace may have caught the thread inside one more call of the poll, or of the clock.
      std::erase_if(summary_.inFlight, [&](const CallInFlight& open) {
        return open.call.thread == poll.call.thread &&
               (describe(open.call.function).role == Role::Query ||
                (open.call.function == poll.call.function && open.call.args[0] == poll.call.args[0]));
      });
      summary_.inFlight.push_back({poll.call, poll.result});
    }
  }
}

void Summarizer::markIdleWaits() {
  if (!summary_.stacks) return;
  for (CallInFlight& open : summary_.inFlight) {
    open.isIdle = isWait(describe(open.call.function).role) &&
                  std::ranges::any_of(summary_.stacks->threads, [&](const auto& thread) {
                    return thread->runtimes && thread->tid == threads_[open.call.thread].tid;
                  });
  }
}

Summary Summarizer::finish() && {
  while (next()) {
  }
  summary_.formatVersion = reader_.formatVersion();
  summary_.header = reader_.header();
  summary_.gaps.addUnwatchedSlots(summary_.header);
  summary_.withoutProgress = meter_.withoutProgress();
  summary_.active = meter_.isActive();
  summary_.ending = reader_.ending();
  for (OpenCall& call : stacks_.open()) {
    if (call.kind == Kind::CallbackEnter) summary_.openCallbacks.push_back(call.id);
    if (call.kind == Kind::Enter) summary_.inFlight.push_back({std::move(call), std::nullopt});
  }

  const fb::Reason reason = summary_.ending ? summary_.ending->reason : fb::Reason::Stopped;
  // The exit status of a process that was not the recorder's child is unknown. It may have been killed
  // while it was stuck in an exit handler.
  const bool unobserved = reason == fb::Reason::Ended || reason == fb::Reason::RecorderLost;
  summary_.complete = reason == fb::Reason::Exited || reason == fb::Reason::Replaced ||
                      (unobserved && exiting_ && summary_.withoutProgress < Summary::kStuckAfter &&
                       !(summary_.stacks && summary_.stacks->stuck));
  if (!summary_.complete) addTrailingPolls();
  markIdleWaits();
  std::ranges::stable_sort(summary_.inFlight, {}, [](const CallInFlight& open) { return open.call.thread; });
  return std::move(summary_);
}

}  // namespace hsareplay::trace
