// What a supervisor hands its command: the schedule, in a file in memory, and the variables that lead to it.
#pragma once

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "harness/supervision/supervisor.h"
#include "protocol/run_file.h"

namespace hsareplay::harness {

class SharedSchedule {
 public:
  explicit SharedSchedule(const Supervised& supervised) {
    if (!supervised.schedule) return;
    const auto& [seed, strategy, decisions] = *supervised.schedule;
    file_ = File::inMemory("hsareplay-schedule");
    file_.truncate(protocol::ScheduleFile::bytesWith(
        supervised.recordsDecisions || decisions ? protocol::ScheduleFile::kMostDecisions : 0));
    mapping_ = Mapping::shared(file_, file_.size(), PROT_READ | PROT_WRITE);
    contents().strategy =
        strategy.value_or(static_cast<protocol::Strategy>(seed % protocol::kStrategyNames.size()));
    if (supervised.recordsDecisions) contents().mode = protocol::ScheduleFile::Records;
    if (!decisions) return;
    contents().mode = protocol::ScheduleFile::Follows;
    contents().count = std::min(decisions->size(), contents().decisions.size());
    std::ranges::partial_sort_copy(*decisions, contents().decisions);
  }

  const std::string& path() const { return file_.name(); }
  std::uint64_t trail() const { return file_ ? contents().trail.load() : 0; }
  std::optional<std::vector<protocol::Decision>> decisions() const {
    if (!file_ || contents().count > contents().decisions.size()) return std::nullopt;
    return std::vector(contents().decisions.begin(), contents().decisions.begin() + contents().count);
  }
  protocol::ScheduleFile& contents() const {
    return *reinterpret_cast<protocol::ScheduleFile*>(mapping_.start());
  }

 private:
  File file_;
  Mapping mapping_;
};

inline std::map<std::string, std::string> variablesOf(const Supervised& supervised,
                                                      const protocol::RunFile& run,
                                                      const SharedSchedule& schedule) {
  std::map<std::string, std::string> all = supervised.variables;
  all[protocol::kRunVariable] = run.path();
  if (!supervised.schedule) return all;
  // Of one length, as the environment's size moves the stack.
  all[protocol::kSeedVariable] = fmt::format("{:020}", supervised.schedule->seed);
  all[protocol::kScheduleVariable] = schedule.path();
  return all;
}

}  // namespace hsareplay::harness
