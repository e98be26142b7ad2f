#include "harness/suite/case_run.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "harness/suite/file_difference.h"
#include "os/error.h"
#include "os/text/user_text.h"
#include "protocol/exit_status.h"

namespace hsareplay::harness {
namespace {

std::string endOf(const std::string& text) {
  constexpr std::size_t kShown = 4096;
  return text.size() > kShown ? "..." + text.substr(text.size() - kShown) : text;
}

}  // namespace

CaseRun::CaseRun(const std::string& command, const TestCase& one, std::optional<std::uint64_t> seed)
    : case_(one),
      seed_(seed),
      stdout_(File::open(folder_ / "stdout", O_RDWR | O_CREAT)),
      stderr_(File::open(folder_ / "stderr", O_RDWR | O_CREAT)),
      child_(childOptions(command)) {}

ChildProcess::Options CaseRun::childOptions(const std::string& command) const {
  const char* verb = case_.explores ? "explore" : case_.trace.empty() ? "run" : "replay";
  std::vector<std::string> words{command, verb, "--report", folder_ / "report"};
  if (!case_.trace.empty()) words.push_back(case_.trace);
  if (case_.explores) words.insert(words.end(), {"--jobs", "1"});
  if (seed_) words.insert(words.end(), {"--seed", std::to_string(*seed_)});
  words.insert(words.end(), case_.options.begin(), case_.options.end());
  if (case_.trace.empty()) words.emplace_back("--");
  words.insert(words.end(), case_.command.begin(), case_.command.end());
  std::filesystem::create_directory(folder_ / "work");
  return {.command = words,
          .variables = case_.variables,
          .output = stdout_.descriptor(),
          .errors = stderr_.descriptor(),
          .tree = ChildProcess::Tree::EndsWithOwner,
          .folder = folder_ / "work",
          .ownProcessGroup = true};
}

bool CaseRun::isOver() {
  child_.update();
  return child_.waitStatus() || Clock::now() >= deadline();
}

int CaseRun::statusExplainedBy(const Json& report) const {
  const bool isRun = !case_.explores && case_.trace.empty();
  const std::string verdict = report.value("verdict", "");
  return isRun             ? exitStatusOfRun(verdict, report.value("exit_status", 0))
         : verdict == "ok" ? kExitFine
                           : kExitFinding;
}

std::string CaseRun::judgeReport(const Json& report, const std::string& said) const {
  std::string wrong;
  const auto compare = [&](const char* key, const auto& expected) {
    if (const Json found = report.value(key, Json()); found != expected)
      wrong += fmt::format("{} is {}, and should be {}\n", key, serialize(found), serialize(expected));
  };
  compare("verdict", case_.verdict);
  if (case_.dispatches) compare("dispatches", *case_.dispatches);
  if (case_.exitStatus) compare("exit_status", *case_.exitStatus);
  for (const std::string& words : case_.says) {
    if (said.find(words) == std::string::npos)
      wrong += fmt::format("the output does not say {}\n", serialize(words));
  }
  return wrong;
}

std::string CaseRun::judgeFile(const std::string& name, bool updates, std::string& updated) const {
  std::filesystem::path path = std::filesystem::path(case_.path).replace_extension(".expected");
  if (case_.seeds.size() > 1) path /= fmt::format("seed-{}", seed_.value_or(0));
  path /= name;
  const std::optional<std::string> actual =
      readWholeFile(name == "stdout" ? folder_ / name : folder_ / "work" / name);
  if (!actual) return fmt::format("the run wrote no {}\n", name);
  const std::optional<std::string> expected = readWholeFile(path);
  const std::string difference = expected ? differenceBetween(*expected, *actual) : "";
  if (expected && difference.empty()) return {};
  if (!updates)
    return expected ? fmt::format("{} differs from {} {}", name, path.string(), difference)
                    : fmt::format("{} is missing; --update writes it\n", path.string());
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  if (!(std::ofstream(path, std::ios::binary) << *actual << std::flush))
    return fmt::format("{}\n", systemError("cannot write " + path.string()).what());
  updated += fmt::format("updated {}\n", path.string());
  return {};
}

void CaseRun::judge(CaseResult& result, bool updates) const {
  using enum CaseResult::Status;
  result.seconds += std::chrono::duration<double>(Clock::now() - start_).count();
  const std::string said = stdout_.text() + stderr_.text();
  const auto fail = [&](CaseResult::Status status, const std::string& why) {
    if (result.status == Passed)
      result.message = (case_.seeds.size() > 1 ? fmt::format("with seed {}: ", seed_.value_or(0)) : "") + why;
    result.status = std::max(result.status, status);
  };
  const std::optional<int> waitStatus = child_.waitStatus();
  if (!waitStatus)
    return fail(Failed, fmt::format("it was still running after {} s, its timeout\n{}",
                                    static_cast<double>(case_.timeLimit) / 1e9, endOf(said)));
  const Json report = Json::parse(readWholeFile(folder_ / "report").value_or(""), nullptr, false);
  if (!report.is_object() || report.contains("bad_input"))
    return fail(Error, fmt::format("{}: it could not run: {}", case_.path, endOf(said)));
  if (const int status = exitStatusOf(*waitStatus); status != statusExplainedBy(report)) {
    if (status == kExitBadInput) return fail(Error, fmt::format("{}: {}", case_.path, endOf(stderr_.text())));
    return fail(Failed, fmt::format("hsareplay exited with status {}, which its report does not explain\n{}",
                                    status, endOf(said)));
  }
  if (const std::string wrong = judgeReport(report, said); !wrong.empty())
    return fail(Failed, wrong + endOf(said));
  std::string wrong;
  std::string updated;
  for (const std::string& name : case_.files) wrong += judgeFile(name, updates, updated);
  if (!wrong.empty()) fail(Failed, wrong);
  result.message += updated;
}

}  // namespace hsareplay::harness
