// Schedules as text files; docs/exploring.md gives the format.
#pragma once

#include <string>

#include "mock_hsa/schedule.h"

namespace hsareplay::replay {

std::string scheduleText(const mock::Schedule& schedule);

// Both throw Error, the first with the file and line.
mock::Schedule readSchedule(const std::string& path);
mock::Strategy parseStrategy(std::string_view name);

}  // namespace hsareplay::replay
