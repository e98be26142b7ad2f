#include "harness/suite/suite_runner.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>
#include <vector>

#include "os/process/child_process.h"
#include "os/temporary_folder.h"
#include "os/text/printable.h"
#include "os/text/user_text.h"
#include "protocol/exit_status.h"

namespace hsareplay::harness {
namespace {

constexpr std::size_t kLinesShown = 5;
constexpr std::size_t kColumnsShown = 200;

std::vector<std::string> plainLinesOf(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines;
  for (auto& [number, line] : linesOf(text)) lines.push_back(std::move(line));
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

template <class Range>
std::size_t commonPrefix(const Range& one, const Range& other) {
  return static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
}

std::string shown(char mark, std::span<const std::string> lines, std::size_t column) {
  std::string text;
  for (const std::string& line : lines.first(std::min(lines.size(), kLinesShown))) {
    const std::size_t start = std::min(column, line.size());
    text +=
        fmt::format("{} {}{}{}\n", mark, start > 0 ? "..." : "", printable(line.substr(start, kColumnsShown)),
                    line.size() - start > kColumnsShown ? "..." : "");
  }
  return lines.size() > kLinesShown ? text + fmt::format("{} and {} more\n", mark, lines.size() - kLinesShown)
                                    : text;
}

// A few lines for a person, or nothing if the two are the same. Of text, a byte order mark and the kind of
// line end do not count.
std::string differenceBetween(std::string_view expected, std::string_view actual) {
  if (expected == actual) return {};
  if (expected.find('\0') != std::string_view::npos || actual.find('\0') != std::string_view::npos)
    return fmt::format("at byte {}; it has {} bytes, and should have {}\n", commonPrefix(expected, actual),
                       actual.size(), expected.size());
  std::vector<std::string> old = plainLinesOf(expected);
  std::vector<std::string> now = plainLinesOf(actual);
  if (old == now) return {};
  const std::size_t first = commonPrefix(old, now);
  for (; old.size() > first && now.size() > first && old.back() == now.back(); now.pop_back()) old.pop_back();
  const std::size_t column =
      old.size() > first && now.size() > first ? commonPrefix(old[first], now[first]) : 0;
  const std::size_t from = column < kColumnsShown * 3 / 4 ? 0 : column - kColumnsShown / 4;
  return fmt::format("from line {}\n{}{}", first + 1, shown('-', std::span(old).subspan(first), from),
                     shown('+', std::span(now).subspan(first), from));
}

std::string endOf(const std::string& text) {
  constexpr std::size_t kShown = 4096;
  return text.size() > kShown ? "..." + text.substr(text.size() - kShown) : text;
}

// One run of a case, with one of its seeds: this command again, in an empty folder and a process group of its
// own. No process of the run outlives this object.
class CaseRun {
 public:
  using Clock = std::chrono::steady_clock;

  CaseRun(const std::string& command, const TestCase& one, std::optional<std::uint64_t> seed)
      : case_(one),
        seed_(seed),
        stdout_(File::open(folder_ / "stdout", O_RDWR | O_CREAT)),
        stderr_(File::open(folder_ / "stderr", O_RDWR | O_CREAT)),
        child_(childOptions(command)) {}

  // Also true when its time is up.
  bool isOver() {
    child_.update();
    return child_.waitStatus() || Clock::now() >= deadline();
  }
  int exitDescriptor() const { return child_.exitDescriptor(); }
  Clock::time_point deadline() const { return start_ + std::chrono::nanoseconds(case_.timeLimit); }

  // Adds this run to the case's result. With `updates`, its files become the expected ones if all else is
  // right.
  void judge(CaseResult& result, bool updates) const {
    using enum CaseResult::Status;
    result.seconds += std::chrono::duration<double>(Clock::now() - start_).count();
    const std::string said = stdout_.text() + stderr_.text();
    const auto fail = [&](CaseResult::Status status, const std::string& why) {
      if (result.status == Passed)
        result.message =
            (case_.seeds.size() > 1 ? fmt::format("with seed {}: ", seed_.value_or(0)) : "") + why;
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
      if (status == kExitBadInput)
        return fail(Error, fmt::format("{}: {}", case_.path, endOf(stderr_.text())));
      return fail(Failed,
                  fmt::format("hsareplay exited with status {}, which its report does not explain\n{}",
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

 private:
  ChildProcess::Options childOptions(const std::string& command) const {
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

  int statusExplainedBy(const Json& report) const {
    const bool isRun = !case_.explores && case_.trace.empty();
    const std::string verdict = report.value("verdict", "");
    return isRun             ? exitStatusOfRun(verdict, report.value("exit_status", 0))
           : verdict == "ok" ? kExitFine
                             : kExitFinding;
  }

  std::string judgeReport(const Json& report, const std::string& said) const {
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

  std::string judgeFile(const std::string& name, bool updates, std::string& updated) const {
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

  const TestCase& case_;
  const std::optional<std::uint64_t> seed_;
  const Clock::time_point start_ = Clock::now();
  const TemporaryFolder folder_;
  const File stdout_;
  const File stderr_;
  ChildProcess child_;
};

}  // namespace

std::vector<CaseResult> runCases(const std::vector<TestCase>& cases, const std::string& command,
                                 unsigned jobs, bool updates,
                                 const std::function<void(const CaseResult&)>& onResult) {
  std::vector<CaseResult> results;
  std::vector<std::size_t> runsLeft(cases.size());
  std::deque<std::pair<std::size_t, std::optional<std::uint64_t>>> waiting;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const TestCase& one = cases[i];
    results.push_back({one.name, one.path});
    if (!one.mistake.empty()) {
      onResult(results[i] = {one.name, one.path, CaseResult::Status::Error, one.mistake + '\n'});
      continue;
    }
    for (const std::uint64_t seed : one.seeds) waiting.emplace_back(i, seed);
    if (one.seeds.empty()) waiting.emplace_back(i, std::nullopt);
    runsLeft[i] = std::max<std::size_t>(one.seeds.size(), 1);
  }

  const CaughtSignals signals;
  std::list<std::pair<std::size_t, CaseRun>> running;
  while (!waiting.empty() || !running.empty()) {
    for (; !waiting.empty() && running.size() < jobs; waiting.pop_front()) {
      const auto [i, seed] = waiting.front();
      running.emplace_back(std::piecewise_construct, std::tuple(i),
                           std::forward_as_tuple(command, cases[i], seed));
    }
    auto deadline = CaseRun::Clock::time_point::max();
    std::vector<int> watched{signals.descriptor()};
    for (const auto& [i, run] : running) {
      deadline = std::min(deadline, run.deadline());
      watched.push_back(run.exitDescriptor());
    }
    awaitReadable(watched, deadline - CaseRun::Clock::now());
    if (awaitReadable({signals.descriptor()}, {})) break;
    running.remove_if([&](std::pair<std::size_t, CaseRun>& entry) {
      auto& [i, run] = entry;
      if (!run.isOver()) return false;
      run.judge(results[i], updates);
      if (--runsLeft[i] == 0) onResult(results[i]);
      return true;
    });
  }
  return results;
}

}  // namespace hsareplay::harness
