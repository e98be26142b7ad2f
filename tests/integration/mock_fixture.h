// For tests of what `hsareplay run` finds.
#pragma once

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {

class MockFixture : public RocrFixture {
 protected:
  struct Outcome : Result {
    nlohmann::json report;
  };

  Outcome reported(const std::string& verb, const Strings& arguments) const {
    const std::string path = folder_ / "report.json";
    std::filesystem::remove(path);
    Result result = run(hsareplay(Strings{verb, "--report", path} + arguments));
    return {std::move(result),
            std::filesystem::exists(path) ? nlohmann::json::parse(readFile(path)) : nlohmann::json()};
  }
  Outcome runFreely(const Strings& options, const Strings& command) const {
    return reported("run", options + Strings{"--"} + command);
  }
  Outcome runSeeded(const Strings& options, const Strings& command, int seed = 1) const {
    return runFreely(options + Strings{"--seed", std::to_string(seed)}, command);
  }

  // The options that give a run this scenario file.
  Strings withScenario(const std::string& text) const {
    writeFile(folder_ / "scenario.toml", text);
    return {"--scenario", folder_ / "scenario.toml"};
  }
};

}  // namespace hsareplay::test
