// The traces of one job: what a file or a folder stands for wherever a command takes a trace.
//
// A folder that was recorded into more than once, as by a launcher that restarts its ranks, holds several
// runs. A new run begins where no recorded process was alive, if a rank has an unrelated process on each side
// of that moment. Only headers are read, unless some rank has such processes.
#pragma once

#include <optional>
#include <vector>

#include "trace/format/job_choice.h"
#include "trace/format/trace_generated.h"
#include "trace/format/trace_source.h"

namespace hsareplay::trace {

struct ProcessTrace {
  std::string path;
  fb::HeaderT header;
  // "rank 2", or "process 4711" without a rank, or "rank 2 (process 4711)" if the rank has several.
  std::string name{};

  std::optional<std::uint32_t> rank() const {
    return header.rank >= 0 ? std::optional<std::uint32_t>(header.rank) : std::nullopt;
  }
  // For a file or a folder that belongs to the process, as in "rank-2".
  std::string fileStem() const;
};

class JobTraces {
 public:
  struct Unreadable {
    std::string path;
    std::string problem;  // It names the file.
  };

  // Throws Error if no trace can be read, or if there is no such rank or run.
  explicit JobTraces(const std::string& path, const JobChoice& choice = {});

  const std::string& path() const { return path_; }
  // By rank, those of one rank by their start, and those without a rank last. Never empty.
  const std::vector<ProcessTrace>& processes() const { return processes_; }
  // Files whose header cannot be read. Damage further on shows only when a trace is read.
  const std::vector<Unreadable>& unreadable() const { return unreadable_; }
  // Whether there is just one trace to speak of, so that a command answers as it does for a file.
  bool isSingle() const { return processes_.size() == 1 && unreadable_.empty(); }

  // As the traces state it. 0 if none does.
  std::uint32_t worldSize() const { return worldSize_; }
  // Those below the world's size or the highest rank that have no readable trace. None if a rank was picked.
  const std::vector<std::uint32_t>& missingRanks() const { return missingRanks_; }
  // Sentences for the user on what was passed over, such as the folder's other runs.
  const std::vector<std::string>& notes() const { return notes_; }

  // For what can take one trace only. Of several of one rank, it is the largest. Throws Error if there are
  // several ranks.
  const ProcessTrace& one() const;

 private:
  void chooseRun(std::optional<std::uint32_t> run);
  void chooseRank(std::uint32_t rank);
  void findMissingRanks();
  void nameProcesses();
  std::vector<std::uint32_t> ranks() const;

  std::string path_;
  std::vector<ProcessTrace> processes_;
  std::vector<Unreadable> unreadable_;
  std::uint32_t worldSize_ = 0;
  std::vector<std::uint32_t> missingRanks_;
  std::vector<std::string> notes_;
};

// Those below the world's size, or below the highest of these sorted ranks, that are not among them.
std::vector<std::uint32_t> ranksMissingFrom(const std::vector<std::uint32_t>& ranks, std::uint32_t worldSize);

// "rank 2", "ranks 0, 1 and 4-1023". The ranks are sorted. A long list ends with "and 17 more".
std::string ranksText(const std::vector<std::uint32_t>& ranks);
// The same for some of a job's processes, in the job's order. Those that have no rank are named or counted.
std::string processesText(const std::vector<const ProcessTrace*>& processes);

}  // namespace hsareplay::trace
