// Telling a POSIX signal handler from ordinary code.
#include "os/process/signal_context.h"

#include <gtest/gtest.h>

#include <array>
#include <csignal>

#include "os/types.h"

namespace hsareplay {
namespace {

TEST(SignalContext, AHandlerIsKnownAsOneOnlyWhileItRuns) {
  static volatile bool wasInHandler = false;
  EXPECT_FALSE(isInSignalHandler());
  const auto before = std::signal(SIGUSR2, [](int /*number*/) { wasInHandler = isInSignalHandler(); });
  ASSERT_EQ(std::raise(SIGUSR2), 0);
  ASSERT_NE(std::signal(SIGUSR2, before), SIG_ERR);
  EXPECT_TRUE(wasInHandler);
  EXPECT_FALSE(searchForSignalHandler());
}

// In a handler's frame, the number 51 is the code segment, and a pointer to the stack lies five words on.
TEST(SignalContext, VariablesThatResembleAHandlersFrameAreNone) {
  std::array<volatile Word, 128> variables{51, 0, 0, 1};
  variables[5] = reinterpret_cast<Word>(&variables[8]);
  EXPECT_FALSE(searchForSignalHandler());
  EXPECT_EQ(Word{variables[0]}, 51);
}

}  // namespace
}  // namespace hsareplay
