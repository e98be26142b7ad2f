// A job's processes side by side: their names, which of them ended before the rest, and which are alike.
#pragma once

#include <set>

#include "diagnosis/job/job_diagnosis.h"
#include "diagnosis/job/standing.h"

namespace hsareplay::diagnosis {

// Indices of a job's processes, in ascending order.
using Processes = std::vector<std::size_t>;

class Job {
 public:
  enum class State : std::uint8_t { Hung, Died, Silent, Working, Finished, Unknown };

  Job(std::span<const JobProcess> processes, std::vector<std::uint32_t> missingRanks, bool isWhole);

  std::size_t size() const { return processes_.size(); }
  const JobProcess& operator[](std::size_t process) const { return processes_[process]; }
  const Standing& standing(std::size_t process) const;
  State state(std::size_t process) const { return states_[process]; }
  // Whether the process is hung, or silent in a wait for other processes.
  bool waits(std::size_t process) const;
  // Whether the process is one of the job's peers, and no launcher, helper or earlier program of a rank.
  bool isPeer(std::size_t process) const { return isPeer_[process]; }
  // Whether it is a helper or an earlier program: it has ended, it shared nothing with the processes that
  // remain, and its rank went on without it.
  bool isBygone(std::size_t process) const { return isBygone_[process]; }
  // Whether the only sign of its death is a trace that stops early, without an ending.
  bool mayBeCutShort(std::size_t process) const {
    return states_[process] == State::Died && processes_[process].end == JobProcess::End::None &&
           processes_[process].report.verdict != Verdict::Crash;
  }
  Processes all(const std::function<bool(std::size_t)>& fits) const;

  // Otherwise some of its ranks were left out on purpose.
  bool isWhole() const { return isWhole_; }
  std::uint32_t worldSize() const { return worldSize_; }
  const std::vector<std::uint32_t>& missingRanks() const { return missingRanks_; }
  std::vector<std::uint32_t> ranksOf(const Processes& processes) const;

  // "rank 2", "ranks 0, 1 and 3", "process 4711 (python3)"
  std::string names(const Processes& processes) const;
  // "rank 2 of 4", "all 4 ranks"
  std::string namesInWorld(const Processes& processes) const;
  // "waits in MPI_Barrier at model.hip:60", "was ended by signal 9 (Killed)"
  std::string doing(std::size_t process, bool isPlural = false) const;
  // "ranks 0, 1 and 3 wait in MPI_Barrier at model.hip:60". They are alike.
  std::string sentenceOn(const Processes& processes) const;
  // How long before the last of the waiting processes' ends this one ended. 0 if that is not known.
  Nanoseconds leadOf(std::size_t process) const { return leads_[process]; }

  // The processes in sets that are in the same state at the same place, the largest first.
  std::vector<Processes> grouped(const Processes& processes) const;

 private:
  void findBygones();
  bool wentOnWithout(std::size_t other, std::size_t process,
                     const std::set<std::string_view>& waitingPrograms) const;
  void findPeers();
  void measureLeads();
  State stateOf(std::size_t process) const;
  bool hasDied(std::size_t process) const;
  bool endedBeforeRest(std::size_t process) const;
  std::string endOf(std::size_t process, bool isPlural) const;

  std::span<const JobProcess> processes_;
  std::vector<std::uint32_t> missingRanks_;
  bool isWhole_;
  std::map<std::uint32_t, Processes> byRank_;  // Empty if the ranks do not tell the processes apart.
  std::uint32_t worldSize_ = 0;
  bool hasWaiters_ = false;
  std::vector<Nanoseconds> leads_;
  std::vector<State> states_;
  std::vector<bool> isBygone_;
  std::vector<bool> isPeer_;
};

std::string_view nameOf(Job::State state);

// "waits" or "wait"
inline const char* agreeing(std::size_t count, const char* one, const char* several) {
  return count == 1 ? one : several;
}

}  // namespace hsareplay::diagnosis
