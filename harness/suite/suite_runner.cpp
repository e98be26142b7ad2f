#include "harness/suite/suite_runner.h"

#include <algorithm>
#include <deque>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "harness/suite/case_run.h"

namespace hsareplay::harness {

std::vector<CaseResult> runCases(const std::vector<TestCase>& cases, const SuiteOptions& options) {
  std::vector<CaseResult> results;
  std::vector<std::size_t> runsLeft(cases.size());
  std::deque<std::pair<std::size_t, std::optional<std::uint64_t>>> waiting;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const TestCase& one = cases[i];
    results.push_back({one.name, one.path});
    if (!one.mistake.empty()) {
      options.onResult(results[i] = {one.name, one.path, CaseResult::Status::Error, one.mistake + '\n'});
      continue;
    }
    for (const std::uint64_t seed : one.seeds) waiting.emplace_back(i, seed);
    if (one.seeds.empty()) waiting.emplace_back(i, std::nullopt);
    runsLeft[i] = std::max<std::size_t>(one.seeds.size(), 1);
  }

  const CaughtSignals signals;
  std::list<std::pair<std::size_t, CaseRun>> running;
  while (!waiting.empty() || !running.empty()) {
    for (; !waiting.empty() && running.size() < options.jobs; waiting.pop_front()) {
      const auto [i, seed] = waiting.front();
      running.emplace_back(std::piecewise_construct, std::tuple(i),
                           std::forward_as_tuple(options.command, cases[i], seed));
    }
    auto deadline = CaseRun::Clock::time_point::max();
    std::vector<int> watched{signals.descriptor()};
    for (const auto& [i, run] : running) {
      deadline = std::min(deadline, run.deadline());
      watched.push_back(run.exitDescriptor());
    }
    awaitReadable(watched, deadline - CaseRun::Clock::now());
    if (awaitReadable({signals.descriptor()}, {})) break;
    running.remove_if([&](std::pair<std::size_t, CaseRun>& entry) {
      auto& [i, run] = entry;
      if (!run.isOver()) return false;
      run.judge(results[i], options.updates);
      if (--runsLeft[i] == 0) options.onResult(results[i]);
      return true;
    });
  }
  return results;
}

}  // namespace hsareplay::harness
