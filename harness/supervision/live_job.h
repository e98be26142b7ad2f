// The processes of a live command as one job: which of them a finding lies in, and one report for those that
// hang together.
//
// The job's members are the processes that have started the runtime. A launcher that only waits for them
// hangs with them, but is never the cause.
#pragma once

#include <map>

#include "diagnosis/job/job_diagnosis.h"
#include "harness/supervision/process_list.h"

namespace hsareplay::harness {

class LiveJob {
 public:
  explicit LiveJob(const protocol::RunFile& run) : run_(run) {}

  // Nothing for a lone process without a rank, which needs no name.
  std::optional<diagnosis::ProcessOutcome> identityOf(pid_t pid) const;

  // `signal` is that of a crash.
  void add(pid_t pid, diagnosis::Report report, std::optional<int> signal);

  // `hung` have been added, and hang together.
  diagnosis::Report explainHang(const std::vector<pid_t>& hung) const;
  // For a command that has failed without a finding: names the member that failed first, if that is known.
  void explainFailure(diagnosis::Report& report, pid_t command) const;
  // Says in the finished report what became of each member.
  void listIn(diagnosis::Report& report) const;

 private:
  struct Result {
    diagnosis::Report report;
    std::optional<int> signal;
  };

  std::vector<ListedProcess> members(const std::vector<pid_t>& hung = {}) const;
  diagnosis::ProcessOutcome outcomeOf(const ListedProcess& process) const;
  diagnosis::JobProcess standingOf(const ListedProcess& process) const;

  const protocol::RunFile& run_;
  std::map<pid_t, Result> results_;
};

}  // namespace hsareplay::harness
