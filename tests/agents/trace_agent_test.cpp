// The HSA trace agent, on real ROCr and on the mock, against what the recorder saw of the same program.
#include <regex>

#include "rocm/aql.h"
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Each queue's kernels in order, as "NAME GRID", and the copies' sizes.
struct Work {
  std::multiset<Strings> queues;
  std::multiset<Word> copies;

  void setQueues(const std::map<Word, Strings>& byQueue) {
    for (const auto& [queue, kernels] : byQueue) queues.insert(kernels);
  }
};

class Traced : public AgentFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }

  Strings alone(const Strings& more = {}) const {
    return Strings{"HSA_TOOLS_LIB=" + library("trace"), "HSAREPLAY_OUTPUT=" + out_} + more;
  }
  // An agent that runs alone always has a subfolder.
  void enterOnlySubfolder() {
    const std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(out_), {});
    ASSERT_EQ(entries.size(), 1);
    out_ = entries[0];
  }

  Work workRecorded() const {
    Work work;
    std::map<Word, Strings> byQueue;
    std::map<Word, Word> numbers;
    std::map<Word, std::string> names;
    Word queues = 0;
    const TraceSource source = TraceSource::open(findOneTrace(traces_));
    for (TraceReader reader(source); const Event* event = reader.next();) {
      if (event->origin != Origin::Program) continue;
      if (const auto* queue = factOf<fb::QueueInfo>(*event)) numbers[queue->queue()] = ++queues;
      if (const auto* code = factOf<fb::CodeObject>(*event)) {
        for (const fb::Symbol* symbol : *code->symbols()) names[symbol->address()] = symbol->name()->str();
      }
      if (event->kind == Kind::Enter && event->function != FunctionId::hsa_amd_svm_prefetch_async &&
          describe(event->function).role == Role::Copy)
        work.copies.insert(event->function == FunctionId::hsa_amd_memory_async_copy_rect ? 0
                                                                                         : event->words[4]);
      if (event->kind != Kind::Packet || !packetOf(*event).isDispatch()) continue;
      const AqlPacket packet = packetOf(*event);
      const std::string& name = names.at(packet.words[AqlPacket::kKernelObject]);
      byQueue[numbers.at(event->words[0])].push_back(name.substr(0, name.rfind(".kd")) + ' ' +
                                                     std::to_string(DispatchSizes::of(packet).grid[0]));
    }
    work.setQueues(byQueue);
    return work;
  }

  void expectFilesHold(const Work& recorded) const {
    std::map<Word, Strings> byQueue;
    for (const Row& row : rows("kernel_trace.csv")) {
      byQueue[std::stoul(row.at("Queue_Id"))].push_back(row.at("Kernel_Name") + ' ' + row.at("Grid_Size_X"));
      EXPECT_GT(std::stoul(row.at("Start_Timestamp")), 0);
      EXPECT_GE(std::stoul(row.at("End_Timestamp")), std::stoul(row.at("Start_Timestamp")));
    }
    Work traced;
    traced.setQueues(byQueue);
    EXPECT_EQ(traced.queues, recorded.queues);

    std::map<std::string, std::string> functions;
    for (const Row& row : rows("hsa_api_trace.csv")) {
      if (row.at("Function").starts_with("hsa_amd_memory_async_copy"))
        functions[row.at("Correlation_Id")] = row.at("Function");
    }
    // Only the timeline has their sizes.
    const std::regex copy(R"re("bytes":(\d+),"correlation":(\d+))re");
    std::istringstream timeline(readFile(out_ + "/timeline.json"));
    std::smatch match;
    for (std::string line; std::getline(timeline, line);) {
      if (line.find("\"bytes\"") != std::string::npos && std::regex_search(line, match, copy))
        traced.copies.insert(functions.at(match[2]).ends_with("_rect") ? 0 : std::stoul(match[1]));
    }
    EXPECT_EQ(traced.copies, recorded.copies);
    EXPECT_EQ(rows("memory_copy_trace.csv").size(), recorded.copies.size());
  }

  std::map<std::string, std::string> filesOfReplay(const std::string& folder) {
    out_ = folder_ / folder;
    profileReplay({"--agent", "trace", "--no-demangle", "--seed", "5"});
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(out_))
      files[entry.path().filename()] = readFile(entry.path());
    return files;
  }

  // The recorder and the agent watch the same run, since HIP's threads share queues as they happen to come.
  void expectSameWork(const Strings& command) {
    record(command, alone({"HSAREPLAY_NO_DEMANGLE=1"}));
    const Work recorded = workRecorded();
    ASSERT_FALSE(recorded.queues.empty());
    enterOnlySubfolder();
    expectFilesHold(recorded);
    const auto first = filesOfReplay("first");
    expectFilesHold(recorded);
    EXPECT_EQ(first.size(), 5);
    EXPECT_TRUE(first == filesOfReplay("a second folder with a much longer name"));
  }
};

TEST_P(Traced, Hip) { expectSameWork({hipClient("hip_streams")}); }
TEST_P(Traced, HipWithEightThreads) { expectSameWork({hipClient("hip_threads"), "200"}); }
TEST_P(Traced, HipWithEveryKindOfLaunch) { expectSameWork({hipClient("hip_features")}); }
TEST_P(Traced, RawHsa) { expectSameWork({client("hsa_dispatch"), client("kernel.hsaco"), "100"}); }
TEST_P(Traced, QueuesAndCopiesThatWaitForEachOther) { expectSameWork(scenario("pipeline")); }
TEST_P(Traced, AProgramThatExitsWithKernelsInFlight) { expectSameWork(scenario("exits_without_waiting")); }
TEST_P(Traced, ARingThatIsFilledBehindAGateWhichTheSameThreadOpens) {
  expectSameWork(scenario("fills_behind_gate"));
}
TEST_P(Traced, AProgramThatForks) { expectSameWork(scenario("forks_between_kernels")); }

TEST_P(Traced, OpenMp) {
  if (!std::filesystem::exists(client("omp_target")))
    return skipOrFail("LLVM 19's OpenMP libraries are missing; ci/setup unpacks them");
  expectSameWork({client("omp_target"), "25"});
}

TEST_P(Traced, AProgramThatFillsItsRingsLosesNoKernel) {
  const Result result = run(onRocr({hipClient("hip_streams"), "40000"}, alone({"HSAREPLAY_MAX_CALLS=0"})));
  ASSERT_EQ(result.status, 0) << result;
  enterOnlySubfolder();
  const std::string kernels = readFile(out_ + "/kernel_trace.csv");
  std::size_t count = 0;
  for (std::size_t at = 0; (at = kernels.find("\"empty()\"", at + 1)) != std::string::npos;) ++count;
  EXPECT_EQ(count, 40001);
}

// The agent's backlog goes through its scratch file many times over. In a replay, launches are folded into
// bursts.
TEST_P(Traced, ALongRunOfLaunchesKeepsEveryCallLiveAndInAReplay) {
  const auto callsOf = [&](std::string_view prefix) {
    Strings correlations;
    for (const Row& row : rows("hsa_api_trace.csv")) {
      if (row.at("Function").starts_with(prefix)) correlations.push_back(row.at("Correlation_Id"));
    }
    return correlations;
  };
  record({hipClient("hip_streams"), "5000"}, alone({"HSAREPLAY_NO_DEMANGLE=1"}));
  std::size_t recorded = 0;
  const TraceSource source = TraceSource::open(findOneTrace(traces_));
  for (TraceReader reader(source); const Event* event = reader.next();) {
    recorded += event->kind == Kind::Enter && event->origin == Origin::Program && event->tap == Tap::Upper &&
                describe(event->function).role == Role::AddWriteIndex;
  }
  ASSERT_GT(recorded, 5000);
  enterOnlySubfolder();
  expectFilesHold(workRecorded());
  const Strings stores = callsOf("hsa_signal_store");
  const std::set<std::string> doorbells(stores.begin(), stores.end());
  EXPECT_EQ(doorbells.size(), stores.size());
  for (const Row& row : rows("kernel_trace.csv")) ASSERT_TRUE(doorbells.contains(row.at("Correlation_Id")));

  out_ = folder_ / "replayed";
  profileReplay({"--agent", "trace"});
  EXPECT_EQ(callsOf("hsa_queue_add_write_index").size(), recorded);
}

TEST_P(Traced, TheProgramsSignalCountsDownAsBeforeAndHoldsTheTimes) {
  const Result result = run(onRocr(scenario("times_itself"), alone()));
  ASSERT_EQ(result.status, 0) << result;
  enterOnlySubfolder();
  // The runtime's ticks are 1 or 10 ns.
  for (const auto& [label, file] :
       {std::pair{"kernel", "kernel_trace.csv"}, {"copy", "memory_copy_trace.csv"}}) {
    const Row row = rows(file).at(0);
    const auto pattern = [&](const char* heading) { return row.at(heading) + '?'; };
    EXPECT_THAT(result.out, ContainsRegex(std::string(label) + ' ' + pattern("Start_Timestamp") + ' ' +
                                          pattern("End_Timestamp") + '\n'));
  }
}

TEST_P(Traced, AShortExtensionTableIsTracedAndNotOverrun) {
  const Result result = run(onRocr(scenario("short_tables"), alone()));
  ASSERT_EQ(result.status, 0) << result;
  enterOnlySubfolder();
  EXPECT_THAT(columnOf(rows("hsa_api_trace.csv"), "Function"),
              Contains("hsa_ven_amd_loader_query_host_address"));
}

INSTANTIATE_TEST_SUITE_P(, Traced, kBothVersions, versionName);

using TraceFiles = AgentFixture;

TEST_F(TraceFiles, TheAqlProfileTableIsTracedToo) {
  profile({"--agent", "trace"}, scenario("short_tables", "with aqlprofile"));
  EXPECT_THAT(columnOf(rows("hsa_api_trace.csv"), "Function"),
              Contains("hsa_ven_amd_aqlprofile_version_major"));
}

TEST_F(TraceFiles, ARuntimeThatIsStartedTwiceGivesOneTrace) {
  profile({"--agent", "trace,counters"}, scenario("restarts_between_kernels", client("kernel.hsaco")));
  EXPECT_EQ(columnOf(rows("kernel_trace.csv"), "Grid_Size_X"), (Strings{"1", "2"}));
  EXPECT_EQ(counter("Wavefronts"), (std::vector<double>{1, 2}));
}

TEST_F(TraceFiles, TheAtpFileHasRcpsSectionsWithTrueCounts) {
  profile({"--agent", "trace"}, scenario("pipeline"));
  const std::string text = readFile(out_ + "/trace.atp");
  EXPECT_THAT(text, StartsWith("TraceFileVersion=3.2\nProfilerVersion=5.6.0\nApplication="));
  EXPECT_THAT(
      text, ContainsRegex("\nHSA_STATUS_SUCCESS = hsa_signal_create \\( "
                          "initial_value=1;num_consumers=0;consumers=NULL;signal=\\[\\{[0-9]+\\}\\] \\)\n"));
  const std::size_t calls = rows("hsa_api_trace.csv").size();
  std::istringstream lines(text.substr(text.find("=====")));
  std::string line;
  for (const char* title : {"=====hsa API Trace Output=====", "=====hsa Timestamp Output====="}) {
    std::getline(lines, line);
    ASSERT_EQ(line, title);
    std::size_t entries = 0;
    int threads = 0;
    for (; lines.peek() != '='; ++threads) {
      ASSERT_TRUE(std::getline(lines, line) && std::getline(lines, line));
      for (int left = std::stoi(line); left > 0; --left, ++entries) std::getline(lines, line);
    }
    EXPECT_EQ(threads, 3);
    EXPECT_EQ(entries, calls);
  }
  const std::string packets(std::istreambuf_iterator<char>(lines), {});
  EXPECT_THAT(packets, StartsWith("=====hsa Kernel Timestamp Output=====\n20\n"));
  EXPECT_EQ(std::ranges::count(packets, '\n'), 22);
  for (const char* type : {"KERNEL_DISPATCH", "BARRIER_AND", "BARRIER_OR"})
    EXPECT_THAT(packets, HasSubstr(std::string(" HSA_PACKET_TYPE_") + type + ' '));
}

TEST_F(TraceFiles, TheTimelineHasATrackForEachThreadQueueAndEngineAndAnArrowToEachKernel) {
  profile({"--agent", "trace"}, scenario("pipeline"));
  const nlohmann::json events = nlohmann::json::parse(readFile(out_ + "/timeline.json")).at("traceEvents");
  std::set<std::string> tracks;
  std::map<int, Strings> arrows;
  const auto sliceAround = [&](const nlohmann::json& point) -> std::string {
    for (const nlohmann::json& slice : events) {
      if (slice["ph"] == "X" && slice["pid"] == point["pid"] && slice["tid"] == point["tid"] &&
          slice["ts"] == point["ts"])
        return slice["name"];
    }
    return "nothing";
  };
  for (const nlohmann::json& event : events) {
    if (event["name"] == "thread_name") tracks.insert(event["args"]["name"].get<std::string>());
    if (event["ph"] == "s" || event["ph"] == "f") arrows[event["id"]].push_back(sliceAround(event));
  }
  EXPECT_THAT(tracks, ::testing::IsSupersetOf({"thread 1", "thread 2", "thread 3", "queue 1", "queue 4",
                                               "copy engine from the host", "copy engine to the host"}));
  std::map<Strings, int> kinds;
  for (const auto& [id, ends] : arrows) ++kinds[ends];
  EXPECT_EQ(kinds,
            (std::map<Strings, int>{{{"hsa_signal_store_screlease", "store_one"}, 12},
                                    {{"hsa_amd_memory_async_copy", "MEMORY_COPY_HOST_TO_DEVICE"}, 4},
                                    {{"hsa_amd_memory_async_copy", "MEMORY_COPY_DEVICE_TO_HOST"}, 4}}));
}

TEST_F(TraceFiles, KernelNamesStayText) {
  const std::string formula = "=cmd|'/c calc'!A0";
  const std::string quoted = R"(a, "b" \ c)";
  compile({{formula}, {quoted}, {"_Z3addIifEvT_T0_"}});
  profile({"--agent", "trace", "--counters", "SQ_WAVES"},
          launches("1 1 1 1 1 1 0 " + formula + "\n1 1 1 1 1 1 0 " + quoted +
                   "\n1 1 1 1 1 1 0 _Z3addIifEvT_T0_\n"));
  const Strings cells{'\'' + formula, quoted, "void add<int, float>(int, float)"};
  for (const char* file : {"kernel_trace.csv", "counter_collection.csv", "occupancy.csv"})
    EXPECT_EQ(columnOf(rows(file), "Kernel_Name"), cells) << file;
  const Strings methods{cells[0] + "_gfx90a", cells[1] + "_gfx90a", cells[2] + "_gfx90a"};
  EXPECT_EQ(columnOf(rows("counters.hsa.csv"), "Method"), methods);
  EXPECT_EQ(columnOf(rows("kernels.occupancy"), "Kernel Name"), methods);
  Strings slices;
  const nlohmann::json timeline = nlohmann::json::parse(readFile(out_ + "/timeline.json"));
  for (const nlohmann::json& event : timeline.at("traceEvents")) {
    if (event["ph"] == "X" && event["cat"] == "kernel") slices.push_back(event["name"]);
  }
  EXPECT_EQ(slices, (Strings{formula, quoted, cells[2]}));
}

}  // namespace
}  // namespace hsareplay::test
