#include "harness/suite/case_run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "harness/suite/file_difference.h"
#include "os/error.h"

namespace hsareplay::harness {
namespace {

// Nothing if it cannot be read.
std::optional<std::string> contentsOfFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) return std::nullopt;
  return std::string(std::istreambuf_iterator<char>(file), {});
}

std::string endOf(const std::string& text) {
  constexpr std::size_t kShown = 4096;
  return text.size() > kShown ? "..." + text.substr(text.size() - kShown) : text;
}

}  // namespace

CaseRun::CaseRun(const std::string& command, const TestCase& one, std::optional<std::uint64_t> seed)
    : case_(one), seed_(seed) {
  std::string folder = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "hsareplay-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw systemError("cannot create " + folder);
  folder_ = folder;
  std::filesystem::create_directory(folder_ / "work");

  std::vector<std::string> arguments{command,
                                     one.explores        ? "explore"
                                     : one.trace.empty() ? "run"
                                                         : "replay",
                                     "--report", folder_ / "report"};
  if (!one.trace.empty()) arguments.push_back(one.trace);
  if (one.explores) arguments.insert(arguments.end(), {"--jobs", "1"});
  if (seed) arguments.insert(arguments.end(), {"--seed", std::to_string(*seed)});
  arguments.insert(arguments.end(), one.options.begin(), one.options.end());
  if (one.trace.empty()) arguments.emplace_back("--");
  arguments.insert(arguments.end(), one.command.begin(), one.command.end());
  start(arguments);
}

void CaseRun::start(const std::vector<std::string>& arguments) {
  pid_ = ::fork();
  if (pid_ < 0) throw systemError("cannot start " + case_.name);
  ::setpgid(pid_, pid_);
  if (pid_ > 0) return;
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(::open((folder_ / "stdout").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRWXU), STDOUT_FILENO);
  ::dup2(::open((folder_ / "stderr").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRWXU), STDERR_FILENO);
  for (const auto& [name, value] : case_.variables) ::setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  if (::chdir((folder_ / "work").c_str()) == 0) ::execv(pointers.front(), pointers.data());
  std::perror("hsareplay: cannot start the case");
  ::_exit(1);
}

// The leader is reaped last, which keeps its group's number from being reused.
CaseRun::~CaseRun() {
  ::kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

bool CaseRun::isOver() {
  siginfo_t info{};
  hasEnded_ =
      ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
  return hasEnded_ || Clock::now() >= deadline();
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
      contentsOfFile(name == "stdout" ? folder_ / name : folder_ / "work" / name);
  if (!actual) return fmt::format("the run wrote no {}\n", name);
  const std::optional<std::string> expected = contentsOfFile(path);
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
  const std::string said =
      contentsOfFile(folder_ / "stdout").value_or("") + contentsOfFile(folder_ / "stderr").value_or("");
  const auto fail = [&](CaseResult::Status status, const std::string& why) {
    if (result.status == Passed)
      result.message = (case_.seeds.size() > 1 ? fmt::format("with seed {}: ", seed_.value_or(0)) : "") + why;
    result.status = std::max(result.status, status);
  };
  if (!hasEnded_)
    return fail(Failed, fmt::format("it was still running after {} s, its timeout\n{}",
                                    static_cast<double>(case_.timeLimit) / 1e9, endOf(said)));
  const Json report = Json::parse(contentsOfFile(folder_ / "report").value_or(""), nullptr, false);
  if (!report.is_object())
    return fail(Error, fmt::format("{}: it could not run: {}", case_.path, endOf(said)));
  if (const std::size_t at = said.find("hsareplay: the fault ");
      at != std::string::npos && report["verdict"] == "ok")
    return fail(Error, fmt::format("{}: {}", case_.path, said.substr(at)));
  if (const std::string wrong = judgeReport(report, said); !wrong.empty())
    return fail(Failed, wrong + endOf(said));
  std::string wrong;
  std::string updated;
  for (const std::string& name : case_.files) wrong += judgeFile(name, updates, updated);
  if (!wrong.empty()) fail(Failed, wrong);
  result.message += updated;
}

}  // namespace hsareplay::harness
