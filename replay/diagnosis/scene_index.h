// Look-ups in a scene, and the questions about it that take more than one.
#pragma once

#include <set>
#include <unordered_map>

#include "trace/scene.h"

namespace hsareplay::replay {

class SceneIndex {
 public:
  using Scene = trace::Scene;
  using Word = trace::Word;

  explicit SceneIndex(const Scene& scene);

  bool isForked() const;

  // Null if the scene has none.
  const Scene::Thread* thread(std::uint32_t number) const;
  const Scene::Thread* handlerThread() const;
  const Scene::Signal* signal(Word handle) const;
  const Scene::Queue* queue(Word handle) const;

  // The first in each queue or engine that would decrement the signal. It stands for any later ones.
  std::vector<const Scene::Work*> producersOf(Word signal) const;
  // Likewise, of the packets in which a tool has replaced it.
  std::vector<const Scene::Work*> rewritesOf(Word signal) const;
  bool hasWork(Word signal) const { return producers_.contains(signal) || rewrites_.contains(signal); }
  // What holds up that work's queue or engine; null for an idle queue.
  const Scene::Work* headOf(Word queue, Word engine = 0) const;
  std::size_t parkedIn(Word queue) const;

  bool holds(const Scene::Awaited& awaited) const;
  bool isDue(const Scene::Handler& handler) const {
    return handler.awaited.signal == 0 || holds(handler.awaited);
  }

  // The signal, and those that cannot change before it does, by the packets and copies alone.
  std::set<Word> signalsAfter(Word signal) const;
  // Whether the work that would change it is held by a tool's barrier that only the host can open.
  bool isBehindToolsGate(Word signal) const;
  // The kernel that completes the signal, or the last before the packet that does; or null.
  const Scene::Work* kernelBefore(Word signal) const;
  // The first kernel after a tool's barrier that the signal blocks; or null.
  const Scene::Work* kernelHeldBy(Word signal) const;

 private:
  using Line = std::pair<Word, Word>;
  using WorkBySignal = std::unordered_map<Word, std::map<Line, const Scene::Work*>>;

  static std::vector<const Scene::Work*> listed(const WorkBySignal& all, Word signal);
  static Line lineOf(const Scene::Work& work) { return {work.queue, work.engine}; }
  // Those that would hold it up, whether or not its turn has come.
  std::vector<Word> shutDependencies(const Scene::Work& work) const;

  const Scene& scene_;
  std::unordered_map<Word, const Scene::Signal*> signals_;
  WorkBySignal producers_;
  WorkBySignal rewrites_;
  std::map<Line, const Scene::Work*> heads_;
  std::map<Line, std::vector<const Scene::Work*>> lines_;
  std::map<Line, const Scene::Work*> firstGates_;  // Of a tool's barriers that only the host can open.
};

}  // namespace hsareplay::replay
