// A tool that runs the command in the variable SHELL_COMMAND when it is loaded.
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): ROCr's name.
extern "C" __attribute__((visibility("default"))) bool OnLoad() {
  const char* command = std::getenv("SHELL_COMMAND");
  return command != nullptr && std::system(command) == 0;  // NOLINT(bugprone-command-processor)
}
