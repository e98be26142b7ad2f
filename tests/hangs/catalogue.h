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
  // With the programs of that build folder.
  static std::vector<HangFixture> all(const std::string& build = HSAREPLAY_BUILD_DIR);

  std::string name() const { return entry_["name"]; }
  std::string mechanism() const { return entry_["mechanism"]; }
  // "hang: cycle"
  std::string expectedKind() const;

  Strings commandLine(const std::string& verb, Form form, const Strings& options) const;
  // A failing schedule is written to the folder.
  Finding explore(Form form, int schedules, const TemporaryFolder& folder) const;
  Finding run(Form form, const Strings& options) const { return invoke("run", form, options); }

  // What keeps that from being the expected finding; empty if it is.
  std::string flawsOf(const Finding& finding) const;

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
