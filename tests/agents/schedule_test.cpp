// The agents under our own schedule search, with profiling stopped and resumed while work is in flight.
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

class AgentSchedules : public AgentFixture, public ::testing::WithParamInterface<std::string> {};

TEST_P(AgentSchedules, HaveNoHangCrashOrViolation) {
  record(scenario("pipeline"));
  const Strings options{"--agent", GetParam(), "--tool", client("libswitching_tool.so")};
  const char* wanted = std::getenv("HSAREPLAY_TEST_SCHEDULES");
  const std::string schedules = wanted != nullptr ? wanted : "200";
  const Outcome outcome =
      reported("explore", Strings{traces_, "--schedules", schedules, "-o", out_} + options);
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
  EXPECT_EQ(outcome.report["schedules"], std::stoi(schedules));

  // The switches do fall among the twelve kernels.
  profileReplay(options);
  EXPECT_THAT(rows(GetParam() == "trace" ? "kernel_trace.csv" : "occupancy.csv").size(),
              ::testing::AllOf(::testing::Gt(0), ::testing::Lt(12)));
}

INSTANTIATE_TEST_SUITE_P(, AgentSchedules,
                         ::testing::Values("trace", "counters", "trace,counters", "counters,trace"),
                         [](const auto& info) {
                           std::string name = info.param;
                           std::ranges::replace(name, ',', '_');
                           return name;
                         });

}  // namespace
}  // namespace hsareplay::test
