#pragma once

#include "diagnosis/report.h"

namespace hsareplay::harness {

// Equal for two reports of the same failure: the verdict, the rule or cause, and the wait graph with its
// origins and kernel names. The numbers of threads, signals, queues, packets and events do not count.
std::string failureOf(const diagnosis::Report& report);

}  // namespace hsareplay::harness
