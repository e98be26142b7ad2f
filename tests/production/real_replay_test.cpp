// replay --backend rocr, on real ROCr over the simulated driver.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

#include "tests/integration/rocr_fixture.h"
#include "trace/format/contents.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class RealReplays : public OnBothVersions {
 protected:
  Result replayed(const Strings& options = {}, const Strings& variables = {}) const {
    return run(onRocr(hsareplay(Strings{"replay", traces_, "--backend", "rocr"} + options), variables));
  }

  std::vector<Strings> clients() const {
    std::vector<Strings> all{{"rocminfo"},
                             {client("hsa_dispatch"), client("kernel.hsaco")},
                             {hipClient("hip_streams")},
                             {hipClient("hip_features")},
                             {hipClient("hip_threads"), "200"}};
    if (std::filesystem::exists(client("omp_target"))) all.push_back({client("omp_target"), "25"});
    if (version_ == "52") all.push_back({client("rocrand_client")});
    return all;
  }

  // Queues run in any order.
  std::multiset<std::string> takeWitness() const {
    std::multiset<std::string> lines;
    std::ifstream file(witness_);
    for (std::string line; std::getline(file, line);) lines.insert(line);
    std::filesystem::remove(witness_);
    return lines;
  }

  const std::string witness_ = folder_ / "witness";
};

TEST_P(RealReplays, EveryClientReplaysOnBothVersionsOrIsRefusedByName) {
  const std::vector<Strings> commands = clients();
  useVersion("63");
  if (IsSkipped()) return;
  for (const Strings& command : commands) {
    SCOPED_TRACE(command[0]);
    std::filesystem::remove_all(traces_);
    version_ = GetParam();
    record(command);
    for (const char* version : {"52", "63"}) {
      version_ = version;
      const Result result = replayed({"--report", folder_ / "report"});
      if (GetParam() == "63" && version_ == "52" && result.status == 2) {
        EXPECT_THAT(result.err, HasSubstr("its ROCr lacks hsa_amd_"));
        continue;
      }
      ASSERT_EQ(result.status, 0) << result;
      const auto report = nlohmann::json::parse(readFile(folder_ / "report"));
      EXPECT_EQ(report["backend"], "rocr");
      EXPECT_EQ(report["dispatches"], infoOf(traces_)["dispatches"]);
    }
  }
}

TEST_P(RealReplays, TheDeviceSeesTheRecordedCodeArgumentsAndData) {
  for (const Strings& command : clients()) {
    SCOPED_TRACE(command[0]);
    std::filesystem::remove_all(traces_);
    recordWith({"--with", "code,kernargs,data"}, command, {"SIMKFD_WITNESS=" + witness_});
    const std::multiset<std::string> original = takeWitness();
    EXPECT_EQ(original.size(), infoOf(traces_)["dispatches"]);
    const Result result = replayed({"--kernels", "recorded"}, {"SIMKFD_WITNESS=" + witness_});
    ASSERT_EQ(result.status, 0) << result;
    const std::multiset<std::string> again = takeWitness();
    Strings differing;
    std::ranges::set_difference(again, original, std::back_inserter(differing));
    EXPECT_EQ(again.size(), original.size());
    // Its kernel that prints is given the runtime's hostcall buffer, which is not data of the program's.
    EXPECT_THAT(differing, ::testing::SizeIs(command[0] == client("hip_features_52") ? 1 : 0));
    EXPECT_EQ(run(hsareplay({"replay", traces_, "--kernels", "recorded"})).status, 0);
  }
}

TEST_P(RealReplays, StandInsAreOtherCode) {
  recordWith({"--with", "code,kernargs,data"}, {hipClient("hip_streams")}, {"SIMKFD_WITNESS=" + witness_});
  const auto kindsOfCode = [&] {
    std::set<std::string> kinds;
    for (const std::string& line : takeWitness()) kinds.insert(line.substr(0, line.find(" grid")));
    return kinds.size();
  };
  EXPECT_GT(kindsOfCode(), 2);
  ASSERT_EQ(replayed({}, {"SIMKFD_WITNESS=" + witness_}).status, 0);
  EXPECT_EQ(kindsOfCode(), 1);
}

TEST_P(RealReplays, AResultThatDiffersIsADivergence) {
  recordWith({"--with", "code,kernargs,data"}, {hipClient("hip_streams")});
  EXPECT_THAT(replayed({"--kernels", "recorded"}).out,
              HasSubstr("copies to the host that brought the recorded bytes"));
  // The first data that goes to the device lands elsewhere.
  std::vector<OwnedEvent> events = recordedEvents();
  for (OwnedEvent& event : events) {
    const auto* content = factOf<fb::Content>(event.view());
    if (content == nullptr || content->kind() != fb::Contents::Data || content->result()) continue;
    fb::ContentT moved = unpack(*content);
    moved.address = 0;
    event.data = packDetail(moved);
  }
  const std::string path = findOneTrace(traces_);
  const fb::HeaderT header = TraceReader(TraceSource::open(path)).header();
  std::ofstream file(path);
  TraceWriter writer([&](std::uint64_t, hsareplay::Bytes bytes) { file << textOf(bytes) << std::flush; },
                     header);
  for (const OwnedEvent& event : events) writer.append(event.view());
  writer.finish(endingWith(fb::Reason::Exited));
  const Result result = replayed({"--kernels", "recorded"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("copied to the host differs"));
}

TEST_P(RealReplays, AgentsAndToolsWork) {
  record({hipClient("hip_streams")});
  const Result result =
      replayed({"--agent", "trace", "--tool", client("libplain_tool.so"), "-o", folder_ / "out"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(std::ranges::count(readFile(folder_ / "out/kernel_trace.csv"), '\n') - 1,
            infoOf(traces_)["dispatches"]);
  const Result missing = replayed({"--tool", "libnowhere.so"});
  EXPECT_EQ(missing.status, 2);
  EXPECT_THAT(missing.err, HasSubstr("libnowhere.so"));
}

TEST_P(RealReplays, TheWatchdogDiagnosesAHang) {
  ASSERT_EQ(run(recordingWith({"--hang-timeout", "1s"}, scenario("barrier_cycle"))).status, 124);
  const Result result = replayed({"--hang-timeout", "1s"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, ::testing::StartsWith("hang"));
  EXPECT_THAT(result.out, HasSubstr("(barrier_and) waits for signal#"));
}

TEST_P(RealReplays, AnUnsuitableMachineOrTraceIsRefusedWithTheReason) {
  const auto refusal = [](const Result& result) {
    EXPECT_EQ(result.status, 2) << result;
    return result.err;
  };
  record({hipClient("hip_streams")});
  EXPECT_THAT(refusal(replayed({"--kernels", "recorded"})), HasSubstr("lacks code or arguments"));
  EXPECT_THAT(refusal(replayed({"--seed", "1"})), HasSubstr("--seed is for the mock"));
  EXPECT_THAT(refusal(replayed({}, {"ROCR_VISIBLE_DEVICES=5"})),
              HasSubstr("uses 1 GPU(s), and ROCr finds 0"));
}

INSTANTIATE_TEST_SUITE_P(, RealReplays, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
