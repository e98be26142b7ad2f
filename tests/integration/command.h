// Runs other programs, as a user would.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "tests/support/temporary_folder.h"

namespace hsareplay::test {

using Strings = std::vector<std::string>;

Strings operator+(Strings first, const Strings& second);

struct Result {
  int status = 0;  // As a shell reports it.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& out, const Result& result);

// In a process group of its own, which is killed if it is still there at the end.
class Running {
 public:
  explicit Running(const Strings& command);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();

  pid_t pid() const { return pid_; }
  // Its only child.
  pid_t child() const;

  // Until it has printed that on stdout. Throws if it never does.
  void awaitOutput(std::string_view text) const;
  Result wait();
  Result outputSoFar() const;

 private:
  TemporaryFolder folder_;
  pid_t pid_ = 0;
  bool reaped_ = false;
};

inline Result run(const Strings& command) { return Running(command).wait(); }

// Until it is a zombie, or gone.
void awaitDeath(pid_t process);

std::string built(std::string_view path);
inline Strings hsareplay(const Strings& arguments) { return Strings{built("bin/hsareplay")} + arguments; }

// In a network of its own, which has only the loopback interface; or with mounts of its own. It is root
// there.
Strings onLoopback(const Strings& command);
Strings withTmpfs(const std::string& folder, const std::string& size, const Strings& command);

// What `info --json` and `replay --report` give. Both throw if the command does not give JSON.
nlohmann::json infoOf(const std::string& trace);
nlohmann::json replayOf(const std::string& trace, int seed = 0);

}  // namespace hsareplay::test
