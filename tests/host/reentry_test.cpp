// The controlled scheduler, and code that it must not run inside of: signal handlers and allocators.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using WakeUps = MockFixture;

TEST_F(WakeUps, FromASignalHandlerOrAnUnknownThreadReachTheWaiter) {
  for (const char* how : {"semaphore", "futex", "slow_handler", "timer_thread"}) {
    const Outcome outcome = runSeeded({}, {built("tests/host/handler_wakes"), how});
    EXPECT_EQ(outcome.out, "PASS\n") << how << outcome;
    EXPECT_EQ(outcome.report["controlled"], false) << how;
  }
}

TEST_F(WakeUps, OfAnotherObjectLeaveTheHangAHang) {
  const Outcome outcome = runSeeded({}, {built("tests/host/handler_wakes"), "wrong_semaphore"});
  EXPECT_EQ(outcome.report["verdict"], "hang") << outcome;
  EXPECT_EQ(outcome.report["controlled"], true);
}

using SpinSampling = MockFixture;

TEST_F(SpinSampling, NeverSwitchesThreadsInsideAReplacementForMalloc) {
  for (const std::string program : {"loop_with_shared_allocator", "loop_with_own_allocator"}) {
    const Outcome outcome = runSeeded({}, {built("tests/host/" + program)});
    EXPECT_EQ(outcome.out, "PASS\n") << program << outcome;
    EXPECT_EQ(outcome.report["controlled"], true) << program << outcome;
  }
}

using Allocators = MockFixture;

TEST_F(Allocators, ThatLockThroughPthreadsWorkUnderASeed) {
  for (const std::string library : {"libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
    const Strings preloading{"env", "LD_PRELOAD=" + library};
    if (!run(preloading + Strings{"true"}).err.empty()) return skipOrFail(library + " is not installed");
    for (const char* seed : {"0", "1", "2", "3"}) {
      const Result result =
          run(preloading + hsareplay({"run", "--seed", seed, "--", built("tests/host/many_allocations")}));
      EXPECT_EQ(result.out, "PASS\n") << library << result;
    }
  }
}

}  // namespace
}  // namespace hsareplay::test
