// Capture and the agents run inside users' programs, so these tests run them from several threads under
// ASan with UBSan, and under TSan. The libraries come from the target sanitized_libraries of build/address
// and build/thread. The command, the runtimes and the programs are the ordinary ones.
#include <algorithm>
#include <filesystem>

#include "tests/integration/rocr_fixture.h"
#include "tests/sanitized/reports.h"

namespace hsareplay::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class SanitizedLibraries : public RocrFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (!fs::exists(sanitized("lib/hsareplay/libhsareplay-capture.so")))
      return skipOrFail("the target sanitized_libraries is not built in " + sanitized("") +
                        "; ci/test builds it");
    install();
  }

  // The command finds its libraries relative to itself, so a copy of it gets the sanitized ones.
  void install() const {
    fs::create_directories(folder_ / "bin");
    fs::create_directories(folder_ / "reports");
    fs::create_directories(library(""));
    fs::copy_file(built("bin/hsareplay"), folder_ / "bin/hsareplay");
    for (const std::string part :
         {"capture", "capture-above", "capture-below", "counters", "debug", "opencl", "rgp", "trace"}) {
      const std::string name = "libhsareplay-" + part + ".so";
      fs::create_symlink(sanitized("lib/hsareplay/" + name), library(name));
    }
    for (const auto& entry : fs::directory_iterator(built("lib/hsareplay"))) {
      const std::string link = library(entry.path().filename());
      if (!fs::is_symlink(link)) fs::create_symlink(entry, link);
    }
  }

  static std::string sanitized(const std::string& path) { return built(GetParam() + '/' + path); }
  std::string library(const std::string& name) const { return folder_ / ("lib/hsareplay/" + name); }
  Strings command(const Strings& arguments) const { return Strings{folder_ / "bin/hsareplay"} + arguments; }

  // Reports go into files, since a process's exit status may be lost or may be a failure on purpose.
  void expectClean(const Strings& line, int status = 0) const {
    SCOPED_TRACE(::testing::PrintToString(line));
    const std::string log = "log_path=" + folder_ / "reports/report";
    // ROCr, HIP and PoCL free little at exit, so leaks are not looked for.
    const Result result =
        run(Strings{"env", "ASAN_OPTIONS=detect_leaks=0:" + log, "UBSAN_OPTIONS=print_stacktrace=1:" + log,
                    "TSAN_OPTIONS=exitcode=0:history_size=5:" + log} +
            line);
    EXPECT_EQ(result.status, status) << result;
    for (const auto& file : fs::directory_iterator(folder_ / "reports")) {
      for (const std::string& report : reportsIn(readFile(file.path()))) ADD_FAILURE() << report;
      fs::remove(file);
    }
  }

  // ASan checks by its file name that it is the first library, so the link is resolved.
  static Strings withRuntime(const Strings& line) {
    return Strings{"sh", "-c", R"(LD_PRELOAD=$0${LD_PRELOAD:+:$LD_PRELOAD} exec "$@")",
                   fs::read_symlink(sanitized("sanitizer-runtime.so"))} +
           line;
  }

  nlohmann::json expectCleanRecording(const Strings& options, const Strings& program,
                                      const Strings& variables = {}, int status = 0) const {
    fs::remove_all(traces_);
    expectClean(
        onRocr(withRuntime(command(Strings{"record", "-o", traces_} + options + Strings{"--"} + program)),
               variables),
        status);
    return infoOf(traces_);
  }

  void expectCleanRun(const Strings& options, const Strings& program, int status = 0) const {
    fs::remove_all(out_);
    expectClean(withRuntime(command(Strings{"run", "-o", out_} + options + Strings{"--"} + program)), status);
  }

  std::ptrdiff_t rowsOf(const std::string& file) const {
    return std::ranges::count(readFile(out_ + '/' + file), '\n') - 1;
  }

  static constexpr int kPipelineKernels = 12;
  const std::string out_ = folder_ / "out";
};

TEST_P(SanitizedLibraries, CaptureRecordsThreadsThatShareQueuesAndSignals) {
  for (const Strings& program : {scenario("producers", folder_ / "packets"), scenario("thread_churn"),
                                 scenario("racing_handlers"), scenario("handler_chain")})
    EXPECT_GT(expectCleanRecording({}, program)["dispatches"], 0);
  for (const char* name : {"atomics", "racing_inits"})
    EXPECT_GT(expectCleanRecording({}, scenario(name))["threads"], 1) << name;
  EXPECT_EQ(expectCleanRecording({"--packets", "copy"}, scenario("pipeline"))["complete"], true);
}

TEST_P(SanitizedLibraries, CaptureRecordsContentsAndTimes) {
  const Strings options{"--with", "code,kernargs,data", "--kernel-times"};
  EXPECT_EQ(expectCleanRecording(options, scenario("pipeline"))["dispatches"], kPipelineKernels);
  useVersion("63");
  if (IsSkipped()) return;
  EXPECT_GT(expectCleanRecording(options, {hipClient("hip_threads"), "20"})["threads"], 8);
}

TEST_P(SanitizedLibraries, CaptureRecordsAboveAndBelowATool) {
  const Strings tool{"HSA_TOOLS_LIB=" + client("libintercepting_tool.so")};
  EXPECT_EQ(expectCleanRecording({}, scenario("pipeline"), tool)["dispatches"], kPipelineKernels);
  useVersion("63");
  if (IsSkipped()) return;
  EXPECT_GT(expectCleanRecording({}, {hipClient("hip_threads"), "20"}, tool)["threads"], 8);
}

TEST_P(SanitizedLibraries, CaptureSamplesAHungProgram) {
  EXPECT_EQ(expectCleanRecording({"--hang-timeout", "1s"}, scenario("unfilled_slot"), {}, 124)["stuck"],
            true);
}

TEST_P(SanitizedLibraries, TheTraceAgentFollowsThreadsOnRocr) {
  const Strings agent{"HSA_TOOLS_LIB=" + library("libhsareplay-trace.so"), "HSAREPLAY_OUTPUT=" + out_,
                      "HSAREPLAY_FLUSH_INTERVAL=5ms"};
  const auto expectTraced = [&](const Strings& program) {
    fs::remove_all(out_);
    expectClean(onRocr(withRuntime(program), agent));
    EXPECT_GE(rowsOf(fs::directory_iterator(out_)->path().filename() / "kernel_trace.csv"), kPipelineKernels);
  };
  expectTraced(scenario("pipeline"));
  expectTraced({hipClient("hip_threads"), "20"});
  useVersion("63");
  if (!IsSkipped()) expectTraced(scenario("pipeline"));
}

TEST_P(SanitizedLibraries, StackedAgentsFollowThreadsOnTheMock) {
  const Strings agents{"--agent", "trace,counters,rgp", "--flush-interval", "5ms"};
  for (const Strings& program : {scenario("pipeline"), Strings{hipClient("hip_threads"), "5"}}) {
    expectCleanRun(agents, program);
    EXPECT_GE(rowsOf("kernel_trace.csv"), kPipelineKernels);
    EXPECT_GE(rowsOf("occupancy.csv"), kPipelineKernels);
    EXPECT_TRUE(fs::exists(out_ + "/capture.rgp"));
  }
  expectCleanRun({"--agent", "trace,counters", "--tool", client("libswitching_tool.so")},
                 scenario("pipeline"));
}

TEST_P(SanitizedLibraries, TheDebugAgentReportsAFaultWhileOtherThreadsLaunch) {
  constexpr int kAborted = 134;
  for (const char* fault : {"memory-fault:store_one,nth=5", "queue-error:store_one,nth=5"}) {
    expectCleanRun({"--agent", "debug", "--fault", fault}, scenario("pipeline"), kAborted);
    EXPECT_THAT(readFile(out_ + "/debug_report.txt"), HasSubstr("store_one"));
  }
}

TEST_P(SanitizedLibraries, TheOpenClAgentFollowsThreadsAndCallbacks) {
  const std::string driver = "/etc/OpenCL/vendors/pocl.icd";
  if (!fs::exists(driver)) return skipOrFail("PoCL is not installed; ci/setup installs it");
  const Strings agent{"OCL_ICD_VENDORS=" + driver,
                      "POCL_CACHE_DIR=" + folder_ / "cache",
                      "OPENCL_LAYERS=" + library("libhsareplay-opencl.so"),
                      "HSAREPLAY_OUTPUT=" + out_,
                      "HSAREPLAY_FLUSH_INTERVAL=5ms",
                      "HSAREPLAY_CALL_STACKS=1",
                      "HSAREPLAY_SAMPLER=" + built("tests/opencl/libcounting_layer.so")};
  for (const char* name : {"threads", "arguments"}) {
    fs::remove_all(out_);
    expectClean(agent + withRuntime({built("tests/opencl/opencl_client"), name}));
    EXPECT_THAT(readFile(fs::directory_iterator(out_)->path() / "trace.atp"), HasSubstr("clCreateBuffer"))
        << name;
  }
}

TEST(SanitizerLogs, OnlyRacesWithOtherCodeAreLeftOut) {
  const auto report = [](const std::string& kind, const std::string& secondStack) {
    return "==================\nWARNING: ThreadSanitizer: " + kind +
           " (pid=1)\n"
           "  Read of size 8 at 0x10 by thread T1:\n"
           "    #0 sample tap.cpp:1 (libhsareplay-capture.so+0x1)\n"
           "    #1 main client.cpp:1 (client+0x1)\n\n"
           "  Previous write of size 8 at 0x10 by main thread:\n" +
           secondStack +
           "\n  Location is heap block of size 8 at 0x10 allocated by main thread:\n"
           "    #0 main client.cpp:2 (client+0x2)\n==================\n";
  };
  const std::string copy = "    #0 memcpy interceptors.inc:1 (libtsan.so+0x1)\n";
  const std::string ours = copy + "    #1 store tap.cpp:2 (libhsareplay-capture.so+0x2)\n";
  const std::string theirs = copy + "    #1 publish client.cpp:3 (client+0x3)\n";
  EXPECT_EQ(reportsIn(report("data race", theirs) + "ThreadSanitizer: reported 1 warnings\n").size(), 0);
  EXPECT_EQ(reportsIn(report("data race", theirs) + report("data race", ours)).size(), 1);
  EXPECT_EQ(reportsIn(report("data race", "    [failed to restore the stack]\n")).size(), 1);
  EXPECT_EQ(reportsIn(report("heap-use-after-free", theirs)).size(), 1);
  EXPECT_EQ(reportsIn("tap.cpp:1:1: runtime error: signed integer overflow\n").size(), 1);
}

INSTANTIATE_TEST_SUITE_P(, SanitizedLibraries, ::testing::Values("address", "thread"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace hsareplay::test
