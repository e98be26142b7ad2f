// What `info` prints for a job. Processes that are alike share a line, so a job of any size fits one screen.
#pragma once

#include <map>

#include "trace/format/job_traces.h"
#include "trace/state/summary.h"

namespace hsareplay::cli {

class JobSummary {
 public:
  explicit JobSummary(const trace::JobTraces& job) : job_(job) {}

  // In the job's order.
  void add(const trace::ProcessTrace& process, const trace::Summary& summary);

  // `differing` has a line for each process that stands out.
  std::string text(const std::string& differing) const;

 private:
  // The processes that have each value of some trait.
  using Groups = std::map<std::string, std::vector<const trace::ProcessTrace*>>;

  struct Count {
    std::uint64_t total = 0;
    std::uint64_t least = UINT64_MAX;
    std::uint64_t most = 0;

    void add(std::uint64_t count);
    std::string text() const;
  };

  std::string linesOf(std::string_view label, const Groups& groups) const;
  std::string kernelLines() const;

  const trace::JobTraces& job_;
  std::vector<const trace::ProcessTrace*> read_;
  Groups programs_, hosts_, runtimes_, gaps_, deviceEvents_, complete_, incomplete_, contents_, inFlight_,
      stuck_;
  Count events_, calls_, spans_, copies_, packets_, dispatches_;
  std::map<std::string, std::uint64_t> kernels_;
};

}  // namespace hsareplay::cli
