// Schedules as text files; docs/exploring.md gives the format.
#pragma once

#include <string>

#include "protocol/schedule.h"

namespace hsareplay::harness {

std::string scheduleText(const protocol::Schedule& schedule);

// Both throw Error, the first with the file and line.
protocol::Schedule readSchedule(const std::string& path);
protocol::Strategy parseStrategy(std::string_view name);

}  // namespace hsareplay::harness
