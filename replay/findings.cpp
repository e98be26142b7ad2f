#include "replay/findings.h"

#include <fmt/core.h>

#include <set>

#include "trace/text/event_text.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// Findings are rare, so the trace is read again for their words.
struct Excerpt {
  TraceState state;
  std::map<EventId, std::string> texts;

  Excerpt(const TraceSource& source, const std::set<EventId>& events) {
    TraceReader reader(source);
    NestedEventReader stacks(reader);
    while (texts.size() < events.size()) {
      const std::optional<NestedEvent> nested = stacks.next();
      if (!nested) break;
      state.observe(*nested);
      if (!events.contains(nested->id)) continue;
      std::string text = eventText(*nested, state);
      text.resize(std::min(text.size(), text.find('\n')));
      texts[nested->id] = text.starts_with("> ") ? text.substr(2) : text;
    }
  }
};

// For a step that is held up in the engine rather than in the runtime.
void addEngineWaits(protocol::HangSnapshot::Thread& thread, const Step& step) {
  if (step.kind != StepKind::Callback || !step.registration || !step.registration->signal) return;
  const Registration& handler = *step.registration;
  thread.signals = {{handler.signal->live, handler.condition, handler.operand}};
  thread.call = {.event = number(step.event), .thread = thread.host.number, .function = step.function};
  thread.callText = "a handler that has not fired";
}

// The engine keeps the runtime's handler thread busy for a recorded callback that never ended.
void standForStuckHandler(protocol::HangSnapshot::Thread& thread, protocol::HangSnapshot& snapshot,
                          const ReplaySession& session) {
  const ReplaySession::Callback callback = session.stuckCallback.value_or(ReplaySession::Callback{});
  thread.host = {.number = thread.host.number, .wait = HostWait::Unseen};
  thread.origin = callback.origin;
  thread.handler = {};
  snapshot.threadNames[thread.host.number] = fmt::format("thread {}", number(callback.thread));
}

}  // namespace

protocol::Divergence describeMismatch(const TraceSource& source, const Mismatch& mismatch) {
  const Function* function = findFunction(mismatch.function);
  return {mismatch.event,
          mismatch.thread,
          function != nullptr ? std::string(function->name) : "",
          Excerpt(source, {mismatch.entry}).texts[mismatch.entry],
          mismatch.field,
          mismatch.recorded,
          mismatch.replayed};
}

protocol::HangSnapshot recordedSnapshot(const TraceSource& source, ReplaySession& session,
                                        const std::vector<const Step*>& blocked) {
  protocol::HangSnapshot snapshot = session.backend.control->snapshot();
  std::set<EventId> events;
  for (const Step* step : blocked) events.insert(step->event);
  Excerpt excerpt(source, events);

  const std::lock_guard lock(session.mutex);
  // The step that the recording got past first comes first.
  std::vector<protocol::HangSnapshot::Thread> threads;
  for (const Step* step : blocked) {
    const auto found =
        std::ranges::find_if(snapshot.threads, [&](const protocol::HangSnapshot::Thread& thread) {
          const auto player = session.players.find(thread.host.number);
          return player != session.players.end() && player->second == step->thread;
        });
    if (found == snapshot.threads.end()) continue;
    protocol::HangSnapshot::Thread& thread = threads.emplace_back(*found);
    if (thread.call.origin == step->origin && step->kind != StepKind::Packet)
      thread.callText = excerpt.texts[step->event];
    addEngineWaits(thread, *step);
    thread.runsHandlers = session.stuckCallback && session.stuckCallback->thread == step->thread;
  }
  for (const protocol::HangSnapshot::Thread& thread : snapshot.threads) {
    // The engine only occupies the runtime's handler thread, for the player that stands for it.
    const bool standsIn =
        thread.runsHandlers && std::ranges::any_of(threads, &protocol::HangSnapshot::Thread::runsHandlers);
    if (standsIn || session.players.contains(thread.host.number)) continue;
    threads.push_back(thread);
    if (thread.runsHandlers && session.stuckCallback) standForStuckHandler(threads.back(), snapshot, session);
    snapshot.threadNames.try_emplace(thread.host.number, fmt::format("tool thread {}", thread.host.number));
  }
  // No recorded call ends these threads' waits, which are for the tool's own code.
  auto unused = static_cast<std::uint32_t>(snapshot.threads.size() + session.players.size());
  for (const protocol::HangSnapshot::Thread& thread : snapshot.threads)
    unused = std::max(unused, thread.host.number + 1);
  for (protocol::HangSnapshot::Thread thread : session.survey.threadsInTool) {
    snapshot.threadNames[unused] = fmt::format("thread {}", thread.host.number);
    thread.host = {.number = unused++};
    thread.call.thread = thread.host.number;
    threads.insert(std::ranges::find_if(threads,
                                        [&](const protocol::HangSnapshot::Thread& other) {
                                          return other.call.event > thread.call.event;
                                        }),
                   thread);
  }
  snapshot.threads = std::move(threads);

  for (const auto& [live, recorded] : session.players)
    snapshot.threadNames[live] = fmt::format("thread {}", number(recorded));
  return snapshot;
}

}  // namespace hsareplay::replay
