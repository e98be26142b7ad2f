// A fresh mock in this process, which is under the controlled scheduler.
#pragma once

#include "mock_hsa/scheduler/scheduler.h"
#include "replay/backend.h"

namespace hsareplay::test {

mock::Scheduler& scheduler();

// Each call gives the scheduler other odds.
void nextSchedule();

// It takes the place of the one before, and has the machine of the frozen trace.
replay::Backend freshMock();

}  // namespace hsareplay::test
