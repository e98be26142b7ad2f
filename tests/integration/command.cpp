#include "tests/integration/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "os/error.h"
#include "os/process/reaper.h"

namespace hsareplay::test {
namespace {

template <class Condition>
void eventually(const std::string& what, Condition condition) {
  constexpr int kLimitMilliseconds = 120'000;
  for (int waited = 0; !condition(); ++waited) {
    if (waited == kLimitMilliseconds) throw Error("gave up waiting for " + what);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool isDead(pid_t process) {
  std::error_code error;
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/task", error)) {
    const std::string state = readFile(thread.path() / "stat");
    if (!state.empty() && state.find(") Z ") == std::string::npos) return false;
  }
  return true;
}

nlohmann::json parse(const std::string& text, const Result& result) {
  if (!nlohmann::json::accept(text))
    throw Error("no JSON, but status " + std::to_string(result.status) + " and: " + result.err);
  return nlohmann::json::parse(text);
}

}  // namespace

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::ostream& operator<<(std::ostream& out, const Result& result) {
  return out << "status " << result.status << "\nstdout:\n" << result.out << "stderr:\n" << result.err;
}

Running::Running(const Strings& command) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, (folder_ / "out").c_str(), O_WRONLY | O_CREAT,
                                   S_IRWXU);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (folder_ / "err").c_str(), O_WRONLY | O_CREAT,
                                   S_IRWXU);
  posix_spawn_file_actions_addchdir_np(&files, folder_.path().c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  Strings arguments = command;
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  const int error = posix_spawnp(&pid_, command.at(0).c_str(), &files, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw systemError("cannot run " + command.front(), error);
}

Running::~Running() {
  if (reaped_) return;
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

static pid_t childOf(pid_t parent) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string status = readFile(entry.path() / "status");
    if (status.find("\nPPid:\t" + std::to_string(parent) + '\n') == std::string::npos) continue;
    const pid_t child = std::stoi(entry.path().filename());
    return status.starts_with("Name:\t" + std::string(kReaperName) + '\n') ? childOf(child) : child;
  }
  throw Error("process " + std::to_string(parent) + " has no child");
}

pid_t Running::child() const { return childOf(pid_); }

Result Running::outputSoFar() const { return {0, readFile(folder_ / "out"), readFile(folder_ / "err")}; }

void Running::awaitOutput(std::string_view text) const {
  eventually(std::string(text), [&] { return outputSoFar().out.find(text) != std::string::npos; });
}

Result Running::wait() {
  int status = 0;
  reaped_ = ::waitpid(pid_, &status, 0) == pid_;
  Result result = outputSoFar();
  result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

void awaitDeath(pid_t process) {
  eventually("a process to die", [&] { return isDead(process); });
}

std::string built(std::string_view path) { return std::filesystem::path(HSAREPLAY_BUILD_DIR) / path; }

Strings mpirun() {
  Strings command{"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4"};
  for (const auto& [name, value] :
       {std::pair{"pml", "ob1"}, {"btl", "self,vader"}, {"plm", "isolated"}, {"mpi_yield_when_idle", "1"}})
    command = command + Strings{"--mca", name, value};
  return command;
}

Strings onLoopback(const Strings& command) {
  return Strings{"unshare", "-rn", "sh", "-c", R"(PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@")",
                 "-"} +
         command;
}

Strings withTmpfs(const std::string& folder, const std::string& size, const Strings& command) {
  std::filesystem::create_directories(folder);
  return Strings{"unshare",
                 "-rm",
                 "sh",
                 "-c",
                 R"(mount -t tmpfs -o "size=$1" none "$2" && shift 2 && exec "$@")",
                 "-",
                 size,
                 folder} +
         command;
}

nlohmann::json infoOf(const std::string& trace) {
  const Result result = run(hsareplay({"info", trace, "--json"}));
  return parse(result.out, result);
}

nlohmann::json replayOf(const std::string& trace, int seed) {
  const TemporaryFolder folder;
  const Result result =
      run(hsareplay({"replay", trace, "--seed", std::to_string(seed), "--report", folder / "report"}));
  nlohmann::json report = parse(readFile(folder / "report"), result);
  report["status"] = result.status;
  report["stdout"] = result.out;
  return report;
}

}  // namespace hsareplay::test
