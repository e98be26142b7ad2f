// Look-ups in a scene, and the questions about it that take more than one.
#pragma once

#include <unordered_map>

#include "trace/scene.h"

namespace hsareplay::replay {

class SceneIndex {
 public:
  using Scene = trace::Scene;
  using Word = trace::Word;

  explicit SceneIndex(const Scene& scene);

  // Null if the scene has none.
  const Scene::Thread* thread(std::uint32_t number) const;
  const Scene::Thread* handlerThread() const;
  const Scene::Signal* signal(Word handle) const;
  const Scene::Queue* queue(Word handle) const;

  // The first in each queue or engine that would decrement the signal. It stands for any later ones.
  std::vector<const Scene::Work*> producersOf(Word signal) const;
  // Likewise, of the packets in which a tool has replaced it.
  std::vector<const Scene::Work*> rewritesOf(Word signal) const;
  // What holds up that work's queue or engine; null for an idle queue.
  const Scene::Work* headOf(Word queue, Word engine = 0) const;
  std::size_t parkedIn(Word queue) const;

  bool holds(const Scene::Awaited& awaited) const;
  bool isDue(const Scene::Handler& handler) const {
    return handler.awaited.signal == 0 || holds(handler.awaited);
  }

  // Whether the signal cannot change before `other` does, by the packets and copies alone.
  bool dependsOn(Word signal, Word other) const;
  // Whether the work that would change it is held by a tool's signal that only the host can change.
  bool isBehindToolsGate(Word signal) const;

 private:
  using Line = std::pair<Word, Word>;
  using WorkBySignal = std::unordered_map<Word, std::map<Line, const Scene::Work*>>;

  static std::vector<const Scene::Work*> listed(const WorkBySignal& all, Word signal);

  const Scene& scene_;
  std::unordered_map<Word, const Scene::Signal*> signals_;
  WorkBySignal producers_;
  WorkBySignal rewrites_;
  std::map<Line, const Scene::Work*> heads_;
};

}  // namespace hsareplay::replay
