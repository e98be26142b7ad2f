#include "mock_hsa/live_scene.h"

#include <set>

namespace hsareplay::mock {
namespace {

using trace::HostWait;
using trace::Scene;

// A thread that polled once and then went to wait for something else is not polling.
void addPolls(Scene::Thread& thread, const ThreadRecord& record, Nanoseconds since) {
  const HostWait wait = thread.host.wait;
  if (!thread.host.timed && wait != HostWait::None && wait != HostWait::Kernel) return;
  for (const ThreadRecord::Poll& poll : record.polls) {
    if (poll.time < since) continue;
    thread.polls = true;
    if (!thread.call || poll.deed.call > thread.call.call) thread.call = poll.deed;
    if (poll.ofQueue) {
      thread.queue = poll.awaited.signal;
    } else if (std::ranges::count(thread.signals, poll.awaited.signal, &Scene::Awaited::signal) == 0) {
      thread.signals.push_back(poll.awaited);
    }
  }
}

Scene::Thread describeThread(Context& context, const trace::HostThread& host) {
  const ThreadRecord& record = context.threadNumbered(host.number);
  Scene::Thread thread{.host = host,
                       .runsHandlers = record.runsHandlers,
                       .idle = record.sleepsBetweenHandlers,
                       .handler = record.handler,
                       .call = record.call,
                       .signals = record.awaited,
                       .queue = record.needsRoomIn,
                       .needsHandlerThread = record.needsHandlerThread,
                       .needsQueueLockOf = record.needsQueueLockOf};
  // A callback may be waiting for something else inside the call.
  if (thread.signals.empty() && thread.queue == 0 && !thread.needsHandlerThread && !thread.needsQueueLockOf)
    thread.outer = std::exchange(thread.call, {});
  const Nanoseconds last = context.scheduler().lastProgress();
  const Nanoseconds stalledSince = context.isLivelocked() ? context.idleSince() : last;
  addPolls(thread, record, stalledSince + (context.scheduler().now() - stalledSince) / 2);
  if (thread.polls) thread.outer = {};
  thread.origin = thread.call ? thread.call.origin : record.origin;
  if (record.needsRoomIn != 0) thread.origin = Origin::Runtime;
  return thread;
}

// A packet is not over for whoever waits for its signal, while a tool that took the signal has not passed the
// completion on.
void addWithheldCompletions(Scene& scene, const Runtime& runtime) {
  const std::set<Word> orphans = scene.orphanedSignals();
  for (const Scene::Queue& queue : scene.queues) {
    for (const Word signal : orphans) {
      if (std::optional<Scene::Work> work = runtime.queues.get(queue.handle).takerOf(signal))
        scene.work.push_back(std::move(*work));
    }
  }
}

void addSignals(Scene& scene, const Signals& signals) {
  std::set<Word> named = scene.awaitedSignals();
  for (const Scene::Work& work : scene.work) {
    named.insert({work.completion, work.originalCompletion});
    for (const Word signal : work.packet.dependencies()) named.insert(signal);
  }
  for (const Word handle : named) {
    if (const Signal* signal = signals.memoryOf(handle)) {
      scene.signals.push_back({handle, Signals::nameOf(*signal), signal->value(), signal->alive,
                               signal->exposed, signal->created, signal->written,
                               signal->completedSinceWrite});
    }
  }
}

}  // namespace

Scene describeScene(Context& context, const Runtime* runtime) {
  Scene scene;
  scene.active = context.isLivelocked();
  for (const trace::HostThread& host : context.scheduler().threads()) {
    scene.threads.push_back(describeThread(context, host));
    if (scene.threads.back().runsHandlers) scene.threadNames[host.number] = "the handler thread";
  }
  if (runtime == nullptr) return scene;
  scene.work = runtime->unfinishedWork();
  for (const Word queue : runtime->queues.handles())
    scene.queues.push_back(runtime->queues.get(queue).describe());
  runtime->handlers.describe(scene);
  addWithheldCompletions(scene, *runtime);
  addSignals(scene, runtime->signals);
  return scene;
}

}  // namespace hsareplay::mock
