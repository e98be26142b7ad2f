// Unmodified HIP, OpenMP and HSA programs, recorded on real ROCr and replayed on the mock.
#include <regex>
#include <thread>

#include "rocm/aql.h"
#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

class Clients : public OnBothVersions {
 protected:
  // Records the command, and checks that against a run without the recorder and against the device's own log.
  nlohmann::json recordFaithfully(const Strings& command) {
    const Result plain = run(onRocr(command));
    const Result recorded = run(recording(command, {"SIMKFD_TRACE=1"}));
    EXPECT_EQ(plain.status, 0) << plain;
    EXPECT_EQ(recorded.status, 0) << recorded;
    const std::regex timings("[0-9.]+ (ms apart, callback \\w+|per second)");
    EXPECT_EQ(std::regex_replace(recorded.out, timings, ""), std::regex_replace(plain.out, timings, ""));
    EXPECT_EQ(programsOwn(recorded.err), plain.err);
    // The device also runs ROCr's own queue, which no program asked for.
    EXPECT_THAT(headersSeenByDevice(recorded.err), ::testing::IsSupersetOf(headersRecorded()));

    nlohmann::json info = infoOf(traces_);
    EXPECT_EQ(info["complete"], true);

    expectReplaysOk();
    EXPECT_EQ(replayOf(traces_)["dispatches"], info["dispatches"]);
    return info;
  }

 private:
  // Each queue's packet headers, in order.
  using Headers = std::vector<std::vector<Word>>;

  static std::string programsOwn(const std::string& messages) {
    std::string own;
    std::istringstream lines(messages);
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("simkfd: ") && !line.starts_with("hsareplay: recorded ")) own += line + '\n';
    }
    return own;
  }

  static Headers headersSeenByDevice(const std::string& log) {
    Headers queues;
    std::map<std::string, std::size_t> byRing;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("simkfd: AQL ring ")) continue;
      const std::string ring = line.substr(0, line.find('#'));
      if (line.find("#0 ") != std::string::npos) {
        byRing[ring] = queues.size();
        queues.emplace_back();
      }
      queues.at(byRing.at(ring)).push_back(std::stoul(line.substr(line.find("header ") + 7), nullptr, 16));
    }
    return queues;
  }

  Headers headersRecorded() const {
    Headers queues;
    std::map<Word, std::size_t> byHandle;
    for (const OwnedEvent& event : recordedEvents()) {
      if (event.kind != Kind::Packet) continue;
      if (event.words[1] == 0) {
        byHandle[event.words[0]] = queues.size();
        queues.emplace_back();
      }
      queues.at(byHandle.at(event.words[0])).push_back(packetOf(event.view()).header());
    }
    return queues;
  }
};

TEST_P(Clients, Hip) {
  const std::map<std::string, int> kernels = kernelCounts(recordFaithfully({hipClient("hip_streams")}));
  EXPECT_THAT(kernels, Contains(Pair("empty()", 101)));
  EXPECT_THAT(kernels, Contains(Pair("scale(int*, int)", 2)));
}

TEST_P(Clients, OpenMp) {
  if (!std::filesystem::exists(client("omp_target")))
    return skipOrFail("LLVM 19's OpenMP libraries are missing; ci/setup unpacks them");
  EXPECT_THAT(kernelCounts(recordFaithfully({client("omp_target"), "25"})),
              ElementsAre(Pair(HasSubstr("__omp_offloading_"), 25)));
}

TEST_P(Clients, Rocminfo) { EXPECT_EQ(recordFaithfully({"rocminfo"})["dispatches"], 0); }

TEST_P(Clients, RawHsa) {
  EXPECT_THAT(kernelCounts(recordFaithfully({client("hsa_dispatch"), client("kernel.hsaco")})),
              ElementsAre(Pair("store_one", 1000)));
}

TEST_P(Clients, HipWithEightThreadsEventsAndAGraphWrapsEveryRing) {
  record({hipClient("hip_threads"), "17000"});
  const nlohmann::json info = infoOf(traces_);
  EXPECT_THAT(kernelCounts(info), Contains(Pair("tick()", 8 * 17000)));
  EXPECT_THAT(kernelCounts(info), Contains(Pair("inGraph(int*)", 100)));
  EXPECT_GE(info["threads"], 9);

  std::map<Word, std::pair<Word, Word>> sizeAndLastIndex;
  const TraceSource source = TraceSource::open(findOneTrace(traces_));
  for (TraceReader reader(source); const Event* event = reader.next();) {
    if (const auto* queue = factOf<fb::QueueInfo>(*event))
      sizeAndLastIndex[queue->queue()].first = queue->size();
    if (event->kind == Kind::Packet) sizeAndLastIndex[event->words[0]].second = event->words[1];
  }
  EXPECT_GE(sizeAndLastIndex.size(), 4);
  for (const auto& [queue, extent] : sizeAndLastIndex) EXPECT_GT(extent.second, extent.first);
  expectReplaysOk(2);
}

TEST_P(Clients, HipWithEveryKindOfMemoryStreamAndLaunch) {
  const std::map<std::string, int> kernels = kernelCounts(recordFaithfully({hipClient("hip_features")}));
  EXPECT_THAT(kernels, Contains(Pair("speak(int)", 1)));
  for (const char* setting :
       {"HSA_ENABLE_SDMA=0", "HSA_ENABLE_INTERRUPT=0", "SIMKFD_LARGE_BAR=0", "GPU_STREAMOPS_CP_WAIT=1"}) {
    SCOPED_TRACE(setting);
    std::filesystem::remove_all(traces_);
    record({hipClient("hip_features")}, {setting});
    expectReplaysOk();
  }
}

TEST_P(Clients, OneSeedGivesOneDigestUnderLoadAndEverySeedGivesOk) {
  record({hipClient("hip_threads"), "60"});
  std::set<std::string> sameSeed;
  {
    const auto burn = [](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    };
    std::vector<std::jthread> load;
    while (load.size() < std::min(std::thread::hardware_concurrency(), 4U)) load.emplace_back(burn);
    for (int i = 0; i < 100; ++i) sameSeed.insert(replayOf(traces_, 7)["digest"].get<std::string>());
  }
  EXPECT_EQ(sameSeed.size(), 1);

  std::set<std::string> otherSeeds;
  for (int seed = 100; seed < 200; ++seed) {
    const nlohmann::json report = replayOf(traces_, seed);
    ASSERT_EQ(report["verdict"], "ok") << report["stdout"].get<std::string>();
    otherSeeds.insert(report["digest"].get<std::string>());
  }
  EXPECT_GT(otherSeeds.size(), 1);
}

TEST_P(Clients, ReplayLoadsNoRocrAndNoDriverLibrary) {
  record({hipClient("hip_streams")});
  const Result result = run(Strings{"env", "LD_DEBUG=files"} + hsareplay({"replay", traces_}));
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("calling init: " + built("lib/hsareplay/libhsa-runtime64.so.1")));
  for (const char* library : {"gnu/libhsa-runtime64", "hsakmt", "libdrm", "simkfd.so"})
    EXPECT_THAT(result.err, Not(HasSubstr(library)));
}

TEST_P(Clients, FindTheSimulatedDriversNodesWhereRocprofilerSdkLooks) {
  const Result result = run(onRocr(scenario("topology")));
  EXPECT_EQ(result.status, 0) << result;
}

INSTANTIATE_TEST_SUITE_P(, Clients, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
