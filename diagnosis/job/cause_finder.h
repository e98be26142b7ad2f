// The rules behind findJobCause(). Each gives a cause or nothing, and find() tries them in order.
#pragma once

#include "diagnosis/job/job_cause.h"

namespace hsareplay::diagnosis {

class CauseFinder {
 public:
  CauseFinder(const Job& job, const Communicators& communicators, std::span<const ProcessWait> waits);

  JobCause find() &&;

 private:
  using Awaits = Standing::Awaits;
  using Kind = JobFinding::Kind;
  using State = Job::State;

  // job_cause.cpp: disagreements, causes within a process, and processes that differ.
  static bool isEarlier(const ProcessWait& one, const ProcessWait& other);
  Processes fewest(const std::function<bool(std::size_t)>& fits) const;
  Processes fewestAwaited(const std::function<bool(std::size_t)>& fits) const;
  bool isHungOn(std::size_t process, Awaits awaits) const;
  std::optional<JobCause> disagreementWhere(const std::function<bool(Word awaited, Word odd)>& fits) const;
  std::optional<JobCause> disagreementThatHolds() const;
  std::optional<JobCause> disagreementBefore() const;
  JobCause within(const Processes& processes) const;
  std::optional<JobCause> ownFault() const;
  std::optional<JobCause> endlessKernel() const;
  std::optional<JobCause> oddOneOut() const;
  std::optional<JobCause> unexplainedHang() const;

  // absence_rules.cpp: ranks that have died, have not made a call, or cannot be seen.
  void addAbsence(JobCause& cause, const Processes& processes) const;
  std::optional<JobCause> death() const;
  std::optional<JobCause> firstToEnd() const;
  void addLastSeen(JobCause& cause, std::size_t process) const;
  JobCause absenceOf(const Processes& processes, bool hasGoneOn) const;
  void weighCallers(JobCause& cause, const ProcessWait& wait) const;
  bool hasLeft(std::size_t process) const;
  std::optional<JobCause> absenceForGood() const;
  JobCause withoutTrace(const std::vector<std::uint32_t>& ranks, const std::string& who,
                        const Processes& waiters) const;
  std::optional<JobCause> rankWithoutTrace() const;
  std::optional<JobCause> absenceSoFar() const;

  // cycle_rules.cpp
  std::optional<JobCause> disorderAcrossCommunicators(std::span<const ProcessWait* const> cycle) const;
  std::optional<JobCause> absenceWithin(const ProcessWait& wait) const;
  std::optional<JobCause> messageLeftOut(std::span<const ProcessWait* const> cycle) const;
  std::optional<JobCause> cycle() const;

  const Job& job_;
  const Communicators& communicators_;
  const std::span<const ProcessWait> waits_;
  const std::vector<Communicators::Disagreement> disagreements_;
  std::vector<const ProcessWait*> awaitedIn_;  // The earliest wait for each process, or null.
  std::vector<bool> waitsForOthers_;
  const Processes waiting_;
  const Processes hung_;
  const Processes peers_;
};

}  // namespace hsareplay::diagnosis
