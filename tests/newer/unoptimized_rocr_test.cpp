// On a ROCr whose exports make no tail call, every call seems to come from ROCr itself.
#include <gtest/gtest.h>

#include <csignal>

#include "capture/tap/calls/origins.h"
#include "tests/newer/unoptimized_runtime.h"

namespace hsareplay::test {
namespace {

TEST(UnoptimizedRocr, ASignalHandlersCallIsToldFromTheRuntimesOwn) {
  static capture::ThreadLog log;
  static std::atomic<bool> interrupts;
  static const capture::Origins* origins = nullptr;
  const capture::Origins found(static_cast<const RootTable*>(unoptimized::fillTable(
      [](int /*argument*/) { interrupts = origins->interrupts(log, toWord(__builtin_return_address(0))); })));
  origins = &found;
  log.insideCall = true;
  const auto interruptsAsHandler = [](unoptimized::Function handler) {
    const auto previous = std::signal(SIGUSR1, handler);
    EXPECT_EQ(std::raise(SIGUSR1), 0);
    EXPECT_EQ(std::signal(SIGUSR1, previous), handler);
    return interrupts.load();
  };
  EXPECT_TRUE(interruptsAsHandler(unoptimized::exported()));
  EXPECT_FALSE(interruptsAsHandler(unoptimized::internal()));
  for (const unoptimized::Function function : {unoptimized::exported(), unoptimized::internal()}) {
    interrupts = true;
    function(0);
    EXPECT_FALSE(interrupts);
  }
}

}  // namespace
}  // namespace hsareplay::test
