// On a ROCr whose exports make no tail call, every call seems to come from ROCr itself.
#include <gtest/gtest.h>

#include <csignal>

#include "capture/tap/calls/origins.h"
#include "tests/newer/unoptimized_runtime.h"

namespace hsareplay::test {
namespace {

struct {
  const capture::Origins* origins = nullptr;
  capture::ThreadLog log;
  std::atomic<bool> interrupts;
} gTapped;

void enterTap(int /*argument*/) {
  gTapped.interrupts = gTapped.origins->interrupts(gTapped.log, toWord(__builtin_return_address(0)));
}

TEST(UnoptimizedRocr, ASignalHandlersCallIsToldFromTheRuntimesOwn) {
  static const capture::Origins kOrigins(static_cast<const RootTable*>(unoptimized::fillTable(enterTap)));
  gTapped.origins = &kOrigins;
  gTapped.log.insideCall = true;
  const auto interruptsAsHandler = [](unoptimized::Function handler) {
    const auto previous = std::signal(SIGUSR1, handler);
    EXPECT_EQ(std::raise(SIGUSR1), 0);
    EXPECT_EQ(std::signal(SIGUSR1, previous), handler);
    return gTapped.interrupts.load();
  };
  EXPECT_TRUE(interruptsAsHandler(unoptimized::exported()));
  EXPECT_FALSE(interruptsAsHandler(unoptimized::internal()));
  for (const unoptimized::Function function : {unoptimized::exported(), unoptimized::internal()}) {
    gTapped.interrupts = true;
    function(0);
    EXPECT_FALSE(gTapped.interrupts);
  }
}

}  // namespace
}  // namespace hsareplay::test
