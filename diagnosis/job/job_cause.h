// The best explanation of a job's state.
//
// Facts come first: a call at which ranks disagree and still wait, and then a rank that died. Next is a
// process that waits for no other, the more definite its own cause the better. A process that merely differs
// from the rest is blamed last.
#pragma once

#include "diagnosis/job/process_waits.h"

namespace hsareplay::diagnosis {

struct JobCause {
  JobFinding::Kind kind = JobFinding::Kind::None;
  std::string text{};  // A clause that names ranks. Empty if nothing is found.
  std::vector<Brief::Line> lines{};
  std::vector<std::string> advice{};
  bool isInferred = false;
  bool isHang = false;
  std::string tail{};   // It follows "(inferred)": ", on rank 2 of 4".
  Processes atFault{};  // Empty if that cannot be told.
  std::vector<std::uint32_t> unseenAtFault{};
  Processes described{};  // The clause and the lines say all that is to be said of these.
  std::size_t shown = 0;
  std::optional<Communicators::Disagreement> disagreement{};
  const ProcessWait* absence = nullptr;
};

JobCause findJobCause(const Job& job, const Communicators& communicators, std::span<const ProcessWait> waits);

// Without its verdict.
JobCause causeOf(const Communicators::Disagreement& disagreement, const Communicators& communicators);

}  // namespace hsareplay::diagnosis
