// What is installed, and what it brings into other people's processes.
#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

using Libraries = RocrFixture;

TEST_F(Libraries, TheCaptureLibraryExportsOnlyItsEntryPoints) {
  EXPECT_EQ(run({"nm", "--dynamic", "--defined-only", "--just-symbols",
                 built("lib/hsareplay/libhsareplay-capture.so")})
                .out,
            "OnLoad\nOnUnload\nhsareplay_capture_load\n");
}

TEST_F(Libraries, AnHsaAgentExportsOnlyItsEntryPoints) {
  for (const char* file : {"libhsareplay-trace.so", "libhsareplay-counters.so"})
    EXPECT_EQ(
        run({"nm", "--dynamic", "--defined-only", "--just-symbols", built("lib/hsareplay/") + file}).out,
        "OnLoad\nOnUnload\namdtCodeXLResumeProfiling\namdtCodeXLStopProfiling\nhsareplay_profiling_state\n"
        "hsareplay_resume_profiling\nhsareplay_stop_profiling\n");
}

TEST_F(Libraries, NothingLinksRocrAndGuestsBringTheirOwnHelpers) {
  for (const char* file : {"libhsareplay-capture.so", "libhsareplay-capture-above.so",
                           "libhsareplay-scheduler.so", "libhsa-runtime64.so.1", "libhsareplay-trace.so",
                           "libhsareplay-counters.so", "libhsareplay-opencl.so", "libhsareplay-debug.so",
                           "libhsareplay-rgp.so", "librocm-dbgapi.so.0", "libhsa-amd-aqlprofile64.so.1"}) {
    const std::string needed = run({"readelf", "--dynamic", built("lib/hsareplay/") + file}).out;
    EXPECT_THAT(needed, HasSubstr("Shared library: [libc.so.6]"));
    for (const std::string library : {"libstdc++", "libfmt", "libzstd", "libhsa"})
      EXPECT_THAT(needed, Not(HasSubstr("Shared library: [" + library))) << file;
  }
  EXPECT_THAT(run({"readelf", "--dynamic", built("bin/hsareplay")}).out, Not(HasSubstr("libhsa")));
}

TEST_F(Libraries, AnInstallationWorksAfterBeingMovedToAnAwkwardPath) {
  ASSERT_EQ(run({HSAREPLAY_CMAKE, "--install", built(""), "--prefix", folder_ / "first"}).status, 0);
  std::filesystem::rename(folder_ / "first", folder_ / "my tools: \"new\"");
  const std::string command = folder_ / "my tools: \"new\"/bin/hsareplay";
  const Result recorded =
      run(onRocr(Strings{command, "record", "-o", traces_, "--"} + scenario("stored_index")));
  EXPECT_THAT(recorded.err, HasSubstr("hsareplay: recorded "));
  const Result replayed = run({command, "replay", traces_});
  EXPECT_THAT(replayed.out, ::testing::StartsWith("ok: 300 dispatches")) << replayed;
  EXPECT_THAT(run({command, "run", "--agent", "trace", "-o", folder_ / "out", "--", "rocminfo"}).out,
              HasSubstr("AMD Instinct MI210"));
  EXPECT_THAT(readFile(folder_ / "out/hsa_api_trace.csv"), HasSubstr("hsa_iterate_agents"));
}

}  // namespace
}  // namespace hsareplay::test
