// The page of a job: its cause, a map of its ranks, and a section for each of the ranks that tell the most.
#pragma once

#include "diagnosis/job/job_diagnosis.h"

namespace hsareplay::diagnosis {

// The articles for htmlPage(). `report` is the diagnosis of `processes`, whose traces are read again. Throws
// Error.
std::string htmlOfJob(const Report& report, std::span<const JobProcess> processes);

}  // namespace hsareplay::diagnosis
