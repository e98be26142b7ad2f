// How a trace's machine is found again in a real one, which may have other GPUs, fewer of them, or another
// ROCr.
#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "replay/backend.h"
#include "replay/plan/survey.h"

namespace hsareplay::replay {

// Everything here throws Unsuitable.
class RealMachine {
 public:
  RealMachine(const ApiEntries& api, const Survey& survey);

  // The live part of the same kind, or 0 for one that can be done without. `parent` is live.
  Word partFor(const fb::EntityT& entity, Word parent);

  // The recorded code if that is to run, and otherwise a stand-in that runs on the live GPU.
  Buffer codeFor(EventId source) const;

  // With recorded kernels, GPU memory goes to its recorded address where ROCr's virtual memory functions
  // allow it, so that addresses inside data hold too. False if it cannot.
  bool allocateAt(Word address, Word pool, Word size);
  bool isPlaced(Word address);
  void release(Word address);

 private:
  Word agentFor(const fb::EntityT& entity) const;
  Word memoryFor(const fb::EntityT& entity, Word agent) const;
  std::vector<Word> agentsOfKind(Word device) const;

  const ApiEntries& api_;
  const Survey& survey_;
  std::map<Word, std::string> isas_;  // Live names, by the recorded agent.
  std::mutex mutex_;
  std::map<Word, std::pair<Word, Word>> placed_;  // Size and handle.
};

}  // namespace hsareplay::replay
