// Runs other programs, as a user would.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "tests/support/temporary_folder.h"

namespace hsareplay::test {

using Strings = std::vector<std::string>;

Strings operator+(Strings first, const Strings& second);

struct Result {
  int status = 0;  // The exit status, or 128 plus the number of the signal, as in a shell.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& out, const Result& result);

// A command in a process group of its own. The destructor kills the group unless wait() has returned.
class Running {
 public:
  explicit Running(const Strings& command);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();

  pid_t pid() const { return pid_; }
  // The command's only child process, or that one's if it is a reaper.
  pid_t child() const;

  // Waits until the command has printed the text on stdout. Throws after two minutes.
  void awaitOutput(std::string_view text) const;
  Result wait();
  Result outputSoFar() const;

 private:
  TemporaryFolder folder_;
  pid_t pid_ = 0;
  bool reaped_ = false;
};

inline Result run(const Strings& command) { return Running(command).wait(); }

// Waits until the process is a zombie or is gone.
void awaitDeath(pid_t process);

std::string built(std::string_view path);
inline Strings hsareplay(const Strings& arguments) { return Strings{built("bin/hsareplay")} + arguments; }

// These make the command run as root of a user namespace: with a network that has only the loopback
// interface, or with a tmpfs of that size on the folder.
Strings onLoopback(const Strings& command);
Strings withTmpfs(const std::string& folder, const std::string& size, const Strings& command);

// The start of a command that runs four ranks on this host. Use it inside onLoopback.
Strings mpirun();

// What `info --json` and `replay --report` give. Both throw if the command does not give JSON.
nlohmann::json infoOf(const std::string& trace);
nlohmann::json replayOf(const std::string& trace, int seed = 0);

}  // namespace hsareplay::test
