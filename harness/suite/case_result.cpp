#include "harness/suite/case_result.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace hsareplay::harness {
namespace {

constexpr std::array<std::string_view, 3> kStatusNames{"passed", "failed", "error"};

// XML has no way to hold most control characters, or bytes that are not UTF-8.
std::string xmlText(const std::string& text, bool inAttribute) {
  const std::string valid = Json::parse(serialize(text));
  std::string escaped;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto c = static_cast<unsigned char>(valid[i]);
    const bool isNoncharacter =
        valid.compare(i, 3, "\xef\xbf\xbe") == 0 || valid.compare(i, 3, "\xef\xbf\xbf") == 0;
    if (isNoncharacter) {
      escaped += "\ufffd";
      i += 2;
    } else if (c < ' ' && c != '\n' && c != '\t') {
      escaped += fmt::format("\\x{:02x}", c);
    } else if (c == '<' || c == '>' || c == '&' || c == '"' || (c < ' ' && inAttribute)) {
      escaped += fmt::format("&#{};", c);
    } else {
      escaped += valid[i];
    }
  }
  return escaped;
}

}  // namespace

std::string_view nameOf(CaseResult::Status status) {
  return kStatusNames.at(static_cast<std::size_t>(status));
}

std::string resultsJson(const std::vector<CaseResult>& results) {
  Json cases = Json::array();
  for (const auto& [name, path, status, message, seconds] : results)
    cases.push_back({{"name", name},
                     {"file", path},
                     {"status", nameOf(status)},
                     {"message", message},
                     {"seconds", seconds}});
  return serialize({{"cases", cases}}, 2) + '\n';
}

std::vector<CaseResult> resultsIn(const Json& json) {
  std::vector<CaseResult> results;
  for (const Json& one : json.at("cases")) {
    const auto status =
        std::ranges::find(kStatusNames.begin(), kStatusNames.end() - 1, one.at("status").get<std::string>());
    results.push_back({one.at("name"), one.at("file"),
                       static_cast<CaseResult::Status>(status - kStatusNames.begin()), one.at("message"),
                       one.at("seconds")});
  }
  return results;
}

std::string resultsJunit(const std::string& suite, const std::vector<CaseResult>& results) {
  using enum CaseResult::Status;
  std::string cases;
  double total = 0;
  for (const auto& [name, path, status, message, seconds] : results) {
    total += seconds;
    cases += fmt::format(R"(    <testcase name="{}" classname="{}" file="{}" time="{:.3f}")",
                         xmlText(name, true), xmlText(suite, true), xmlText(path, true), seconds);
    cases += status == Passed
                 ? "/>\n"
                 : fmt::format(">\n      <{0} message=\"{1}\">{2}</{0}>\n    </testcase>\n",
                               status == Failed ? "failure" : "error",
                               xmlText(message.substr(0, message.find('\n')), true), xmlText(message, false));
  }
  const std::string counts =
      fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}" time="{:.3f}")", xmlText(suite, true),
                  results.size(), std::ranges::count(results, Failed, &CaseResult::status),
                  std::ranges::count(results, Error, &CaseResult::status), total);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n{1}  "
      "</testsuite>\n</testsuites>\n",
      counts, cases);
}

}  // namespace hsareplay::harness
