// Carries the values of one pass's run to the next, so that the last run's files have them all.
//
// Runs need not order their dispatches alike. A dispatch takes the values of the next one with the same
// kernel and sizes on its own queue, or failing that on any.
#pragma once

#include <deque>

#include "agents/counters/gpu_profile.h"
#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

class EarlierPasses {
 public:
  // `pass` is from 1. Throws Error.
  EarlierPasses(std::size_t pass, std::size_t passCount, const std::vector<std::string>& counters);

  // Adds what earlier passes found for the dispatch, and notes the whole for later ones.
  void merge(const Packet& dispatch, std::vector<CounterValue>& values);
  void flush();

  // Dispatches that the pass before did not have.
  Word unmatched() const { return unmatched_; }

 private:
  using Values = std::vector<std::pair<std::size_t, CounterValue>>;

  void load(const std::string& path);

  const bool isFirst_;
  // By signature and queue.
  std::map<std::pair<Word, Word>, std::deque<Values>> earlier_;
  File file_;
  std::string buffer_;
  Word written_ = 0;
  Word unmatched_ = 0;
};

}  // namespace hsareplay::agents
