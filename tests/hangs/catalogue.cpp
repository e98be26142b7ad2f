#include "tests/hangs/catalogue.h"

#include <set>
#include <sstream>

namespace hsareplay::test {
namespace {

Strings wordsOf(const std::string& line, Form form) {
  constexpr std::string_view kPlaceholder = "FORM";
  Strings words;
  std::istringstream stream(line);
  for (std::string word; stream >> word;) {
    if (const std::size_t at = word.find(kPlaceholder); at != std::string::npos)
      word.replace(at, kPlaceholder.size(), form == Form::Buggy ? "buggy" : "fixed");
    words.push_back(word);
  }
  return words;
}

// The program is to blame only if nobody else has added a wait on the way to the cause.
bool blames(const nlohmann::json& report, const std::string& origin) {
  std::set<std::string> origins;
  for (const nlohmann::json& wait : report["waits"]) {
    if (wait["leads_to_cause"]) origins.insert(wait["origin"].get<std::string>());
  }
  return origins.contains(origin) && (origin != "program" || origins.size() == 1);
}

}  // namespace

std::vector<HangFixture> HangFixture::all(const std::string& build) {
  std::vector<HangFixture> fixtures;
  for (const nlohmann::json& entry :
       nlohmann::json::parse(readFile(HSAREPLAY_SOURCE_DIR "/fixtures/hangs/fixtures.json")))
    fixtures.push_back({std::filesystem::absolute(build), entry});
  return fixtures;
}

HangFixture HangFixture::named(const std::string& name) {
  for (const HangFixture& fixture : all()) {
    if (fixture.name() == name) return fixture;
  }
  throw std::invalid_argument("fixtures.json has no fixture named " + name);
}

std::string HangFixture::expectedKind() const {
  const nlohmann::json& expected = entry_["expect"];
  const std::string detail = expected.value("cause", expected.value("rule", ""));
  return expected["verdict"].get<std::string>() + (detail.empty() ? "" : ": " + detail);
}

Strings HangFixture::commandLine(const std::string& verb, Form form, const Strings& options) const {
  const Strings start{"env", "-C", build_ + "/fixtures/hangs", build_ + "/bin/hsareplay", verb};
  const Strings bug = wordsOf(form == Form::Buggy ? entry_.value("buggy_options", "") : "", form);
  return start + options + wordsOf(entry_["options"], form) + bug + Strings{"--"} +
         wordsOf(entry_["command"], form);
}

Finding HangFixture::invoke(const std::string& verb, Form form, const Strings& options) const {
  const TemporaryFolder folder;
  const std::string report = folder / "report.json";
  Result result = test::run(commandLine(verb, form, Strings{"--report", report} + options));
  return {std::move(result), std::filesystem::exists(report) ? nlohmann::json::parse(readFile(report))
                                                             : nlohmann::json::object()};
}

Finding HangFixture::explore(Form form, int schedules, const TemporaryFolder& folder, int firstSeed) const {
  return invoke(
      "explore", form,
      {"--seed", std::to_string(firstSeed), "--schedules", std::to_string(schedules), "-o", folder.path()});
}

std::string HangFixture::mismatchesOf(const Finding& finding) const {
  const nlohmann::json& expected = entry_["expect"];
  std::string mismatches;
  for (const char* key : {"verdict", "cause", "rule"}) {
    if (finding.report.value(key, "") != expected.value(key, ""))
      mismatches += std::string("the ") + key + " is not \"" + expected.value(key, "") + "\"\n";
  }
  std::string said = finding.report.value("message", "");
  for (const std::string note : finding.report.value("notes", nlohmann::json::array())) said += '\n' + note;
  for (const std::string words : expected["words"]) {
    if (said.find(words) == std::string::npos) mismatches += "the report lacks: " + words + '\n';
  }
  if (const std::string words = expected.value("prints", ""); finding.err.find(words) == std::string::npos)
    mismatches += "it did not print: " + words + '\n';
  if (mismatches.empty() && expected.contains("blames") && !blames(finding.report, expected["blames"]))
    mismatches += "the waits do not blame the " + expected["blames"].get<std::string>() + '\n';
  return mismatches;
}

bool isSameFailure(const Finding& one, const Finding& other) {
  return std::ranges::all_of(
      Strings{"verdict", "cause", "rule", "digest", "message"},
      [&](const std::string& key) { return one.report.value(key, "") == other.report.value(key, ""); });
}

}  // namespace hsareplay::test
