#include "replay/diagnosis/scene_index.h"

#include <set>

namespace hsareplay::replay {

using trace::Scene;
using trace::Word;

SceneIndex::SceneIndex(const Scene& scene) : scene_(scene) {
  for (const Scene::Signal& signal : scene.signals) signals_[signal.handle] = &signal;
  for (const Scene::Work& work : scene.work) {
    const Line line{work.queue, work.engine};
    if (work.completion != 0) producers_[work.completion].try_emplace(line, &work);
    if (work.rewritten && work.originalCompletion != 0)
      rewrites_[work.originalCompletion].try_emplace(line, &work);
    if (work.state == Scene::Work::State::Behind) continue;
    // Of kernels that overlap, one that will end is not what holds the others up.
    const Scene::Work*& head = heads_[line];
    if (head == nullptr ||
        (head->state == Scene::Work::State::Running && work.state < Scene::Work::State::Behind))
      head = &work;
  }
}

const Scene::Thread* SceneIndex::thread(std::uint32_t number) const {
  const auto found =
      std::ranges::find(scene_.threads, number, [](const Scene::Thread& one) { return one.host.number; });
  return found != scene_.threads.end() ? &*found : nullptr;
}

const Scene::Thread* SceneIndex::handlerThread() const {
  const auto found = std::ranges::find_if(scene_.threads, &Scene::Thread::runsHandlers);
  return found != scene_.threads.end() ? &*found : nullptr;
}

const Scene::Signal* SceneIndex::signal(Word handle) const {
  const auto found = signals_.find(handle);
  return found != signals_.end() ? found->second : nullptr;
}

const Scene::Queue* SceneIndex::queue(Word handle) const {
  const auto found = std::ranges::find(scene_.queues, handle, &Scene::Queue::handle);
  return found != scene_.queues.end() ? &*found : nullptr;
}

std::vector<const Scene::Work*> SceneIndex::listed(const WorkBySignal& all, Word signal) {
  std::vector<const Scene::Work*> work;
  if (const auto found = all.find(signal); found != all.end()) {
    for (const auto& [line, first] : found->second) work.push_back(first);
  }
  std::ranges::sort(work);
  return work;
}

std::vector<const Scene::Work*> SceneIndex::producersOf(Word signal) const {
  return listed(producers_, signal);
}
std::vector<const Scene::Work*> SceneIndex::rewritesOf(Word signal) const {
  return listed(rewrites_, signal);
}

const Scene::Work* SceneIndex::headOf(Word queue, Word engine) const {
  const auto found = heads_.find({queue, engine});
  return found != heads_.end() ? found->second : nullptr;
}

std::size_t SceneIndex::parkedIn(Word queue) const {
  return static_cast<std::size_t>(std::ranges::count_if(scene_.work, [&](const Scene::Work& work) {
    return work.queue == queue && work.state == Scene::Work::State::Parked;
  }));
}

bool SceneIndex::holds(const Scene::Awaited& awaited) const {
  const Scene::Signal* found = signal(awaited.signal);
  return found != nullptr && found->alive && trace::holds(awaited.condition, found->value, awaited.operand);
}

bool SceneIndex::dependsOn(Word signal, Word other) const {
  std::set<Word> seen{signal};
  for (std::vector<Word> open{signal}; !open.empty();) {
    const Word next = open.back();
    open.pop_back();
    if (next == other) return true;
    for (const Scene::Work* producer : producersOf(next)) {
      const Scene::Work* head = headOf(producer->queue, producer->engine);
      if (head == nullptr) continue;
      std::ranges::copy_if(head->blockers, std::back_inserter(open),
                           [&](Word blocker) { return seen.insert(blocker).second; });
    }
  }
  return false;
}

bool SceneIndex::isBehindToolsGate(Word signal) const {
  return std::ranges::any_of(producersOf(signal), [&](const Scene::Work* producer) {
    const Scene::Work* head = headOf(producer->queue, producer->engine);
    return head != nullptr && head->origin == trace::Origin::Tool &&
           std::ranges::any_of(head->blockers, [&](Word gate) { return !producers_.contains(gate); });
  });
}

}  // namespace hsareplay::replay
