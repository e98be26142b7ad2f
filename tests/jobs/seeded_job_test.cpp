// Under a seed, the processes of a command share one turn and one clock.
#include <gmock/gmock.h>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using SeededJob = MockFixture;

TEST_F(SeededJob, AnAllocatorMayTakeLocks) {
  const Outcome outcome = runSeeded({}, {built("tests/jobs/allocator_with_locks")});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "done\n");
}

}  // namespace
}  // namespace hsareplay::test
