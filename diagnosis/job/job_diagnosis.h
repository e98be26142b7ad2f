// One diagnosis for all the processes of a job, whether they come from traces, from a run or from a replay.
//
// Each process is diagnosed alone first, and only a summary of it is kept, so a job may have thousands.
#pragma once

#include "diagnosis/report.h"
#include "os/process/rank.h"

namespace hsareplay::diagnosis {

struct JobProcess {
  enum class End : std::uint8_t {
    None,       // It was there until the job was looked at, or until its trace stops.
    Exited,     // With `status`.
    Signalled,  // By signal number `status`.
    Gone,       // Nobody saw how it ended, and it ran no exit handlers.
  };

  Rank rank{};
  std::string trace{};  // Empty in a live run.
  std::string program{};
  std::string host{};
  std::uint32_t pid = 0;
  std::uint32_t parentPid = 0;
  End end = End::None;
  std::optional<int> status{};
  // Its own, with its standing. A process that has sent no result has an empty one.
  Report report{};

  // Takes the verdict of a replay of the trace. How the process ended, and what it had called, stay as
  // recorded.
  void replayedAs(Report replayed);
};

struct JobFinding {
  enum class Kind : std::uint8_t {
    None,
    Skipped,    // A rank left a collective out, and went on with the next.
    Extra,      // A rank made a collective more, and went on with the one that the rest make.
    Order,      // Ranks make the same calls in different orders.
    Operation,  // They call different collectives, or one with different reductions or roots.
    Size,       // The counts or the types differ.
    Absent,     // A rank has not made the call, or the write, that others wait for.
    Died,
    NoTrace,  // All that can be seen wait for a rank that has no trace.
    Process,  // The cause lies within a process, and the report's `cause` gives its kind.
    Cycle,    // Processes wait for each other.
    Differs,  // No cause is seen, but a few processes are stuck unlike the rest.
    Alike,    // Nothing tells the stuck processes apart.
  };

  // Processes that are in the same state at the same place.
  struct Group {
    std::vector<std::size_t> processes;  // Here and below: indices of those that were given.
    std::vector<std::uint32_t> ranks;
    std::string names;  // "ranks 0-511 and 513-1023"
    std::string state;  // "hung", "silent", "working", "finished" or "died"
    std::string text;   // "wait in hipStreamSynchronize(stream 1) at model.hip:58"
  };
  // Those that made one call where ranks disagree.
  struct Side {
    std::vector<std::uint32_t> ranks;
    std::string call;  // Empty for no call.
  };
  struct Difference {
    std::size_t process = 0;
    std::string why;
  };

  Kind kind = Kind::None;
  std::size_t processes = 0;
  std::uint32_t worldSize = 0;
  std::size_t shown = 0;               // The process whose waits and stacks the report has.
  std::vector<std::size_t> atFault{};  // Empty if that cannot be told.
  std::vector<std::uint32_t> ranksAtFault{};
  std::vector<std::uint32_t> missingRanks{};
  std::vector<Group> groups{};
  std::vector<Difference> differing{};
  // The first call at which ranks disagree, if `sides` is not empty.
  Word communicator = 0;
  Word sequence = 0;
  std::vector<Side> sides{};
};

std::string_view nameOf(JobFinding::Kind kind);

// `processes` is not empty. `missingRanks` have no trace. Unless the job `isWhole`, some ranks were left out
// on purpose, and none is blamed for being unseen. The result is the report of the process that matters most,
// with the job's verdict, head and waits between processes, and with `job` set. The verdict is a hang if the
// job hangs, and otherwise that process's own.
Report diagnoseJob(std::span<const JobProcess> processes, const std::vector<std::uint32_t>& missingRanks = {},
                   bool isWhole = true);

// A process with several GPUs may be several ranks of a communicator. If those disagree, that becomes the
// head of its report.
void addOwnCommunicators(Report& report);

Json jobJson(const JobFinding& finding);

}  // namespace hsareplay::diagnosis
