// A program of the test kit's, whose one test runs the command in the variable SHELL_COMMAND.
#include <hsareplay/testkit.h>

#include <cstdlib>

using Kit = hsareplay::kit::Test;

HSAREPLAY_TEST(Kit, RunsACommand) {
  const char* command = std::getenv("SHELL_COMMAND");
  EXPECT_TRUE(command != nullptr && std::system(command) == 0);  // NOLINT(bugprone-command-processor)
}
