// The debug agent on the mock dbgapi, and faults that a recording has.
#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include "rocm/dbgapi/dbgapi.h"
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class DebugAgent : public AgentFixture {
 protected:
  std::string report() const { return readFile(out_ + "/debug_report.txt"); }
  static std::ptrdiff_t countOf(const std::string& text, const std::string& part) {
    std::ptrdiff_t count = 0;
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
    return count;
  }

  // `options` are ROCM_DEBUG_AGENT_OPTIONS.
  Result debug(const Strings& arguments, const Strings& command, const std::string& options = "") const {
    return run(
        Strings{"env", "ROCM_DEBUG_AGENT_OPTIONS=" + options} +
        hsareplay(Strings{"run", "--seed", "1", "--agent", "debug", "-o", out_} + arguments + Strings{"--"}) +
        command);
  }
  Outcome debugReplay(const Strings& options = {}) const {
    return reported("replay", Strings{traces_, "--agent", "debug", "-o", out_} + options);
  }
  void recordOnMock(const std::string& fault, const Strings& command) const {
    std::filesystem::remove_all(traces_);
    runFreely({"--fault", fault}, hsareplay({"record", "--with", "code", "-o", traces_, "--"}) + command);
  }
};

class DebugAgentOnRocr : public DebugAgent, public ::testing::WithParamInterface<std::string> {};

TEST_P(DebugAgentOnRocr, AFaultInARecordedHipKernelGivesItsCodeAndTheSameBytesEachTime) {
  useVersion(GetParam());
  if (IsSkipped() || HasFatalFailure()) return;
  ASSERT_EQ(
      run(onRocr(hsareplay({"record", "--with", "code", "-o", traces_, "--", hipClient("hip_streams")})))
          .status,
      0);
  expectReplaysOk(1);
  const Strings fault = withScenario("[[kernel]]\nname='scale'\nwaves={lds=[0x22222222, 0x11111111]}") +
                        Strings{"--fault", "memory-fault:scale,nth=2,address=0x5000"};
  EXPECT_EQ(debugReplay(fault).report["verdict"], "crash");
  const std::string first = report();
  EXPECT_THAT(
      first,
      AllOf(StartsWith("System event (HSA_AMD_GPU_MEMORY_FAULT_EVENT)\nFaulting page: 0x5000\n\n---"),
            HasSubstr(" (stopped, reason: MEMORY_VIOLATION)\n\nscalar registers:\n            s0: "),
            HasSubstr("v0: [0] 00000000 [1] 00000001 "), HasSubstr("exec: ffffffffffffffff"),
            HasSubstr("\nLocal memory content:\n    0x0000: 22222222 11111111\n"),
            HasSubstr("Disassembly for function scale(int*, int):"),
            ContainsRegex("\n => 0x[0-9a-f]+ <\\+[0-9]+>:    global_load_dword"), HasSubstr("v_mul_lo_u32")));
  EXPECT_EQ(countOf(first, "\nwave_"), 1);
  out_ += "-with-a-longer-name";
  debugReplay(fault);
  EXPECT_EQ(report(), first);
}

INSTANTIATE_TEST_SUITE_P(, DebugAgentOnRocr, kBothVersions, versionName);

TEST_F(DebugAgent, WithoutTheCodeItStillNamesTheKernel) {
  record(scenario("two_kernels"));
  debugReplay({"--fault", "memory-fault:reverse"});
  EXPECT_THAT(report(), AllOf(HasSubstr("Disassembly for function reverse:"), HasSubstr("<+0>:    s_endpgm"),
                              HasSubstr("    0x00e0: 00000000"), Not(HasSubstr("0x0100:"))));
}

TEST_F(DebugAgent, ShowsSourceLinesAndChainsTheProgramsCallback) {
  const Result result =
      debug({"--fault", "queue-error:store_one,status=memory_fault"}, scenario("two_kernels", "handlers"));
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.out, HasSubstr("on its own queue"));
  EXPECT_THAT(report(), AllOf(StartsWith("Queue error (HSA_STATUS_ERROR_MEMORY_FAULT"),
                              HasSubstr("kernel.cl:\n4       __kernel void store_one(")));
}

TEST_F(DebugAgent, FindsTheMocksDbgapiUnderALoaderWithASearchPathOfItsOwn) {
  const Strings loader{"/lib64/ld-linux-x86-64.so.2", "--library-path", out_};
  const Result result = debug({"--fault", "memory-fault:reverse"}, loader + scenario("two_kernels"));
  EXPECT_THAT(report(), HasSubstr("Disassembly for function reverse:")) << result;
}

TEST_F(DebugAgent, NamesEveryStopReasonAsEachVersionDoes) {
  std::string all;
  for (const std::string_view reason : dbgapi::kStopReasons)
    all += (all.empty() ? "" : "|") + std::string(reason);
  const Result result =
      debug({"--abi", "5.2", "--fault", "queue-error:reverse,reason=" + all}, scenario("two_kernels"));
  EXPECT_THAT(result.err, HasSubstr("inactivated due to async error"));
  EXPECT_THAT(report(), AllOf(HasSubstr("(stopped, reason: " + all + ")\n"),
                              StartsWith("Queue error (HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation "
                                         "resulted in a hardware exception.)\n")));
  debug({"--fault", "queue-error:reverse,status=memory_aperture_violation"}, scenario("two_kernels"));
  EXPECT_THAT(report(), HasSubstr("reason: ADDRESS_ERROR)"));
}

TEST_F(DebugAgent, WavesFollowTheGridAndTheScenarioAndSomeEndWhileBeingStopped) {
  compile({{.name = "k", .vgprs = 9}}, "gfx1100");
  const Strings options = withScenario(
      "[[kernel]]\nname='k'\nbehaviour='fault'\nreason='ecc_error'\n[kernel.waves]\nstopped=2\nending=1\n"
      "registers={s7=0xabc, v8=[1,2], vcc=-1}");
  // Three waves in the first group and two in the second.
  debug(options + Strings{"--device", "RX7900XTX"}, launches("110 1 1 70 1 1 8 k\n"), "-a --log info");
  EXPECT_EQ(countOf(report(), "reason: ECC_ERROR)"), 2);
  EXPECT_EQ(countOf(report(), " (running)"), 2);
  EXPECT_THAT(
      report(),
      AllOf(HasSubstr("rocm-debug-agent: wave_5 terminated while stopping\n"), HasSubstr("exec: 0000003f"),
            HasSubstr("s7: 00000abc"), HasSubstr("v8: [0] 00000001 [1] 00000002 [2] 00000000"),
            HasSubstr("vcc: ffffffff"), HasSubstr("0x0000: 00000000 00000000\n"), Not(HasSubstr("[32]"))));
}

TEST_F(DebugAgent, SigquitListsAllWavesOfAHungRunWhichGoesOn) {
  compile({{"k"}});
  const Running hung(hsareplay(Strings{"run", "--agent", "debug", "-o", out_} +
                               withScenario("[[kernel]]\nname='k'\nbehaviour='never'") + Strings{"--"}) +
                     launches("1024 1 1 256 1 1 0 k\n"));
  const auto await = [&](const std::string& text, int times) {
    for (int naps = 0; naps < 6000 && countOf(hung.outputSoFar().err, text) < times; ++naps)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  };
  await("is left to its debug agent", 1);
  for (const int reports : {1, 2}) {
    ::kill(hung.pid(), SIGQUIT);
    await("the waves are in", reports);
    EXPECT_EQ(countOf(report(), " (running)\n"), 16 * reports);
  }
}

TEST_F(DebugAgent, AHungRunEndsAsUsualWithoutTheSignalHandler) {
  const Result result =
      run(Strings{"env", "ROCM_DEBUG_AGENT_OPTIONS=-d"} +
          hsareplay(Strings{"run", "--agent", "debug", "-o", out_} +
                    withScenario("[[kernel]]\nname='*'\nbehaviour='never'") + Strings{"--"}) +
          scenario("two_kernels"));
  EXPECT_EQ(result.status, 124) << result;
}

TEST_F(DebugAgent, TakesAmdsOptions) {
  std::filesystem::create_directory(folder_ / "code");
  debug({"--fault", "memory-fault"}, scenario("two_kernels"),
        "-pds " + folder_ / "code" + " --output=" + folder_ / "waves");
  EXPECT_THAT(readFile(folder_ / "waves"), HasSubstr("MEMORY_VIOLATION"));
  EXPECT_EQ(readFile(std::filesystem::directory_iterator(folder_ / "code")->path()),
            readFile(client("kernel.hsaco")));
  for (const auto& [options, cause] :
       std::map<std::string, std::string>{{"-x", "'-x' is no option"},
                                          {"--al=1", "takes no value"},
                                          {"-l loud", "not one of none"},
                                          {"-o", "-o needs a value"},
                                          {"-s /no/where", "cannot save code objects"},
                                          {"-o /no/where", "cannot write to"},
                                          {"--help", "the options are"}}) {
    const Result result = debug({}, scenario("two_kernels"), options);
    EXPECT_EQ(result.status, 2) << options;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }
}

TEST_F(DebugAgent, AReplayRaisesARecordedMemoryFaultInTheSameKernel) {
  recordOnMock("memory-fault:scale,address=0x7000", {hipClient("hip_streams")});
  for (const char* seed : {"0", "1", "2"}) {
    EXPECT_EQ(debugReplay({"--seed", seed}).report["verdict"], "crash");
    EXPECT_THAT(report(), AllOf(HasSubstr("Faulting page: 0x7000"), HasSubstr("function scale(int*, int):")));
  }
}

TEST_F(DebugAgent, AReplayRaisesARecordedQueueErrorOnAQueueWithoutACallback) {
  recordOnMock("queue-error:reverse,status=illegal_instruction", scenario("two_kernels"));
  EXPECT_THAT(run(hsareplay({"dump", traces_})).out,
              HasSubstr("queue#1 has the error HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"));
  for (const Strings& others : {Strings{}, Strings{"--agent", "trace"}}) {
    EXPECT_EQ(debugReplay(others).report["verdict"], "crash");
    EXPECT_THAT(report(), AllOf(HasSubstr("reason: ILLEGAL_INSTRUCTION)"), HasSubstr("function reverse:")));
  }
}

TEST_F(DebugAgent, AnAttachedClientHearsOfAnExceptionFirstAndDecidesIt) {
  const Strings command =
      hsareplay({"run", "--tool", client("libdebugging_tool.so"), "--fault", "memory-fault:reverse", "--"}) +
      scenario("two_kernels");
  const Result delivered = run(command);
  EXPECT_EQ(delivered.status, 128 + SIGABRT);
  EXPECT_THAT(
      delivered.out,
      AllOf(StartsWith("too soon -9\nattached to the mock runtime\n"),
            HasSubstr("reason 0x2000\nwrong size -7\nno such wave -21\nstop again -23\nresume early -25\n"
                      "pc while stepping -22\nstepped 8\n")));
  EXPECT_EQ(run(Strings{"env", "DISMISS=1"} + command).status, 0);
}

TEST_F(DebugAgent, TheMockDbgapiHasTheSymbolVersionsOfBothReleases) {
  const std::string symbols =
      run({"nm", "--dynamic", "--defined-only", "--just-symbols", built("lib/hsareplay/librocm-dbgapi.so.0")})
          .out;
  for (const auto& [name, older, newer] :
       std::vector<std::array<std::string, 3>>{{"initialize", "54", "76"},
                                               {"process_set_progress", "54", "76"},
                                               {"process_set_wave_creation", "54", "76"},
                                               {"wave_stop", "54", "76"},
                                               {"wave_resume", "58", "76"},
                                               {"register_get_info", "58", "70"}}) {
    EXPECT_THAT(symbols,
                HasSubstr(std::string("amd_dbgapi_").append(name).append("@AMD_DBGAPI_0.").append(older)));
    EXPECT_THAT(symbols,
                HasSubstr(std::string("amd_dbgapi_").append(name).append("@@AMD_DBGAPI_0.").append(newer)));
  }
  EXPECT_EQ(countOf(symbols, "\n"), countOf(symbols, "AMD_DBGAPI_0."));
}

}  // namespace
}  // namespace hsareplay::test
