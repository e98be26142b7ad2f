// A fresh mock in this process, which is under the controlled scheduler.
#pragma once

#include "mock_hsa/scheduler/scheduler.h"
#include "replay/backend.h"

namespace hsareplay::test {

mock::Scheduler& scheduler();

// Gives the scheduler the next seed.
void nextSchedule();

// Replaces the previous mock with a new one, which has the machine of the frozen trace.
replay::Backend freshMock();

}  // namespace hsareplay::test
