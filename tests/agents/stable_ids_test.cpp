// The numbers that replace addresses must not depend on what the heap happens to reuse.
#include <gtest/gtest.h>

#include <vector>

#include "agents/base/ids.h"

namespace hsareplay::test {
namespace {

constexpr Word kObject = 0x7f0000001000;
constexpr Word kOtherObject = 0x7f0000002000;

// Two callbacks get data, and then a signal is made.
std::vector<Word> numbersWithSecondDataAt(Word address) {
  agents::Ids ids(true);
  return {ids.opaque(kObject), ids.opaque(address), ids.address(0x7f0000003000)};
}

TEST(StableIds, AreTheSameWhetherOrNotTheHeapReusesTheAddressOfACallbacksData) {
  EXPECT_EQ(numbersWithSecondDataAt(kObject), numbersWithSecondDataAt(kOtherObject));
}

TEST(StableIds, DataInsideAnAllocationKeepsItsDistanceFromTheStart) {
  agents::Ids ids(true);
  ids.created(kObject, 256);
  EXPECT_EQ(ids.opaque(kObject + 16), ids.address(kObject) + 16);
  EXPECT_EQ(ids.opaque(kObject + 16), ids.address(kObject) + 16);
}

TEST(StableIds, AreTheRealAddressesUnlessAskedFor) { EXPECT_EQ(agents::Ids(false).opaque(kObject), kObject); }

}  // namespace
}  // namespace hsareplay::test
