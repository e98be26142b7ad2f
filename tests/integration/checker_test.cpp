// The protocol checker.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

struct Misuse {
  std::string scenario;
  std::string argument;
  std::string rule;
  std::string message;
  Strings calls;  // That are involved, in order.
};

Strings callsIn(const nlohmann::json& report) {
  Strings calls;
  for (const nlohmann::json& event : report["events"]) calls.push_back(event["function"]);
  return calls;
}

class Misuses : public MockFixture, public ::testing::WithParamInterface<Misuse> {};

TEST_P(Misuses, AreViolationsWithTheCallsInvolvedUnderEitherScheduler) {
  const Misuse& misuse = GetParam();
  const Strings command = scenario(misuse.scenario, misuse.argument);
  for (const Outcome& outcome : {runFreely({}, command), runSeeded({}, command)}) {
    ASSERT_EQ(outcome.status, 1) << outcome;
    EXPECT_EQ(outcome.report["verdict"], "violation");
    EXPECT_EQ(outcome.report["rule"], misuse.rule);
    EXPECT_THAT(outcome.err, HasSubstr(misuse.message));
    EXPECT_THAT(outcome.err, HasSubstr(" in hsa_scenario"));
    EXPECT_EQ(callsIn(outcome.report), misuse.calls);
  }
}

const std::string kCreate = "hsa_signal_create";
const std::string kDestroy = "hsa_signal_destroy";
const std::string kRing = "hsa_signal_store_screlease";
const std::string kReserve = "hsa_queue_add_write_index_relaxed";
const std::string kAllocate = "hsa_amd_memory_pool_allocate";
const std::string kFree = "hsa_amd_memory_pool_free";
const std::string kCopy = "hsa_amd_memory_async_copy";

Misuse stale(const std::string& what, const std::string& message, const Strings& calls) {
  return {"use_after_destroy", what, "use-after-destroy", message, calls};
}
Misuse inUse(const std::string& as, const std::string& message, const std::string& submission) {
  return {"destroy_in_use", as, "signal-in-use", message, {kCreate, submission, kDestroy}};
}
Misuse malformed(const std::string& flaw, const std::string& message) {
  return {"malformed", flaw, "malformed-packet", message, {kRing}};
}

INSTANTIATE_TEST_SUITE_P(
    , Misuses,
    ::testing::Values(
        stale("signal_load", "signal#0 is passed to hsa_signal_load_relaxed",
              {kCreate, kDestroy, "hsa_signal_load_relaxed"}),
        stale("signal_twice", "after it was destroyed", {kCreate, kDestroy, kDestroy}),
        stale("signal_in_packet", "is the completion signal of queue#0[0]", {kCreate, kDestroy, kRing}),
        stale("queue_index", "the queue 0x", {"hsa_queue_create", "hsa_queue_destroy", kReserve}),
        stale("queue_doorbell", "queue#0.doorbell",
              {"hsa_queue_create", "hsa_queue_destroy", "hsa_signal_store_relaxed"}),
        stale("memory_twice", "1048576 bytes", {kAllocate, kFree, kFree}),
        stale("memory_copy", "after it was freed", {kAllocate, kFree, kCopy}),
        stale("code_freeze", "the executable",
              {"hsa_executable_create_alt", "hsa_executable_destroy", "hsa_executable_freeze"}),
        stale("code_symbol", "the symbol", {"hsa_executable_destroy", "hsa_executable_symbol_get_info"}),
        inUse("completion", "queue#0[1] (kernel \"store_one\") names it as its completion signal", kRing),
        inUse("dependency", "queue#0[0] (barrier_and) names it as a dependency", kRing),
        inUse("copy", "copy#0 names it as a dependency", kCopy), malformed("type", "its type is 7"),
        malformed("dimensions", "0 dimensions"), malformed("group", "work-group size in x is 0"),
        malformed("large_group", "2048 items"), malformed("grid", "grid size in x is 0"),
        malformed("kernel", "no kernel that is loaded"), malformed("signal", "0x1234, is no signal"),
        Misuse{"overrun",
               "lap",
               "ring-overrun",
               "queue#0[64] is written while the read index is 0",
               {kReserve, kRing}},
        Misuse{"overrun", "patch", "ring-overrun", "the slot of queue#0[1]", {kRing}},
        Misuse{"doorbell_ahead",
               "",
               "doorbell-ahead",
               "rung with 1, but its write index is 1",
               {kReserve, kRing}}),
    [](const auto& info) { return info.param.scenario + '_' + info.param.argument; });

using Checker = MockFixture;

TEST_F(Checker, CanBeTurnedOffAndTheRunThenGoesAsOnRocr) {
  EXPECT_EQ(runFreely({"--no-checks"}, scenario("use_after_destroy", "memory_twice")).status, 0);
  EXPECT_EQ(runFreely({"--no-checks"}, scenario("doorbell_ahead")).status, 0);
  const Outcome outcome = runFreely({"--no-checks"}, scenario("malformed", "type"));
  EXPECT_EQ(outcome.report["verdict"], "crash");
  EXPECT_THAT(outcome.err, HasSubstr("HSA_STATUS_ERROR_INVALID_PACKET_FORMAT"));
}

TEST_F(Checker, AViolationInAProcessThatTheCommandIgnoresStillCounts) {
  const Outcome outcome =
      runFreely({}, Strings{"sh", "-c", "\"$@\"; echo after $?", "sh"} + scenario("doorbell_ahead"));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "after 1\n");
}

TEST_F(Checker, AReplayNamesTheTracesOwnEvents) {
  for (const auto& [name, argument, rule] :
       {std::tuple{"use_after_destroy", "code_freeze", "use-after-destroy"},
        {"destroy_in_use", "dependency", "signal-in-use"},
        {"doorbell_ahead", "", "doorbell-ahead"}}) {
    std::filesystem::remove_all(traces_);
    ASSERT_EQ(
        runFreely({"--no-checks"}, hsareplay({"record", "-o", traces_, "--"}) + scenario(name, argument))
            .status,
        0);
    const Outcome outcome = reported("replay", {traces_});
    ASSERT_EQ(outcome.report["rule"], rule) << outcome;
    EXPECT_EQ(outcome.status, 1);
    const std::vector<OwnedEvent> events = recordedEvents();
    for (const nlohmann::json& involved : outcome.report["events"]) {
      const OwnedEvent& event = events.at(involved["event"]);
      if (event.kind != Kind::Packet) {
        EXPECT_EQ(describe(event.function).name, involved["function"].get<std::string>());
      }
    }
    EXPECT_EQ(reported("replay", {traces_, "--no-checks"}).report["verdict"], "ok");
  }
}

}  // namespace
}  // namespace hsareplay::test
