#include "replay/diagnosis/scene_index.h"

namespace hsareplay::replay {

using trace::Scene;
using trace::Word;

SceneIndex::SceneIndex(const Scene& scene) : scene_(scene) {
  for (const Scene::Signal& signal : scene.signals) signals_[signal.handle] = &signal;
  for (const Scene::Work& work : scene.work) {
    const Line line = lineOf(work);
    if (work.rewritten && work.originalCompletion != 0)
      rewrites_[work.originalCompletion].try_emplace(line, &work);
    if (work.state == Scene::Work::State::Withheld) continue;
    if (work.completion != 0) producers_[work.completion].try_emplace(line, &work);
    lines_[line].push_back(&work);
    if (work.state == Scene::Work::State::Behind) continue;
    // Of kernels that overlap, one that will end is not what holds the others up.
    const Scene::Work*& head = heads_[line];
    if (head == nullptr ||
        (head->state == Scene::Work::State::Running && work.state < Scene::Work::State::Behind))
      head = &work;
  }
  for (const Scene::Work& work : scene.work) {
    if (work.origin == trace::Origin::Tool &&
        std::ranges::any_of(shutDependencies(work), [&](Word gate) { return !hasWork(gate); }))
      firstGates_.try_emplace(lineOf(work), &work);
  }
}

std::vector<Word> SceneIndex::shutDependencies(const Scene::Work& work) const {
  if (!work.blockers.empty()) return work.blockers;
  std::vector<Word> shut;
  if (work.state != Scene::Work::State::Behind && work.state != Scene::Work::State::Parked) return shut;
  for (const Word handle : work.packet.dependencies()) {
    const Scene::Signal* dependency = signal(handle);
    if (dependency != nullptr && !work.packet.accepts(dependency->value)) shut.push_back(handle);
  }
  return shut;
}

bool SceneIndex::isForked() const {
  return std::ranges::any_of(scene_.threads, [](const Scene::Thread& thread) {
    return thread.host.wait == trace::HostWait::OnlyInParent;
  });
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

std::set<Word> SceneIndex::signalsAfter(Word signal) const {
  std::unordered_multimap<Word, const Scene::Work*> dependents;
  for (const Scene::Work& work : scene_.work) {
    for (const Word dependency : shutDependencies(work)) dependents.emplace(dependency, &work);
  }
  // Each line loses its tail as that is found to be held, so no work is looked at twice.
  std::map<Line, std::vector<const Scene::Work*>> free = lines_;
  std::set<Word> after{signal};
  for (std::vector<Word> open{signal}; !open.empty();) {
    const auto [first, last] = dependents.equal_range(open.back());
    open.pop_back();
    for (auto held = first; held != last; ++held) {
      for (auto& line = free[lineOf(*held->second)]; !line.empty() && line.back() >= held->second;
           line.pop_back()) {
        for (const Word completed : {line.back()->completion, line.back()->originalCompletion}) {
          if (completed != 0 && after.insert(completed).second) open.push_back(completed);
        }
      }
    }
  }
  return after;
}

bool SceneIndex::isBehindToolsGate(Word signal) const {
  return std::ranges::any_of(producersOf(signal), [&](const Scene::Work* producer) {
    const auto gate = firstGates_.find(lineOf(*producer));
    return gate != firstGates_.end() && gate->second <= producer;
  });
}

const Scene::Work* SceneIndex::kernelBefore(Word signal) const {
  for (const Scene::Work* producer : producersOf(signal)) {
    const std::vector<const Scene::Work*>& line = lines_.at(lineOf(*producer));
    for (auto place = std::ranges::upper_bound(line, producer); place != line.begin();) {
      if (!(*--place)->kernel.empty()) return *place;
    }
  }
  return nullptr;
}

const Scene::Work* SceneIndex::kernelHeldBy(Word signal) const {
  for (const auto& [line, head] : heads_) {
    if (head->origin != trace::Origin::Tool || std::ranges::count(head->blockers, signal) == 0) continue;
    for (const Scene::Work* work : lines_.at(line)) {
      if (work > head && !work->kernel.empty()) return work;
    }
  }
  return nullptr;
}

}  // namespace hsareplay::replay
