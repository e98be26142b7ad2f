#include <gmock/gmock.h>

#include "tests/support/trace_builder.h"
#include "trace/text/trace_diff.h"

namespace hsareplay::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;

enum class Freed { Early, Late, InHandler, Never };

// A handler runs on thread 1, and then thread 0 unlocks some memory.
TraceSource traceWhereABufferIs(Freed freed) {
  constexpr Word kSignal = 0x100;
  TraceBuilder trace = TraceBuilder::onMachineOf(HSAREPLAY_FORMAT_1_TRACE);
  const auto freeIf = [&](Freed place) {
    if (freed == place) trace.call(FunctionId::hsa_amd_memory_pool_free, {0x7000});
  };
  trace.createSignal(kSignal, 0).call(FunctionId::hsa_amd_signal_async_handler, {kSignal, 0, 0, 1, 1});
  trace.onThread(1).add(Kind::CallbackEnter, FunctionId::hsa_amd_signal_async_handler, {1, 0});
  freeIf(Freed::InHandler);
  trace.add(Kind::CallbackReturn, FunctionId::hsa_amd_signal_async_handler, {0}).onThread(0);
  freeIf(Freed::Early);
  trace.call(FunctionId::hsa_amd_memory_unlock, {0x9000});
  freeIf(Freed::Late);
  return trace.source(endingWith(fb::Reason::Exited));
}

std::vector<Difference> differencesBetween(Freed first, Freed second) {
  return compare(traceWhereABufferIs(first), traceWhereABufferIs(second)).differences;
}

TEST(Diff, ABufferThatAHandlerFreesMayBeFreedAnywhereInTheOtherRun) {
  EXPECT_THAT(differencesBetween(Freed::InHandler, Freed::Early), IsEmpty());
  EXPECT_THAT(differencesBetween(Freed::Late, Freed::InHandler), IsEmpty());
}

TEST(Diff, ABufferThatOneRunNeverFreesIsADifference) {
  EXPECT_THAT(differencesBetween(Freed::InHandler, Freed::Never),
              ElementsAre(Field(&Difference::stream, "the number of calls to hsa_amd_memory_pool_free")));
}

TEST(Diff, WhereNoHandlerFreesMemoryThePlaceOfAFreeCounts) {
  EXPECT_THAT(differencesBetween(Freed::Early, Freed::Late),
              Contains(Field(&Difference::stream, "thread 0")));
}

}  // namespace
}  // namespace hsareplay::test
