// Linked into a test, this puts its process under the scheduler's control from the start.
#include "mock_hsa/scheduler/controlled_scheduler.h"

namespace {

// The priority makes this run before the scheduler's own constructor.
[[gnu::constructor(101)]] void askForControl() {
  using hsareplay::mock::ControlledScheduler;
  if (ControlledScheduler::instance() == nullptr) ControlledScheduler::takeControl(4);
}

}  // namespace
