// One report for the processes of a job that are replayed together.
#pragma once

#include "diagnosis/report.h"
#include "harness/supervision/process_list.h"

namespace hsareplay::harness {

class ReplayedJob {
 public:
  ReplayedJob(const protocol::Launch::Replay& replay, const protocol::RunFile& run)
      : replay_(replay), run_(run), reports_(replay.job.size()) {}

  // The place in the job of the process that has this id now.
  std::optional<std::uint32_t> placeOf(pid_t pid) const;
  void add(std::uint32_t place, diagnosis::Report found);

  // Once the command has ended. A crash, a violation or a divergence comes before a hang, which it may have
  // caused. With `explains`, a hang is diagnosed as the job's. Throws Error.
  diagnosis::Report finish(const std::vector<std::uint32_t>& missingRanks, bool explains) &&;

 private:
  void addEndings();
  diagnosis::Report explainHang(const std::vector<std::uint32_t>& missingRanks) const;
  diagnosis::ProcessOutcome outcomeOf(std::size_t place) const;
  std::string namesOf(const std::vector<std::size_t>& places) const;
  std::vector<std::string> merged(std::vector<std::string> diagnosis::Report::* list) const;

  const protocol::Launch::Replay& replay_;
  const protocol::RunFile& run_;
  std::vector<diagnosis::Report> reports_;
};

}  // namespace hsareplay::harness
