#include "os/process/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/error.h"

namespace hsareplay {
namespace {

std::vector<std::string> environmentWith(const std::map<std::string, std::string>& variables) {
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

}  // namespace

Child::Child(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables,
             const Options& options) {
  // If SIGCHLD were ignored, the kernel would discard the command's status.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ})
    sigaddset(&handled, number);
  signals_ = File(::signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK), "signals");
  if (!signals_) throw systemError("cannot watch for signals");
  pthread_sigmask(SIG_BLOCK, &handled, &previousMask_);
  const int error = options.body ? fork(variables, options) : spawn(command, variables, options);
  if (error == 0) return;
  pthread_sigmask(SIG_SETMASK, &previousMask_, nullptr);
  throw systemError(options.body ? "cannot fork" : "cannot run " + command.front(), error);
}

int Child::fork(const std::map<std::string, std::string>& variables, const Options& options) {
  static_cast<void>(std::fflush(nullptr));
  pid_ = ::fork();
  if (pid_ != 0) return pid_ < 0 ? errno : 0;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  signals_ = {};
  pthread_sigmask(SIG_SETMASK, &previousMask_, nullptr);
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(options.output.value_or(stream), stream);
  const int status = options.body();
  // The exit handlers are the parent's.
  static_cast<void>(std::fflush(nullptr));
  ::_exit(status);
}

int Child::spawn(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables,
                 const Options& options) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &previousMask_);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (options.output) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
      posix_spawn_file_actions_adddup2(&actions, *options.output, stream);
  }
  std::vector<std::string> arguments = command;
  std::vector<std::string> environment = environmentWith(variables);
  constexpr unsigned kQuery = 0xffffffff;
  const auto persona = static_cast<unsigned>(::personality(kQuery));
  if (options.fixedAddresses) ::personality(persona | ADDR_NO_RANDOMIZE);
  const int error = ::posix_spawnp(&pid_, command.front().c_str(), &actions, &attributes,
                                   pointersTo(arguments).data(), pointersTo(environment).data());
  if (options.fixedAddresses) ::personality(persona);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return error;
}

Child::~Child() {
  handleSignals();
  pthread_sigmask(SIG_SETMASK, &previousMask_, nullptr);
}

void Child::handleSignals() {
  signalfd_siginfo info{};
  while (::read(descriptor(), &info, sizeof info) == sizeof info) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
      endingSignal_ = number;
    if (number == SIGCHLD) {
      if (int status = 0; !waitStatus_ && ::waitpid(pid_, &status, WNOHANG) == pid_) waitStatus_ = status;
    } else if (number == SIGPIPE || number == SIGXFSZ) {
      continue;  // Our own write failed, and says so itself.
    } else if (waitStatus_) {
      interrupted_ = interrupted_ || (number != SIGUSR1 && number != SIGUSR2);
    } else if (info.ssi_code != SI_KERNEL) {
      ::kill(pid_, number);  // What the terminal sends, the command has had too.
    }
  }
}

int exitStatusOf(int waitStatus) {
  return WIFSIGNALED(waitStatus) ? 128 + WTERMSIG(waitStatus) : WEXITSTATUS(waitStatus);
}

}  // namespace hsareplay
