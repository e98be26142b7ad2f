// Which of a job's processes differ from the rest.
#pragma once

#include <vector>

#include "os/text/json.h"
#include "trace/state/summary.h"

namespace hsareplay::cli {

class OddOneOut {
 public:
  void add(const std::string& path, const trace::Summary& summary);

  // Each with `trace`, `rank` and `why`.
  Json json() const;
  // A line for each, or one that says that there is none.
  std::string text() const;

 private:
  struct Process {
    std::string path;
    int rank;
    // What it does, as in "is stuck"; the most telling first.
    std::vector<std::string> traits;
  };

  std::vector<Process> processes_;
};

}  // namespace hsareplay::cli
