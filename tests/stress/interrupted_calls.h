// For tests that run interrupted_calls.cpp.
#pragma once

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {

inline Strings interruptedCalls(const Strings& arguments) {
  return Strings{built("tests/stress/interrupted_calls")} + arguments;
}

// The trace must be complete and well nested, and must have each handler's addition as a call of the
// program's.
inline void expectEveryHandlersCall(const Result& result, const std::string& traces) {
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, ::testing::Not(::testing::HasSubstr("stopped")));
  const TraceSource source = TraceSource::open(findOneTrace(traces));
  EXPECT_TRUE(summarize(source).complete);
  constexpr Word kByHandler = 1 << 24;
  long recorded = 0;
  for (TraceReader reader(source); const Event* event = reader.next();) {
    if (event->kind == Kind::Enter && event->function == FunctionId::hsa_signal_add_relaxed &&
        event->words[1] == kByHandler && event->origin == Origin::Program && event->tap == Tap::Upper)
      ++recorded;
  }
  EXPECT_GT(recorded, 0);
  EXPECT_THAT(result.out, ::testing::HasSubstr("PASS " + std::to_string(recorded) + '\n'));
}

}  // namespace hsareplay::test
