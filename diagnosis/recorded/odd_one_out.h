// Which of a job's processes differ from the rest.
#pragma once

#include <vector>

#include "os/text/json.h"
#include "trace/state/summary.h"

namespace hsareplay::diagnosis {

class OddOneOut {
 public:
  void add(const std::string& path, const trace::Summary& summary);

  // An array of the processes that differ, each with `trace`, `rank` and `why`.
  Json json() const;
  // A line for each process that differs, or a line that says that none does.
  std::string text() const;

 private:
  struct Process {
    std::string path;
    int rank;
    // Phrases such as "is stuck in hsa_signal_wait_scacquire", the most telling first.
    std::vector<std::string> traits;
  };

  std::vector<Process> processes_;
};

}  // namespace hsareplay::diagnosis
