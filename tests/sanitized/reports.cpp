#include "tests/sanitized/reports.h"

#include <sstream>

namespace hsareplay::test {
namespace {

// Each access has a heading and then a stack, whose innermost frames may be TSan's interceptors.
bool isRaceWithOtherCode(const std::string& report) {
  if (!report.starts_with("WARNING: ThreadSanitizer: data race")) return false;
  std::istringstream lines(report);
  std::string line;
  const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
  while (std::getline(lines, line)) {
    if (!has(" of size ") || !has(" by ") || has("Location is")) continue;
    while (std::getline(lines, line) && (has("(libtsan.") || has("(libclang_rt.tsan"))) {
    }
    if (has(" #") && !has("(libhsareplay-")) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> reportsIn(const std::string& log) {
  std::vector<std::string> reports(1);
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line == "==================") {
      reports.emplace_back();
    } else if (!line.starts_with("ThreadSanitizer: reported ")) {
      reports.back() += line + '\n';
    }
  }
  std::erase_if(reports,
                [](const std::string& report) { return report.empty() || isRaceWithOtherCode(report); });
  return reports;
}

}  // namespace hsareplay::test
