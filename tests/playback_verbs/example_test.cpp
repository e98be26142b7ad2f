// examples/gpu_test, as an application team meets it.
#include <filesystem>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class GpuTestExample : public RocrFixture {
 protected:
  static void succeed(const Strings& command) {
    const Result result = run(command);
    EXPECT_EQ(result.status, 0) << ::testing::PrintToString(command) << result;
  }

  Result buildAndTest() const {
    succeed({HSAREPLAY_CMAKE, "--build", build_});
    return run({std::filesystem::path(HSAREPLAY_CMAKE).replace_filename("ctest"), "--test-dir", build_,
                "--output-on-failure"});
  }

  const std::string source_ = folder_ / "gpu_test";
  const std::string build_ = folder_ / "build";
};

TEST_F(GpuTestExample, PassesWithNoGpuUntilItsHostCodeChangesAndAgainAfterANewRecording) {
  std::filesystem::copy(HSAREPLAY_GPU_TEST_EXAMPLE, source_, std::filesystem::copy_options::recursive);
  succeed({HSAREPLAY_CMAKE, "--install", built(""), "--prefix", folder_ / "prefix"});
  succeed({HSAREPLAY_CMAKE, "-S", source_, "-B", build_, "-DCMAKE_PREFIX_PATH=" + folder_ / "prefix"});
  const Result sound = buildAndTest();
  EXPECT_THAT(sound.out, HasSubstr("0 tests failed out of 1")) << sound;

  std::string code = readFile(source_ + "/heat.hip");
  const std::string block = "kBlock = 64";
  writeFile(source_ + "/heat.hip", code.replace(code.find(block), block.size(), "kBlock = 128"));
  const Result changed = buildAndTest();
  EXPECT_THAT(changed.out, AllOf(HasSubstr("hsareplay: diverged"), HasSubstr("relax"),
                                 ContainsRegex("live .*heat.hip:[0-9]+.*recorded .*heat.hip:[0-9]+")))
      << changed;

  // The simulated driver passes for the GPU node.
  succeed(onRocr({HSAREPLAY_CMAKE, "--build", build_, "--target", "record"},
                 {"SIMKFD_HOST_KERNELS=" + build_ + "/libheat_on_host.so"}));
  const Result recordedAgain = buildAndTest();
  EXPECT_THAT(recordedAgain.out, HasSubstr("0 tests failed out of 1")) << recordedAgain;
}

TEST_F(GpuTestExample, ItsTraceHoldsNoAbsolutePathButThoseOfSystemHeaders) {
  const Result lines = run(hsareplay({"dump", HSAREPLAY_GPU_TEST_EXAMPLE "/traces", "--format", "jsonl"}));
  EXPECT_THAT(lines.out, HasSubstr("heat.hip"));
  EXPECT_THAT(lines.out, Not(ContainsRegex(R"(":"/[^u])")));
}

}  // namespace
}  // namespace hsareplay::test
