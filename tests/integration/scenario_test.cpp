// The ways of using HSA that capture or replay could get wrong, each on real ROCr.
#include "replay/play/stand_in_code.h"
#include "tests/integration/rocr_fixture.h"
#include "trace/format/pointees.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Replays : public RocrFixture,
                public ::testing::WithParamInterface<std::tuple<std::string, std::string>> {
  void SetUp() override { useVersion(std::get<0>(GetParam())); }
};

TEST_P(Replays, WithAnySeed) {
  record(scenario(std::get<1>(GetParam())));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["complete"], true);
  EXPECT_EQ(info["missed_packets"], 0);
  expectReplaysOk(5);
  EXPECT_EQ(replayOf(traces_)["dispatches"], info["dispatches"]);
}

INSTANTIATE_TEST_SUITE_P(
    , Replays,
    ::testing::Combine(kBothVersions,
                       ::testing::Values("producers", "late_header", "direct_index", "stored_index",
                                         "atomics", "ping_pong", "handler_chain", "racing_handlers",
                                         "wait_any", "value_pointer", "thread_churn", "long_wait",
                                         "locked_memory", "symbols", "failures", "throwing_callback", "fork",
                                         "racing_inits", "read_index_only")),
    [](const auto& info) { return std::get<1>(info.param) + "_rocr" + std::get<0>(info.param); });

class Scenarios : public OnBothVersions {
 protected:
  // Replays the recording with `change` made to the last event that it returns true for.
  template <class Change>
  std::pair<std::size_t, nlohmann::json> replayAltered(Change change) {
    std::vector<OwnedEvent> events = recordedEvents();
    std::size_t altered = events.size();
    while (!change(events.at(--altered))) {
    }
    writeFile(folder_ / "altered.hsatrace", textOf(encodeTrace(events, endingWith(fb::Reason::Exited))));
    return {altered, replayOf(folder_ / "altered.hsatrace")};
  }
};

TEST_P(Scenarios, FourProducersOnASmallQueueAreCapturedByteForByte) {
  record(scenario("producers", folder_ / "written"));
  std::string captured;
  Word nextIndex = 0;
  for (const OwnedEvent& event : recordedEvents()) {
    if (event.kind != Kind::Packet) continue;
    ASSERT_EQ(event.words[1], nextIndex++);
    captured += textOf(bytesOf(std::span(event.words).last(kPacketWords)));
  }
  EXPECT_EQ(nextIndex, 48'000);
  EXPECT_TRUE(captured == readFile(folder_ / "written"));
}

TEST_P(Scenarios, InCopyModeEveryPacketIsCapturedOrMarkedAsMissed) {
  ASSERT_EQ(
      run(onRocr(hsareplay({"record", "-o", traces_, "--packets", "copy", "--"}) + scenario("producers")))
          .status,
      0);
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["header"]["packet_mode"], "Copy");
  EXPECT_EQ(info["packets"].get<int>() + info["missed_packets"].get<int>(), 48'000);
  expectReplaysOk();
}

TEST_P(Scenarios, PacketsThatBypassEveryCallAreMarkedAsMissed) {
  record(scenario("direct_doorbell"));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["missed_packets"], 3);
  EXPECT_EQ(info["packets"], 1);
  expectReplaysOk();
}

TEST_P(Scenarios, AMillionPollsAreCountedButNotWrittenOut) {
  record(scenario("polls", "500000"));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_GT(info["calls"], 1'000'000);
  EXPECT_LT(info["events"], 20'000);
  expectReplaysOk();
}

TEST_P(Scenarios, ATraceThatAllocated190GibibytesReplays) {
  record(scenario("huge_allocation"), {"SIMKFD_VRAM_GIB=192"});
  expectReplaysOk();
}

TEST_P(Scenarios, RealRocrTakesAStandInCodeObjectForTheOriginal) {
  const auto lastCodeObject = [&] {
    fb::CodeObjectT code;
    for (const OwnedEvent& event : recordedEvents()) {
      if (const auto* loaded = factOf<fb::CodeObject>(event.view())) code = unpack(*loaded);
    }
    std::filesystem::remove_all(traces_);
    return code;
  };
  const auto described = [](const fb::CodeObjectT& code) {
    std::set<std::string> symbols;
    for (const auto& symbol : code.symbols) {
      fb::CodeObjectT one;
      fb::SymbolT& copy = *one.symbols.emplace_back(std::make_unique<fb::SymbolT>(*symbol));
      copy.handle = copy.address = 0;
      if (copy.kernel) std::fill_n(copy.descriptor.begin() + 16, 8, 0);  // The offset of its code.
      symbols.emplace(textOf(packDetail(one)));
    }
    return symbols;
  };
  record(scenario("symbols"));
  const fb::CodeObjectT original = lastCodeObject();
  writeFile(folder_ / "stand-in", textOf(replay::buildStandInCode(original)));
  record(scenario("other_code", folder_ / "stand-in"));
  EXPECT_GE(original.symbols.size(), 4);
  EXPECT_EQ(described(lastCodeObject()), described(original));
}

TEST_P(Scenarios, AnAlteredStatusIsReportedWithItsEventAndBothValues) {
  record({hipClient("hip_streams")});
  const auto [event, report] = replayAltered([](OwnedEvent& candidate) {
    if (candidate.kind != Kind::Return || candidate.function != FunctionId::hsa_executable_freeze)
      return false;
    candidate.words[0] = 0x1012;
    return true;
  });
  EXPECT_EQ(report["verdict"], "diverged");
  EXPECT_EQ(report["status"], 1);
  EXPECT_EQ(report["divergence"]["event"], event);
  EXPECT_EQ(report["divergence"]["recorded"], "HSA_STATUS_ERROR_FROZEN_EXECUTABLE");
  EXPECT_EQ(report["divergence"]["replayed"], "HSA_STATUS_SUCCESS");
  EXPECT_THAT(report["stdout"],
              HasSubstr("event " + std::to_string(event) + ", thread 0: hsa_executable_freeze("));
}

TEST_P(Scenarios, AnAlteredAttributeIsReported) {
  record({"rocminfo"});
  const auto [event, report] = replayAltered([](OwnedEvent& candidate) {
    if (candidate.function != FunctionId::hsa_agent_get_info ||
        !textOf(candidate.data).ends_with("simkfd gfx90a"))
      return false;
    candidate.data.back() = 'z';
    return true;
  });
  EXPECT_EQ(report["divergence"]["event"], event);
  EXPECT_EQ(report["divergence"]["field"], "AMD_PRODUCT_NAME");
  EXPECT_EQ(report["divergence"]["recorded"], "\"simkfd gfx90z\"");
  EXPECT_EQ(report["divergence"]["replayed"], "\"simkfd gfx90a\"");
}

TEST_P(Scenarios, AnAlteredReservationIsReported) {
  record(scenario("handler_chain"));
  const auto [event, report] = replayAltered([](OwnedEvent& candidate) {
    if (candidate.kind != Kind::Return || describe(candidate.function).role != Role::AddWriteIndex)
      return false;
    candidate.words[0] += 1000;
    return true;
  });
  EXPECT_EQ(report["divergence"]["event"], event);
  EXPECT_EQ(report["divergence"]["recorded"], "1099");
  EXPECT_EQ(report["divergence"]["replayed"], "99");
}

TEST_P(Scenarios, AToolThatWasAlreadyThereStaysAndItsCallsAreNotThePrograms) {
  const Strings tool{"HSA_TOOLS_LIB=" + client("libcounting_tool.so")};
  const Result plain = run(onRocr(scenario("thread_churn"), tool));
  const Result recorded = run(recording(scenario("thread_churn"), tool));
  EXPECT_THAT(plain.out, HasSubstr("the tool saw 30"));
  EXPECT_EQ(recorded.out, plain.out);
  int toolCalls = 0;
  for (const OwnedEvent& event : recordedEvents()) {
    if (event.function != FunctionId::hsa_signal_add_relaxed) continue;
    ASSERT_EQ(event.origin, Origin::Tool);
    ++toolCalls;
  }
  EXPECT_GE(toolCalls, 600);
  expectReplaysOk();
}

TEST_P(Scenarios, AForkedChildWritesNothingIntoItsParentsTrace) {
  record(scenario("fork"));
  EXPECT_EQ(std::ranges::count(recordedEvents(), FunctionId::hsa_system_get_info, &OwnedEvent::function), 0);
}

INSTANTIATE_TEST_SUITE_P(, Scenarios, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
