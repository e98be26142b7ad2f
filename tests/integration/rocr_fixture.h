// For tests that record on real ROCr, over the simulated driver.
#pragma once

#include <gmock/gmock.h>

#include "tests/integration/command.h"
#include "tests/support/trace_builder.h"

namespace hsareplay::test {

class RocrFixture : public ::testing::Test {
 protected:
  // "52" or "63". A version that is not installed skips the test, or in CI fails it.
  void useVersion(const std::string& version);
  static void skipOrFail(const std::string& reason);

  static std::string client(std::string_view name) { return built("tests/clients/" + std::string(name)); }
  std::string hipClient(const std::string& name) const { return client(name + '_' + version_); }
  static Strings job(const std::string& name, const std::string& argument) {
    return {client("hip_job"), client("kernel.hsaco"), name, argument};
  }
  static Strings scenario(const std::string& name, const std::string& argument = {}) {
    return {client("hsa_scenario"), client("kernel.hsaco"), name, argument};
  }

  // `variables` are NAME=VALUE.
  Strings onRocr(const Strings& command, const Strings& variables = {}) const;
  Strings recording(const Strings& command, const Strings& variables = {}) const {
    return recordingWith({}, command, variables);
  }
  Strings recordingWith(const Strings& options, const Strings& command, const Strings& variables = {}) const {
    return onRocr(hsareplay(Strings{"record", "-o", traces_} + options + Strings{"--"} + command), variables);
  }
  // The command must succeed.
  void recordWith(const Strings& options, const Strings& command, const Strings& variables = {}) const;
  void record(const Strings& command, const Strings& variables = {}) const {
    recordWith({}, command, variables);
  }

  std::vector<OwnedEvent> recordedEvents() const {
    return readEvents(TraceSource::open(findOneTrace(traces_)));
  }
  // With that many seeds.
  void expectReplaysOk(int seeds = 3) const;

  TemporaryFolder folder_;
  std::string traces_ = folder_ / "traces";
  std::string version_ = "52";
};

class OnBothVersions : public RocrFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};

inline const auto kBothVersions = ::testing::Values("52", "63");
inline std::string versionName(const ::testing::TestParamInfo<std::string>& info) {
  return "rocr" + info.param;
}

// From `info --json`, by demangled name.
std::map<std::string, int> kernelCounts(const nlohmann::json& info);

}  // namespace hsareplay::test
