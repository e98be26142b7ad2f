#include "replay/findings.h"

#include <fmt/core.h>

#include <set>

#include "trace/event_text.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// Findings are rare, so the trace is read again for their words.
struct Excerpt {
  HandleNames names;
  std::map<EventId, std::string> texts;

  Excerpt(const TraceSource& source, const std::set<EventId>& events) {
    TraceReader reader(source);
    CallStacks stacks(reader);
    while (texts.size() < events.size()) {
      const std::optional<NestedEvent> nested = stacks.next();
      if (!nested) break;
      names.observe(nested->event);
      if (!events.contains(nested->id)) continue;
      std::string text = eventText(*nested, names);
      text.resize(std::min(text.size(), text.find('\n')));
      texts[nested->id] = text.starts_with("> ") ? text.substr(2) : text;
    }
  }
};

// For a step that is held up in the engine rather than in the runtime.
void addEngineWaits(Scene::Thread& thread, const Step& step) {
  if (step.kind != StepKind::Callback || !step.registration || !step.registration->signal) return;
  const Registration& handler = *step.registration;
  thread.signals = {{handler.signal->live, handler.condition, handler.operand}};
  thread.call = {.event = number(step.event), .thread = thread.host.number, .function = step.function};
  thread.callText = "a handler that has not fired";
}

// The engine keeps the runtime's handler thread busy for a recorded callback that never ended.
void standForStuckHandler(Scene::Thread& thread, Scene& scene, const Stage& stage) {
  const Stage::Callback callback = stage.stuckCallback.value_or(Stage::Callback{});
  thread.host = {.number = thread.host.number, .wait = HostWait::Unseen};
  thread.origin = callback.origin;
  thread.handler = {};
  scene.threadNames[thread.host.number] = fmt::format("thread {}", number(callback.thread));
}

}  // namespace

Divergence describeMismatch(const TraceSource& source, const Mismatch& mismatch) {
  const Function* function = findFunction(mismatch.function);
  return {mismatch.event,
          mismatch.thread,
          function != nullptr ? std::string(function->name) : "",
          Excerpt(source, {mismatch.entry}).texts[mismatch.entry],
          mismatch.field,
          mismatch.recorded,
          mismatch.replayed};
}

Scene recordedScene(const TraceSource& source, Stage& stage, const std::vector<const Step*>& blocked) {
  Scene scene = stage.backend.control->scene();
  std::set<EventId> events;
  for (const Step* step : blocked) events.insert(step->event);
  Excerpt excerpt(source, events);

  const std::lock_guard lock(stage.mutex);
  // The step that the recording got past first comes first.
  std::vector<Scene::Thread> threads;
  for (const Step* step : blocked) {
    const auto found = std::ranges::find_if(scene.threads, [&](const Scene::Thread& thread) {
      const auto player = stage.players.find(thread.host.number);
      return player != stage.players.end() && player->second == step->thread;
    });
    if (found == scene.threads.end()) continue;
    Scene::Thread& thread = threads.emplace_back(*found);
    if (thread.call.origin == step->origin && step->kind != StepKind::Packet)
      thread.callText = excerpt.texts[step->event];
    addEngineWaits(thread, *step);
    thread.runsHandlers = stage.stuckCallback && stage.stuckCallback->thread == step->thread;
  }
  for (const Scene::Thread& thread : scene.threads) {
    // The engine only occupies the runtime's handler thread, for the player that stands for it.
    const bool standsIn = thread.runsHandlers && std::ranges::any_of(threads, &Scene::Thread::runsHandlers);
    if (standsIn || stage.players.contains(thread.host.number)) continue;
    threads.push_back(thread);
    if (thread.runsHandlers && stage.stuckCallback) standForStuckHandler(threads.back(), scene, stage);
    scene.threadNames.try_emplace(thread.host.number, fmt::format("tool thread {}", thread.host.number));
  }
  // No recorded call ends these threads' waits, which are for the tool's own code.
  auto unused = static_cast<std::uint32_t>(scene.threads.size() + stage.players.size());
  for (const Scene::Thread& thread : scene.threads) unused = std::max(unused, thread.host.number + 1);
  for (Scene::Thread thread : stage.survey.threadsInTool) {
    scene.threadNames[unused] = fmt::format("thread {}", thread.host.number);
    thread.host = {.number = unused++};
    thread.call.thread = thread.host.number;
    threads.insert(
        std::ranges::find_if(
            threads, [&](const Scene::Thread& other) { return other.call.event > thread.call.event; }),
        thread);
  }
  scene.threads = std::move(threads);

  for (const auto& [live, recorded] : stage.players)
    scene.threadNames[live] = fmt::format("thread {}", number(recorded));
  return scene;
}

}  // namespace hsareplay::replay
