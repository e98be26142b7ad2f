#include "os/process/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "os/error.h"
#include "os/process/reaper.h"
#include "os/process/signals_blocked.h"
#include "os/process/system_calls.h"

namespace hsareplay {
namespace {

std::vector<std::string> environmentWith(const Variables& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : variables) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawnCommand(const ChildProcess::Options& options, const sigset_t& mask) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | (options.ownProcessGroup ? POSIX_SPAWN_SETPGROUP : 0));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (options.output) {
    posix_spawn_file_actions_adddup2(&actions, *options.output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, options.errors.value_or(*options.output), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  std::vector<std::string> arguments = options.command;
  std::vector<std::string> environment = environmentWith(options.variables);
  constexpr unsigned kQuery = 0xffffffff;
  const auto persona = static_cast<unsigned>(::personality(kQuery));
  if (options.fixedAddresses) ::personality(persona | ADDR_NO_RANDOMIZE);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, arguments.front().c_str(), &actions, &attributes,
                                   pointersTo(arguments).data(), pointersTo(environment).data());
  if (options.fixedAddresses) ::personality(persona);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return error == 0 ? pid : -error;
}

// An exception must not unwind into the frames that the fork has copied from its parent.
[[noreturn]] void runBody(const ChildProcess::Options& options) noexcept {
  for (const auto& [name, value] : options.variables) ::setenv(name.c_str(), value.c_str(), 1);
  if (options.output) {
    ::dup2(*options.output, STDOUT_FILENO);
    ::dup2(options.errors.value_or(*options.output), STDERR_FILENO);
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  }
  const int status = options.body();
  // The exit handlers are the parent's.
  static_cast<void>(std::fflush(nullptr));
  ::_exit(status);
}

// A pidfd, or where the kernel or a container's filter has none, a timer that ticks every 10 ms.
File exitWatchFor(pid_t pid) {
  constexpr long kPidfdOpen = 434;
  if (const long pidfd = kernel::call(kPidfdOpen, pid); pidfd >= 0) return {static_cast<int>(pidfd), "pidfd"};
  File timer(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timer");
  const itimerspec ticks{kernel::timespecOf(kSecond / 100), kernel::timespecOf(kSecond / 1000)};
  if (::timerfd_settime(timer.descriptor(), 0, &ticks, nullptr) != 0)
    throw systemError("cannot watch for the command's exit");
  return timer;
}

// Nothing if the reaper has exited.
std::optional<int> readFromReaper(const File& pipe) {
  int value = 0;
  const bool isRead = TEMP_FAILURE_RETRY(::read(pipe.descriptor(), &value, sizeof value)) == sizeof value;
  return isRead ? std::optional(value) : std::nullopt;
}

}  // namespace

ChildProcess::ChildProcess(const Options& options) : tree_(options.tree) {
  if (!options.folder.empty() && tree_ == Tree::Left)
    throw Error("a child process in another folder needs a tree that can be ended");
  // If SIGCHLD were ignored, the kernel would discard the child's status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  if (options.forwardsSignals) signals_.emplace();
  // A fork would print again what is buffered.
  if (options.body) static_cast<void>(std::fflush(nullptr));
  {
    const SignalsBlocked blocked;
    pid_ = tree_ == Tree::Left ? start(options, blocked.previous())
                               : startUnderReaper(options, blocked.previous());
  }
  if (pid_ < 0) {
    if (reaper_ > 0) TEMP_FAILURE_RETRY(::waitpid(reaper_, nullptr, 0));
    throw systemError(options.body ? "cannot fork" : "cannot run " + options.command.front(), -pid_);
  }
  if (tree_ == Tree::Left) exit_ = exitWatchFor(pid_);
  if (signals_) signals_->catchIgnoredAndBlockedToo();
}

pid_t ChildProcess::start(const Options& options, const sigset_t& mask) {
  if (!options.body) return spawnCommand(options, mask);
  const pid_t parent = ::getpid();
  if (const pid_t pid = ::fork(); pid != 0) return pid < 0 ? -errno : pid;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  if (signals_) signals_->restoreHandlers();
  exit_ = {};
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  runBody(options);
}

pid_t ChildProcess::startUnderReaper(const Options& options, const sigset_t& mask) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return -errno;
  exit_ = File(ends[0], "the reaper's pipe");
  File report(ends[1], "the reaper's pipe");
  const pid_t owner = ::getpid();
  reaper_ = ::fork();
  if (reaper_ < 0) return -errno;
  // Each process keeps only its own end, and start() closes exit_ in the fork that runs a body.
  if (reaper_ == 0) {
    exit_ = std::move(report);
    runReaper(owner, tree_ == Tree::EndsWithOwner, ends[1], [&] {
      // The reaper changes the folder, because posix_spawn can do so only since glibc 2.29.
      return options.folder.empty() || ::chdir(options.folder.c_str()) == 0 ? start(options, mask) : -errno;
    });
  }
  report = {};
  return readFromReaper(exit_).value_or(-ECHILD);
}

ChildProcess::~ChildProcess() {
  if (tree_ == Tree::EndsWithOwner) kill();
  if (reaper_ > 0) {
    ::kill(reaper_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(reaper_, nullptr, 0));
  }
  update();
}

void ChildProcess::update() {
  if (awaitReadable({exitDescriptor()}, {})) {
    // If a preloaded library has reaped the child, its status is lost, and must not pass for success.
    int status = W_EXITCODE(255, 0);
    if (tree_ != Tree::Left) {
      waitStatus_ = readFromReaper(exit_).value_or(SIGKILL);
    } else if (::waitpid(pid_, &status, WNOHANG) != 0 && !WIFSTOPPED(status)) {
      // A stop is one that this process has caused, in order to read a stack.
      waitStatus_ = status;
    } else {
      Word ticks = 0;
      [[maybe_unused]] const ssize_t got = ::read(exit_.descriptor(), &ticks, sizeof ticks);
    }
  }
  while (const std::optional<siginfo_t> info = signals_ ? signals_->take() : std::nullopt) {
    const int number = info->si_signo;
    if (number == SIGPIPE || number == SIGXFSZ) continue;  // Our own write failed, and reports that itself.
    if (number != SIGUSR1 && number != SIGUSR2) {
      endingSignal_ = number;
      interrupted_ = waitStatus_.has_value();
    }
    // The terminal signals the whole process group, so the child has had those already.
    if (!waitStatus_ && info->si_code != SI_KERNEL) ::kill(pid_, number);
  }
}

bool ChildProcess::await(std::vector<int> descriptors, std::chrono::nanoseconds most) {
  descriptors.insert(descriptors.end(), {exitDescriptor(), signals_ ? signals_->descriptor() : -1});
  const bool hasNews = awaitReadable(descriptors, most);
  if (hasNews) update();
  return hasNews;
}

int ChildProcess::wait() {
  while (!waitStatus_) await();
  return waitStatus_.value_or(0);
}

void ChildProcess::kill() {
  if (reaper_ > 0) {
    killTree();
  } else if (!waitStatus_) {
    ::kill(pid_, SIGKILL);
  }
}

int ChildProcess::killTree() {
  int status = 0;
  ::kill(reaper_, kKillTreeSignal);
  TEMP_FAILURE_RETRY(::waitpid(reaper_, &status, 0));
  reaper_ = 0;
  update();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

int ChildProcess::endLeftovers(std::chrono::nanoseconds patience) {
  if (reaper_ <= 0) return 0;
  // The reaper has nothing more to say, so its pipe is readable once it has exited.
  const auto treeEnds = [&] { return awaitReadable({exit_.descriptor()}, patience); };
  if (endingSignal_ != 0 || !treeEnds()) {
    ::kill(reaper_, kTerminateTreeSignal);
    treeEnds();
  }
  return killTree();
}

bool awaitReadable(const std::vector<int>& descriptors, std::chrono::nanoseconds most) {
  std::vector<pollfd> watched;
  watched.reserve(descriptors.size());
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  const timespec time = kernel::timespecOf(static_cast<Word>(std::max<std::int64_t>(most.count(), 0)));
  return ::ppoll(watched.data(), watched.size(), &time, nullptr) > 0;
}

int exitStatusOf(int waitStatus) {
  return WIFSIGNALED(waitStatus) ? 128 + WTERMSIG(waitStatus) : WEXITSTATUS(waitStatus);
}

}  // namespace hsareplay
