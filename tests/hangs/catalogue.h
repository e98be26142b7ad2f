// The fixtures of fixtures/hangs/fixtures.json, and the ways to run one.
#pragma once

#include "tests/integration/command.h"

namespace hsareplay::test {

enum class Form : std::uint8_t { Buggy, Fixed };

struct Finding : Result {
  nlohmann::json report;
};

class HangFixture {
 public:
  // The fixtures will run the programs of that build folder.
  static std::vector<HangFixture> all(const std::string& build = HSAREPLAY_BUILD_DIR);
  // Throws if there is none of that name.
  static HangFixture named(const std::string& name);

  std::string name() const { return entry_["name"]; }
  std::string mechanism() const { return entry_["mechanism"]; }
  // The verdict with its cause or rule, such as "hang: cycle".
  std::string expectedKind() const;
  // How many schedules `explore` runs from seed 0, up to and including the first that fails.
  int schedulesToFind() const { return entry_["schedules_to_find"]; }

  Strings commandLine(const std::string& verb, Form form, const Strings& options) const;
  // A failing schedule is written to the folder.
  Finding explore(Form form, int schedules, const TemporaryFolder& folder, int firstSeed = 0) const;
  Finding run(Form form, const Strings& options) const { return invoke("run", form, options); }

  // How the finding differs from the expected one, a line for each difference.
  std::string mismatchesOf(const Finding& finding) const;

 private:
  HangFixture(std::string build, nlohmann::json entry) : build_(std::move(build)), entry_(std::move(entry)) {}

  Finding invoke(const std::string& verb, Form form, const Strings& options) const;

  std::string build_;
  nlohmann::json entry_;
};

inline std::ostream& operator<<(std::ostream& out, const HangFixture& fixture) {
  return out << fixture.name();
}

// The same verdict, after the same steps of the runtime, for the same reason.
bool isSameFailure(const Finding& one, const Finding& other);

}  // namespace hsareplay::test
