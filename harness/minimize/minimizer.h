// Drops the processes of a failing job, shrinks each trace that remains, and then the schedule. The judge of
// each candidate is a supervised replay.
#pragma once

#include "harness/supervision/supervisor.h"

namespace hsareplay::harness {

struct MinimizeOptions {
  // Replays the trace or the job.
  Supervised failing;
  // The same without tools and faults. If the original passes this, so must the result.
  std::optional<Supervised> plain;
  // Dropping events shifts a schedule. If the failure is a race, other seeds may then find it again.
  bool mayChangeSchedule = false;
  // Given the original of each process that stays, by its place in the job, and then each smaller trace that
  // fails, so that an interruption loses nothing.
  std::function<void(std::size_t process, Bytes trace, const protocol::Schedule& schedule)> keep;
};

struct Minimized {
  diagnosis::Report report;  // Of the result. If it is ok or has bad input, nothing was kept.
  std::string output;        // What the replay of the original printed.
  std::uint64_t replays = 0;
  // Of the smallest trace, before and after. Nothing if the failure did not follow its recorded decisions.
  std::optional<std::pair<std::size_t, std::size_t>> decisions;
};

// Throws Error.
Minimized minimize(const MinimizeOptions& options);

// Equal for two reports of the same failure: the verdict, the rule or cause, and the wait graph with its
// origins and kernel names. The numbers of threads, signals, queues, packets and events do not count.
// Where ranks disagree, the kind of disagreement and the ranks at fault count too.
std::string failureOf(const diagnosis::Report& report);

}  // namespace hsareplay::harness
