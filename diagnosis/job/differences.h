// Which of a job's processes differ from the rest.
#pragma once

#include "diagnosis/job/job_diagnosis.h"

namespace hsareplay::trace {
struct Summary;
}

namespace hsareplay::diagnosis {

// Phrases about one process, such as "is stuck in hsa_signal_wait_scacquire", with the most telling first. An
// empty one is not known.
using Traits = std::vector<std::string>;

// Whether it is stuck in HSA, whether it reached its end, and its number of dispatches.
Traits traitsOf(const trace::Summary& summary);

// Takes the first trait in which the processes are not all alike, and lists those that differ from the
// majority. Without a majority, being stuck or not having ended stands out.
std::vector<JobFinding::Difference> differencesAmong(std::span<const Traits> processes);

// An array of objects with `trace`, `rank` and `why`.
Json differencesJson(std::span<const JobFinding::Difference> differences,
                     std::span<const JobProcess> processes);

// The same comparison, of traces that are only summarised and not diagnosed.
class SummaryDifferences {
 public:
  void add(const std::string& path, const trace::Summary& summary);

  Json json() const;
  // A line for each process that differs, or a line that says that none does.
  std::string text() const;

 private:
  std::vector<JobProcess> processes_;
  std::vector<Traits> traits_;
};

}  // namespace hsareplay::diagnosis
