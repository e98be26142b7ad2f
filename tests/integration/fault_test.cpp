// Faults and scenario files.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Faults : public MockFixture {
 protected:
  Outcome with(const std::string& fault, const Strings& command) const {
    return runSeeded({"--fault", fault}, command);
  }

  static void expectHang(const Outcome& outcome, const std::string& cause, const std::string& words) {
    EXPECT_EQ(outcome.status, 124) << outcome;
    EXPECT_EQ(outcome.report["cause"], cause);
    EXPECT_THAT(outcome.report["message"].get<std::string>(), HasSubstr(words));
  }
};

TEST_F(Faults, FailChosenCallsOrExhaustAResource) {
  for (const auto& [fault, pattern] : std::map<std::string, std::string>{
           {"fail:hsa_signal_create,nth=3", "yynyyy yyyyyy"},
           {"fail:function=hsa_amd_memory_pool_allocate,nth=2,count=3,status=invalid_argument",
            "yyyyyy yeeeyy"},
           {"fail:hsa_signal_create,nth=5,count=all", "yyyynn yyyyyy"},
           {"out-of-signals:2", "yynnnn yyyyyy"},
           {"out-of-memory:after=4M", "yyyyyy yyyynn"},
           {"out-of-events:1", "yyyyyy yyyyyy"}}) {
    const Outcome outcome = runFreely({"--fault", fault}, scenario("acquire"));
    EXPECT_THAT(outcome.out, StartsWith(pattern)) << fault;
    EXPECT_EQ(outcome.err, "");
  }
}

TEST_F(Faults, AQueueErrorOrAMemoryFaultReachesTheProgramOrEndsIt) {
  EXPECT_EQ(
      with("queue-error:store_one,nth=2,status=ILLEGAL_INSTRUCTION", scenario("two_kernels", "handlers")).out,
      "queue error 0x2a on its own queue\n");
  EXPECT_THAT(with("memory-fault:rev*,address=0xdead000", scenario("two_kernels", "handlers")).out,
              HasSubstr("fault at 0xdead000 on the GPU\n"));
  for (const auto& [fault, words] : {std::pair{"queue-error", "inactivated due to async error"},
                                     {"memory-fault", "Memory access fault by GPU node-1"}}) {
    const Outcome outcome = runFreely({"--fault", fault}, scenario("two_kernels"));
    EXPECT_EQ(outcome.status, 128 + SIGABRT);
    EXPECT_EQ(outcome.report["verdict"], "crash");
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

TEST_F(Faults, WithoutInterruptEventsAFaultGoesUndelivered) {
  const Outcome outcome =
      runSeeded({"--fault", "out-of-events", "--fault", "memory-fault"}, scenario("via_handler"));
  expectHang(outcome, "device", "it had a memory fault");
  EXPECT_THAT(outcome.err, HasSubstr("a GPU fault has not been delivered"));
}

TEST_F(Faults, AQueueStallsForAWhileOrForEver) {
  EXPECT_THAT(with("stall-queue:0,packet=1,for=1h", scenario("two_kernels")).out,
              StartsWith("store_one took 3600000 ms"));
  expectHang(with("stall-queue:queue=1", scenario("two_kernels")), "device",
             "queue#1[0] (kernel \"reverse\")");
}

TEST_F(Faults, HandlersRunLateOrAreNeverWoken) {
  EXPECT_THAT(with("delay-handlers:250ms", scenario("via_handler")).out,
              StartsWith("the handler took 250 ms"));
  expectHang(with("drop-wakeup:of=handlers", scenario("via_handler")), "unsatisfiable",
             "the handler thread sleeps");
  expectHang(
      runSeeded({"--fault", "drop-wakeup:of=wait", "--fault", "delay-handlers:1ms"}, scenario("via_handler")),
      "unsatisfiable", "the wake-up was lost");
}

TEST_F(Faults, WorkInAReplayToo) {
  record(scenario("two_kernels"));
  EXPECT_EQ(
      reported("replay", {traces_, "--fault", "fail:hsa_queue_create"}).report["divergence"]["replayed"],
      "HSA_STATUS_ERROR_OUT_OF_RESOURCES");
  EXPECT_EQ(reported("replay", {traces_, "--fault", "memory-fault"}).report["verdict"], "crash");
  const Outcome outcome =
      reported("replay", Strings{traces_} + withScenario("[[kernel]]\nname='reverse'\nbehaviour='never'"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(
      outcome.out,
      HasSubstr("(kernel \"reverse\") waits for the device: the scenario says that it never finishes"));
}

TEST_F(Faults, AFaultOrARuleThatNeverComesIntoPlayIsPointedOut) {
  const Outcome outcome =
      runFreely(withScenario("\n[[kernel]]\nname='stor_one'") + Strings{"--fault", "queue-error:nth=9"},
                scenario("two_kernels"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              HasSubstr("the fault queue-error:nth=9 never struck: of 4 dispatches, fewer than 9 matched"));
  EXPECT_THAT(outcome.err, HasSubstr("scenario.toml:2: no dispatch matched the rule for \"stor_one\""));
}

using KernelRules = Faults;

TEST_F(KernelRules, GiveKernelsTheirDurationsAndTheFirstMatchDecides) {
  const Strings options = withScenario(R"(
    [[kernel]]
    name = "store_*"
    launch = 2
    duration = "2 min"
    [[kernel]]
    name = "*"
    duration = "1.5s"
  )");
  EXPECT_THAT(runSeeded(options, scenario("two_kernels")).out, StartsWith("store_one took 123000 ms"));
}

TEST_F(KernelRules, AKernelThatWaitsForAnotherEndsOnlyIfThatCanRun) {
  const Strings options = withScenario(R"(
    [[kernel]]
    name = "store_one"
    behaviour = "wait"
    waits_for = "reverse"
    [[kernel]]
    name = "reverse"
    duration = "7s"
  )");
  EXPECT_THAT(runSeeded(options, scenario("two_kernels")).out, StartsWith("store_one took 7000 ms"));
  expectHang(runSeeded(options, scenario("two_kernels", "one_queue")), "cycle",
             "queue#0[0] (kernel \"store_one\") waits for queue#0[3] (kernel \"reverse\")");
}

TEST_F(KernelRules, AKernelThatNeverFinishesIsAHangUnderEitherScheduler) {
  const Strings options = withScenario("[[kernel]]\nname = 'reverse'\nbehaviour = 'never'\n");
  for (const Outcome& outcome :
       {runSeeded(options, scenario("two_kernels")), runFreely(options, scenario("two_kernels"))}) {
    expectHang(outcome, "device", "(kernel \"reverse\")");
    EXPECT_THAT(outcome.out, StartsWith("store_one took"));
  }
}

TEST_F(KernelRules, AKernelCanFault) {
  const Strings options =
      withScenario("[[kernel]]\nname = 'store_one'\nbehaviour = 'fault'\naddress = 0x5000\n");
  EXPECT_EQ(runSeeded(options, scenario("two_kernels", "handlers")).out, "fault at 0x5000 on the GPU\n");
}

TEST_F(KernelRules, HipsKernelsGoByTheirNamesInTheSource) {
  const Strings options = withScenario("[[kernel]]\nname = 'spin'\nbehaviour = 'never'\n");
  const Strings command{hipClient("hip_threads"), "hang"};
  expectHang(runSeeded(options, command), "device", "(kernel \"spin()\")");
  expectHang(runFreely(options + Strings{"--hang-timeout", "1s"}, command), "device", "(kernel \"spin()\")");
}

}  // namespace
}  // namespace hsareplay::test
