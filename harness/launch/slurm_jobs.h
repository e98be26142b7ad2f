// Job arrays on Slurm, which last no longer than this object or this process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/process/child_process.h"

namespace hsareplay::harness {

class SlurmJobs {
 public:
  SlurmJobs() = default;
  SlurmJobs(const SlurmJobs&) = delete;
  SlurmJobs& operator=(const SlurmJobs&) = delete;
  ~SlurmJobs();

  // Submits one array with these arguments for sbatch. False if the cluster takes no array of that size,
  // which is more than 1. Throws Error for any other failure.
  bool submit(unsigned tasks, const std::vector<std::string>& options,
              const std::vector<std::string>& script);
  // Whether any task waits or runs. Throws Error if Slurm fails to answer many times in a row.
  bool areQueued();
  // They have ended, and need not be cancelled.
  void release();

  // "job 17", or "jobs 17,18 on the cluster east"
  std::string names() const;

 private:
  void cancel() const;
  void startCanceller();

  // The cluster is empty unless sbatch has named it.
  std::map<std::string, std::vector<std::string>> idsByCluster_;
  std::optional<ChildProcess> canceller_;
  int failedAsks_ = 0;
};

}  // namespace hsareplay::harness
