#pragma once

#include "replay/report.h"

namespace hsareplay::replay {

// Equal for two reports of the same failure: the verdict, the rule or cause, and the wait graph with its
// origins and kernel names. The numbers of threads, signals, queues, packets and events do not count.
std::string failureOf(const Report& report);

}  // namespace hsareplay::replay
