#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/opencl/opencl_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::_;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Ne;
using ::testing::SizeIs;

class OpenClAgent : public OpenClFixture {
 protected:
  void expectSameAsUntraced(const Strings& command, const Strings& variables = {}) const {
    const Result plain = run(onPocl(command));
    const Result result = trace(command, variables);
    EXPECT_EQ(result.out, plain.out);
    EXPECT_EQ(result.err, plain.err);
  }

  static void expectTimesInOrder(const AtpCall& call) {
    EXPECT_LE(call.number(Start), call.number(Queued)) << call;
    EXPECT_LE(call.number(Queued), call.number(End)) << call;
    EXPECT_LE(call.number(Queued), call.number(Submitted)) << call;
    EXPECT_LE(call.number(Submitted), call.number(Started)) << call;
    EXPECT_LE(call.number(Started), call.number(Ended)) << call;
  }

  std::string listOf(const std::string& text) const {
    writeFile(folder_ / "list", text);
    return folder_ / "list";
  }
};

TEST_F(OpenClAgent, ClinfoPrintsWhatItDoesWithoutTheAgent) {
  if (run({"env", "clinfo", "--version"}).status != 0) return skipOrFail("clinfo is not installed");
  const Result plain = run(onPocl({"clinfo"}));
  // The clock's frequency is measured anew each time.
  const auto steady = [](std::string text) {
    const std::size_t start = std::min(text.find("Max clock"), text.size());
    return text.erase(start, text.find('\n', start) - start);
  };
  EXPECT_EQ(steady(trace({"clinfo"}).out), steady(plain.out));
  EXPECT_THAT(lines("clGetPlatformInfo"),
              Contains(ContainsRegex(R"(CL_PLATFORM_NAME;[0-9]+;\["Portable Computing Language"\])")));
  EXPECT_THAT(output("trace.atp"),
              ContainsRegex("\nDevice [^\n]+ Platform Name = Portable Computing Language\n"));
}

TEST_F(OpenClAgent, ListsAsManyOfClpeaksKernelsAsAnotherLayerCounts) {
  if (run({"env", "clpeak", "--version"}).status == 127) return skipOrFail("clpeak is not installed");
  // Without -w, PoCL counts its compiler's warnings on stderr whenever its kernel cache is cold.
  const Result result =
      trace({"clpeak", "--kernel-latency"},
            {"POCL_EXTRA_BUILD_FLAGS=-w", "OPENCL_LAYERS=" + part("libcounting_layer.so") + ':' + agent_,
             "HSAREPLAY_API_FILTER=" + listOf("clGet*\nclRe*\nclFinish")});
  EXPECT_THAT(result.out, HasSubstr("Kernel launch latency"));
  const Strings ends = column("clEnqueueNDRangeKernel", Ended);
  EXPECT_GT(ends.size(), 1000);
  EXPECT_THAT(ends, Each(AllOf(Ne("0"), Ne(""))));
  EXPECT_EQ(result.err, "launches: " + std::to_string(ends.size()) + '\n');
}

TEST_F(OpenClAgent, TimesEveryKernelEvenTheOneThatTheProgramDoesNotWaitFor) {
  EXPECT_EQ(trace(playing("kernels")).out, "-53\n57\n");
  EXPECT_THAT(column("clEnqueueNDRangeKernel", Kernel), ElementsAre("twice", "twice", "twice", ""));
  const AtpCall first = calls("clEnqueueNDRangeKernel").at(0);
  EXPECT_THAT(first.line, EndsWith(";2;NULL;[16,1];[4,1];0;NULL;NULL )"));
  EXPECT_EQ(first.times.at(Type), "CL_COMMAND_NDRANGE_KERNEL");
  EXPECT_EQ(first.times.at(Global) + first.times.at(Local), "{16,1}{4,1}");
  expectTimesInOrder(first);
  expectTimesInOrder(calls("clEnqueueTask").at(1));
  EXPECT_THAT(slices("kernel"), ElementsAre("twice", "twice", "twice", "bump", "bump"));
  EXPECT_THAT(slices("copy"), ElementsAre("CL_COMMAND_FILL_BUFFER", "CL_COMMAND_READ_BUFFER"));

  const nlohmann::json events = nlohmann::json::parse(output("timeline.json"))["traceEvents"];
  for (const char* end : {"s", "f"})
    EXPECT_EQ(std::ranges::count_if(events, [&](const nlohmann::json& event) { return event["ph"] == end; }),
              7);
}

TEST_F(OpenClAgent, FiltersAndLimitsLeaveOutKernelsAndCalls) {
  trace(playing("kernels"), {"HSAREPLAY_KERNEL_FILTER=" + listOf("\xEF\xBB\xBF# mine\r\nbu*\r\n")});
  EXPECT_THAT(slices("kernel"), ElementsAre("bump", "bump"));
  EXPECT_THAT(calls("clEnqueueNDRangeKernel"), SizeIs(4));

  const Result result = trace(playing("kernels"), {"HSAREPLAY_MAX_KERNELS=4", "HSAREPLAY_MAX_CALLS=3",
                                                   "HSAREPLAY_API_FILTER=" + listOf("clGet*")});
  EXPECT_THAT(column("", 1), ElementsAre("clCreateContext", "clCreateCommandQueue", "clCreateBuffer"));
  EXPECT_THAT(slices("kernel"), ElementsAre("twice", "twice", "twice", "bump"));
  EXPECT_THAT(result.err, AllOf(HasSubstr("limit of 3 API calls"), HasSubstr("limit of 4 kernels")));
}

TEST_F(OpenClAgent, ShowsArgumentsOutputsAndErrors) {
  expectSameAsUntraced(playing("arguments"), {"HSAREPLAY_STABLE_IDS=1"});
  EXPECT_THAT(lines("clGetDeviceIDs"),
              ElementsAre("CL_SUCCESS = clGetDeviceIDs ( 0x10000;CL_DEVICE_TYPE_CPU;1;[0x11000];NULL )"));
  EXPECT_THAT(lines("clCreateImage"),
              ElementsAre(EndsWith(";CL_MEM_READ_ONLY|CL_MEM_ALLOC_HOST_PTR;[{CL_RGBA,CL_FLOAT}];"
                                   "[{CL_MEM_OBJECT_IMAGE2D,4,2,0,0,0,0,0,0,NULL}];NULL;[CL_SUCCESS] )")));
  EXPECT_THAT(column("clEnqueueCopyBufferToImage", Bytes), ElementsAre("128"));
  EXPECT_THAT(lines("clEnqueueCopyBufferToImage"),
              ElementsAre(EndsWith(";[0,0,0];[4,2,1];0;NULL;[0x16000] )")));
  EXPECT_THAT(lines("clEnqueueFillBuffer"), ElementsAre(EndsWith(";[0x7];4;0;8;1;[0x16000];[0x17000] )")));
  EXPECT_THAT(lines("clGetDeviceInfo"),
              ElementsAre(EndsWith(R"(;CL_DEVICE_PROFILE;256;["FULL_PROFILE"];NULL ))")));
  EXPECT_THAT(lines("clGetExtensionFunctionAddress"), ElementsAre(EndsWith(R"(( "a\x3bb\x0a=====\"c" ))")));
  EXPECT_THAT(lines("clCreateBuffer"),
              ElementsAre(_, "NULL = clCreateBuffer ( 0x12000;0;0;NULL;NULL ) /*CL_INVALID_BUFFER_SIZE*/"));
  EXPECT_THAT(slices("opencl"), SizeIs(calls().size()));
}

TEST_F(OpenClAgent, TimesAllQueuesButOnlyThoseThatAskedCanTell) {
  expectSameAsUntraced(playing("profiling"));
  EXPECT_THAT(column("clEnqueueFillBuffer", QueueId), ElementsAre("0", "1", "2", "3", "4"));
  for (const AtpCall& call : calls("clEnqueueFillBuffer")) expectTimesInOrder(call);
}

TEST_F(OpenClAgent, CollapsesPollsUntilTheAnswerChanges) {
  trace(playing("polls"), {"HSAREPLAY_FLUSH_INTERVAL=0s"});
  EXPECT_THAT(lines("clGetEventInfo"), ElementsAre(EndsWith("[CL_SUBMITTED];NULL ) /*50 consecutive calls*/"),
                                                   EndsWith("[CL_COMPLETE];NULL ) /*3 consecutive calls*/")));
  trace(playing("polls"), {"HSAREPLAY_NO_COLLAPSE=1"});
  EXPECT_THAT(lines("clGetEventInfo"), AllOf(SizeIs(53), Each(EndsWith(" )"))));
}

TEST_F(OpenClAgent, ACommandThatNeverRunsHoldsUpNeitherTheExitNorLaterCommands) {
  EXPECT_THAT(trace(playing("stuck")).err, EndsWith("have 0 for their times: 1\n"));
  EXPECT_THAT(column("clEnqueueMarkerWithWaitList", Ended), ElementsAre("0"));
  expectTimesInOrder(calls("clEnqueueFillBuffer").at(0));
}

TEST_F(OpenClAgent, FollowsThreadsAndCallsFromCallbacks) {
  EXPECT_EQ(trace(playing("threads")).err, "");
  const std::vector<AtpCall> markers = calls("clEnqueueMarkerWithWaitList");
  EXPECT_THAT(markers, SizeIs(4 * 602));
  std::set<std::string> threads;
  for (const AtpCall& call : markers) {
    threads.insert(call.thread);
    ASSERT_LE(call.number(Start), call.number(Started)) << call;
  }
  EXPECT_GE(threads.size(), 4);
}

TEST_F(OpenClAgent, CollectsOnlyWhileTheWindowIsOpen) {
  trace(playing("switches"));
  EXPECT_THAT(column("clEnqueueFillBuffer", Bytes), ElementsAre("4", "12"));
  trace(playing("switches"), {"HSAREPLAY_START_DISABLED=1"});
  EXPECT_THAT(column("", Bytes), ElementsAre("12"));
  for (const char* window : {"HSAREPLAY_DELAY=1h", "HSAREPLAY_DURATION=1ns"}) {
    trace(playing("profiling"), {window});
    EXPECT_THAT(calls(), IsEmpty()) << window;
    EXPECT_THAT(slices("copy"), IsEmpty()) << window;
  }
}

TEST_F(OpenClAgent, AForkedChildLeavesTheFilesAlone) {
  trace(playing("forks"));
  EXPECT_THAT(column("clEnqueueFillBuffer", Bytes), ElementsAre("4", "8"));
  EXPECT_THAT(calls("clRetainDevice"), IsEmpty());
  EXPECT_THAT(slices("copy"), SizeIs(2));
}

TEST_F(OpenClAgent, WritesCommandsDownWhileTheProgramMakesNoCalls) {
  const Running program(traced(playing("idles"), {"HSAREPLAY_FLUSH_INTERVAL=5ms"}));
  program.awaitOutput("idle");
  const std::string atp = std::filesystem::directory_iterator(traces_)->path() / "trace.atp";
  while (readFile(atp).find("CL_COMMAND_FILL_BUFFER") == std::string::npos)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_THAT(readFile(std::filesystem::path(atp).replace_filename("timeline.json")),
              HasSubstr("CL_COMMAND_FILL_BUFFER"));
}

TEST_F(OpenClAgent, NamesTheCallerEvenBeneathAnotherLayer) {
  trace(playing("kernels"),
        {"HSAREPLAY_CALL_STACKS=1", "OPENCL_LAYERS=" + agent_ + ':' + part("libcounting_layer.so")});
  const std::string source = readFile(HSAREPLAY_SOURCE_DIR "/tests/opencl/opencl_client.cpp");
  const auto line = 1 + std::ranges::count(source.substr(0, source.find("clEnqueueNDRangeKernel")), '\n');
  EXPECT_THAT(calls("clEnqueueNDRangeKernel").at(0).caller,
              ContainsRegex("^clEnqueueNDRangeKernel\t.*::kernels\\(\\)\t" + std::to_string(line) +
                            "\t.*opencl_client.cpp$"));
}

TEST_F(OpenClAgent, WritesWhatASamplerCountsDuringEachCall) {
  trace(playing("polls"), {"HSAREPLAY_SAMPLER=" + part("libcounting_layer.so"), "HSAREPLAY_FLUSH_INTERVAL=0s",
                           "HSAREPLAY_STABLE_IDS=1"});
  const std::string samples = output("samples.csv");
  EXPECT_THAT(samples, HasSubstr(R"("End_Timestamp","'=ticks, ""raw""")"));
  EXPECT_THAT(samples, ContainsRegex("\n\"clGetPlatformIDs\",1,1,[0-9]+,[0-9]+,3\n"));
  EXPECT_THAT(samples, ContainsRegex("\n\"clGetEventInfo\",1,7,[0-9]+,[0-9]+,150\n"));
  EXPECT_EQ(std::ranges::count(samples, '\n'), calls().size() + 1);
}

TEST_F(OpenClAgent, BadSettingsEndTheProgramBeforeItsFirstCall) {
  const std::pair<std::string, std::string> cases[] = {
      {"HSAREPLAY_SAMPLER=" + folder_ / "gone.so", "cannot load the sampler: " + folder_ / "gone.so"},
      {"HSAREPLAY_SAMPLER=libm.so.6", "has no function hsareplay_sampler_names"},
      {"HSAREPLAY_MAX_CALLS=many", "HSAREPLAY_MAX_CALLS"},
      {"HSAREPLAY_OUTPUT=" + listOf("") + "/below", "cannot create the folder"}};
  for (const auto& [variable, message] : cases) {
    const Result result = run(traced({part("fake_host"), agent_, "whole-layer"}, {variable}));
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(message));
    EXPECT_EQ(result.out, "");
  }
}

TEST_F(OpenClAgent, LeavesTheUsualFileNamesToTheHsaTrace) {
  trace(playing("polls"), {"HSA_TOOLS_LIB=libhsareplay-trace.so"});
  EXPECT_THAT(output("opencl.atp"), HasSubstr("clCreateUserEvent"));
  EXPECT_THAT(output("opencl_timeline.json"), HasSubstr("clCreateUserEvent"));
}

TEST_F(OpenClAgent, WrapsAllThatTheLoaderOffersButDirect3D) {
  EXPECT_EQ(trace({part("fake_host"), agent_, "whole-layer"}).out, "149 entries, 16 not wrapped\n");
  EXPECT_EQ(trace({part("fake_host"), agent_, "short-layer"}).out, "10 entries, 0 not wrapped\n");
}

TEST_F(OpenClAgent, LoadsByTheLegacyEntryPointsAndConvertsTheDevicesClock) {
  for (const char* prefix : {"clAgent", "vdiAgent"}) {
    EXPECT_EQ(trace({part("fake_host"), agent_, prefix}).out, "loaded: 0\nreferences: 0\n");
    const AtpCall marker = calls().at(0);
    expectTimesInOrder(marker);
    EXPECT_EQ(marker.number(Ended) - marker.number(Queued), 3000);
  }
}

TEST_F(OpenClAgent, ShowsAWaitListAsItWasBeforeTheNewEventOverwroteIt) {
  trace({part("fake_host"), agent_, "clAgent"}, {"HSAREPLAY_STABLE_IDS=1"});
  EXPECT_THAT(lines(""),
              ElementsAre(_, EndsWith(";0;NULL;[0x11000] )"), EndsWith(";1;[0x11000];[0x12000] )"), _, _));
}

TEST_F(OpenClAgent, TheCommandSetsItUp) {
  const Result result = run(onPocl(
      hsareplay({"run", "--agent", "opencl", "-o", traces_, "--no-collapse", "--"}) + playing("polls")));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(calls("clGetEventInfo"), SizeIs(53));
}

}  // namespace
}  // namespace hsareplay::test
