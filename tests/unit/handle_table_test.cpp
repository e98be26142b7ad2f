#include "mock_hsa/runtime/handle_table.h"

#include <gmock/gmock.h>

#include <random>

namespace hsareplay::test {
namespace {

TEST(HandleTable, FindsExactlyWhatWasAddedAndNotErasedInTheOrderOfCreation) {
  mock::HandleTable<Word, HSA_STATUS_ERROR_INVALID_QUEUE> table;
  std::vector<Word> living;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run must be the same.
  for (int step = 0; step < 5000; ++step) {
    const Word handle = 64 * (1 + random() % 300);
    const bool lives = std::erase(living, handle) > 0;
    ASSERT_EQ(table.find(handle) != nullptr, lives);
    if (lives) {
      ASSERT_EQ(table.get(handle), handle);
      table.erase(handle);
    } else {
      table.add(std::make_unique<Word>(handle), living.emplace_back(handle));
    }
  }
  EXPECT_EQ(table.handles(), living);
  EXPECT_EQ(table.find(0), nullptr);
  EXPECT_THROW(table.erase(1), mock::Refusal);
}

}  // namespace
}  // namespace hsareplay::test
