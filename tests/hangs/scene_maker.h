// Scenes made by hand, a line for each thing in them.
#pragma once

#include <hsa/hsa.h>

#include "replay/diagnosis/explain.h"

namespace hsareplay::test {

class SceneMaker {
 public:
  using Origin = trace::Origin;
  using Scene = trace::Scene;
  using State = Scene::Work::State;
  using Word = trace::Word;

  static trace::Deed deed(trace::FunctionId function, Origin origin = Origin::Program,
                          std::uint32_t thread = 0) {
    return {.call = 1, .thread = thread, .function = function, .origin = origin};
  }

  Word signal(const std::string& name, Origin creator = Origin::Program, std::int64_t value = 1) {
    const Word handle = scene.signals.size() + 1;
    scene.signals.push_back({.handle = handle,
                             .name = name,
                             .value = value,
                             .created = deed(trace::FunctionId::hsa_signal_create, creator)});
    return handle;
  }

  // What these return lasts until the next of its kind is added.
  Scene::Work& kernel(Word queue, const std::string& name, State state, Word completion = 0) {
    Scene::Work& work = packet(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, state, completion);
    work.kernel = name;
    return work;
  }

  // It is blocked, unless there is something before it in its queue.
  Scene::Work& barrier(Word queue, Word dependency, Origin origin = Origin::Program, Word completion = 0) {
    const bool first = std::ranges::count(scene.work, queue, &Scene::Work::queue) == 0;
    Scene::Work& work =
        packet(queue, HSA_PACKET_TYPE_BARRIER_AND, first ? State::Blocked : State::Behind, completion);
    work.packet.words[trace::AqlPacket::kFirstDependency] = dependency;
    work.origin = origin;
    if (first) work.blockers = {dependency};
    return work;
  }

  void handler(Word signal, Origin origin) {
    scene.handlers.push_back(
        {untilComplete(signal), deed(trace::FunctionId::hsa_amd_signal_async_handler, origin)});
  }

  Scene::Thread& thread(trace::HostWait wait = trace::HostWait::None,
                        std::optional<std::uint32_t> holder = {}) {
    const auto number = static_cast<std::uint32_t>(scene.threads.size());
    return scene.threads.emplace_back(
        Scene::Thread{.host = {.number = number, .wait = wait, .object = number + 1, .other = holder}});
  }

  Scene::Thread& threadAwaiting(Word signal, Origin origin = Origin::Program) {
    Scene::Thread& waiter = thread();
    waiter.origin = origin;
    waiter.call = deed(trace::FunctionId::hsa_signal_wait_scacquire, origin, waiter.host.number);
    waiter.signals = {untilComplete(signal)};
    return waiter;
  }

  Scene::Thread& idleHandlerThread() {
    Scene::Thread& handlers = thread();
    handlers.runsHandlers = handlers.idle = true;
    return handlers;
  }

  replay::Report diagnose() const {
    return replay::explain({.verdict = replay::Verdict::Hang, .scene = scene});
  }

  Scene scene;

 private:
  static Scene::Awaited untilComplete(Word signal) { return {signal, trace::Condition::Less, 1}; }

  Scene::Work& packet(Word queue, Word type, State state, Word completion) {
    if (std::ranges::count(scene.queues, queue, &Scene::Queue::handle) == 0)
      scene.queues.push_back({.handle = queue, .name = "q" + std::to_string(queue)});
    const auto index = static_cast<Word>(std::ranges::count(scene.work, queue, &Scene::Work::queue));
    return scene.work.emplace_back(Scene::Work{
        .state = state, .queue = queue, .index = index, .packet = {{type}}, .completion = completion});
  }
};

}  // namespace hsareplay::test
