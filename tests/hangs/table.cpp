// Measures the fixtures, and prints the table of docs/hang-fixtures.md.
//
// Usage: hang_table [BUILD_FOLDER [FIXTURE...]]
#include <fmt/core.h>

#include "tests/hangs/catalogue.h"

namespace hsareplay::test {
namespace {

constexpr int kSchedules = 1000;
constexpr int kRepeats = 100;
// A plain run that hangs takes its timeout, so counting stops after kEnoughPlainFailures of them.
constexpr int kPlainRuns = 100;
constexpr int kEnoughPlainFailures = 20;

std::string plainRuns(const HangFixture& fixture) {
  int runs = 0;
  int failures = 0;
  for (; runs < kPlainRuns && failures < kEnoughPlainFailures; ++runs) {
    const Finding finding = fixture.run(Form::Buggy, {"--hang-timeout", "200ms"});
    failures += fixture.expectedKind().starts_with(finding.report.value("verdict", "none")) ? 1 : 0;
  }
  return fmt::format("{} of {}", failures, runs);
}

// Returns whether the fixture behaves as its entry in fixtures.json says.
bool printRow(const HangFixture& fixture) {
  const TemporaryFolder folder;
  const Finding found = fixture.explore(Form::Buggy, kSchedules, folder);
  const bool asExpected = fixture.mismatchesOf(found).empty();
  int repeats = 0;
  for (int i = 0; asExpected && i < kRepeats; ++i)
    repeats +=
        isSameFailure(found, fixture.run(Form::Buggy, {"--schedule", found.report["schedule"]})) ? 1 : 0;
  const Finding fixed = fixture.explore(Form::Fixed, kSchedules, folder);
  const int clean = fixed.report.value("schedules", 1) - (fixed.status == 0 ? 0 : 1);

  fmt::print("| `{}` | {} | {} | {} | {} | {} | {} |\n", fixture.name(), fixture.mechanism(),
             fixture.expectedKind(), asExpected ? found.report["schedules"].dump() : "not found", repeats,
             clean, plainRuns(fixture));
  static_cast<void>(std::fflush(stdout));
  return repeats == kRepeats && clean == kSchedules && found.report["schedules"] == fixture.schedulesToFind();
}

}  // namespace
}  // namespace hsareplay::test

int main(int argc, char** argv) try {
  using namespace hsareplay::test;
  const Strings names(argv + std::min(argc, 2), argv + argc);
  fmt::print(
      "| Fixture | Mechanism | Finding | Schedules to find it | Repeats, of {} | Fixed: clean, of {} | "
      "Plain runs that fail |\n|---|---|---|--:|--:|--:|--:|\n",
      kRepeats, kSchedules);
  bool allWell = true;
  for (const HangFixture& fixture : HangFixture::all(argc > 1 ? argv[1] : HSAREPLAY_BUILD_DIR)) {
    if (names.empty() || std::ranges::count(names, fixture.name()) > 0)
      allWell = printRow(fixture) && allWell;
  }
  return allWell ? 0 : 1;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "hang_table: %s\n", error.what()));
  return 2;
}
