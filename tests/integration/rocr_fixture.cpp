#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {

void RocrFixture::skipOrFail(const std::string& reason) {
  if (std::getenv("CI") != nullptr) FAIL() << reason;
  GTEST_SKIP() << reason;
}

void RocrFixture::useVersion(const std::string& version) {
  version_ = version;
  if (version == "63" && std::string_view(HSAREPLAY_ROCM63).empty())
    skipOrFail("ROCm 6.3.3 is not installed; ci/setup installs it if micromamba is on the PATH");
}

Strings RocrFixture::onRocr(const Strings& command, const Strings& variables) const {
  const std::string libraries = version_ == "63" ? HSAREPLAY_ROCM63 "/lib" : "";
  return Strings{"env", "LD_LIBRARY_PATH=" + libraries} + variables + Strings{built("tests/simkfd/run")} +
         command;
}

void RocrFixture::recordWith(const Strings& options, const Strings& command, const Strings& variables) const {
  const Result result = run(recordingWith(options, command, variables));
  ASSERT_EQ(result.status, 0) << result;
}

void RocrFixture::expectReplaysOk(int seeds) const {
  for (int seed = 0; seed < seeds; ++seed) {
    const nlohmann::json report = replayOf(traces_, seed);
    ASSERT_EQ(report["verdict"], "ok") << report["stdout"].get<std::string>();
    ASSERT_EQ(report["status"], 0);
  }
}

std::map<std::string, int> kernelCounts(const nlohmann::json& info) {
  std::map<std::string, int> counts;
  for (const nlohmann::json& kernel : info["kernels"]) counts[kernel["demangled"]] = kernel["dispatches"];
  return counts;
}

}  // namespace hsareplay::test
