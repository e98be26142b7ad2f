#include "replay/plan/turn_order.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <list>
#include <random>

#include "replay/plan/object_map.h"

namespace hsareplay::replay {
namespace {

class History {
 public:
  explicit History(Value initial) { object_->model.value = object_->model.lastWritten = initial; }

  Step& begin(Role role, Value operand, std::optional<Value> seen = {}) {
    Step& step = steps_.emplace_back();
    step.access.object = object_;
    step.access.role = role;
    step.access.operand = operand;
    step.access.seen = seen;
    if (role == Role::Wait) step.access.awaited = {Condition::Equal, operand};
    beginAccess(step);
    return step;
  }

  const Access& run(Role role, Value operand, std::optional<Value> seen = {}) {
    Step& step = begin(role, operand, seen);
    endAccess(step);
    return step.access;
  }

  Object& object() { return *object_; }

 private:
  ObjectPtr object_ = makeObject(Type::Signal, 1);
  std::list<Step> steps_;
};

TEST(TurnOrder, AResetFollowsTheWaitThatSawTheValueBeforeIt) {
  History history(1);
  expectCompletion(history.object());
  Step& wait = history.begin(Role::Wait, 0, 0);
  const Access& reset = history.run(Role::Store, 1);
  endAccess(wait);
  EXPECT_EQ(wait.access.turn, 0);
  EXPECT_EQ(reset.turn, 1);
}

TEST(TurnOrder, AStoreDoesNotFollowAWaitForWhatComesAfterIt) {
  History history(5);
  Step& wait = history.begin(Role::Wait, 0, 0);
  const Access& store = history.run(Role::Store, 1);
  expectCompletion(history.object());
  endAccess(wait);
  EXPECT_EQ(store.turn, 0);
  EXPECT_EQ(wait.access.turn, 1);
  EXPECT_FALSE(wait.access.suppliesValue);
}

TEST(TurnOrder, AWaitFollowsTheStoreThatEndedItEvenIfThatReturnedLater) {
  History history(1);
  Step& store = history.begin(Role::Store, 0);
  const Access& wait = history.run(Role::Wait, 0, 0);
  EXPECT_TRUE(store.access.placed);
  EXPECT_EQ(wait.turn, 1);
  EXPECT_FALSE(wait.suppliesValue);
}

TEST(TurnOrder, OfTwoThreadsThatTookALockTheOneThatReturnedFirstHadItFirst) {
  History history(0);
  Step& slow = history.begin(Role::Cas, 1, 0);
  Step& quick = history.begin(Role::Cas, 1, 0);
  slow.outcome = {.returned = true, .event = EventId{9}, .outputs = {}};
  quick.outcome = {.returned = true, .event = EventId{5}, .outputs = {}};
  history.run(Role::Cas, 1, 1);
  EXPECT_TRUE(quick.access.placed);
  EXPECT_FALSE(slow.access.placed);
}

TEST(TurnOrder, ALoadIsAwaitedOnlyWhereItSawACompletion) {
  History history(1);
  expectCompletion(history.object());
  EXPECT_FALSE(history.run(Role::Load, 0, 1).awaitsCompletion);
  EXPECT_TRUE(history.run(Role::Load, 0, 0).awaitsCompletion);
  EXPECT_TRUE(history.run(Role::Load, 0, 0).awaitsCompletion);
}

TEST(TurnOrder, AValueThatNothingWroteIsSuppliedForAWaitButNotForAnUpdate) {
  History history(1);
  EXPECT_FALSE(history.run(Role::Exchange, 1, 77).suppliesValue);
  EXPECT_TRUE(history.run(Role::Wait, 42, 42).suppliesValue);
}

TEST(TurnOrder, OnlyTheCompletionsThatWereMissedAreMadeUp) {
  History history(5);
  expectCompletion(history.object());
  expectCompletion(history.object());
  const Access& wait = history.run(Role::Wait, 0, 0);
  EXPECT_EQ(wait.missingCompletions, 3);
  EXPECT_TRUE(wait.awaitsCompletion);
}

// Threads reserve slots; each call begins, takes effect and ends at moments of its own.
RC_GTEST_PROP(TurnOrder, ReservationsTakeTheirTurnsInIndexOrder, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  enum class Phase : std::uint8_t { Begin, Effect, End };
  struct Moment {
    Phase phase;
    std::size_t call;
  };
  std::vector<Moment> moments;
  std::vector<Value> indices;
  std::vector<Moment> threads(5, {Phase::End, 0});
  Value nextIndex = 0;
  while (indices.size() < 60 || std::ranges::count(threads, Phase::End, &Moment::phase) < 5) {
    Moment& thread = threads[random() % threads.size()];
    if (thread.phase == Phase::End && indices.size() == 60) continue;
    thread = thread.phase == Phase::End
                 ? Moment{Phase::Begin, indices.size()}
                 : Moment{thread.phase == Phase::Begin ? Phase::Effect : Phase::End, thread.call};
    if (thread.phase == Phase::Begin) indices.emplace_back();
    if (thread.phase == Phase::Effect) indices[thread.call] = nextIndex++;
    moments.push_back(thread);
  }

  History history(0);
  std::vector<Step*> steps;
  for (const Moment& moment : moments) {
    if (moment.phase == Phase::Begin)
      steps.push_back(&history.begin(Role::AddWriteIndex, 1, indices[moment.call]));
    if (moment.phase == Phase::End) endAccess(*steps[moment.call]);
  }
  for (std::size_t call = 0; call < steps.size(); ++call)
    RC_ASSERT(steps[call]->access.turn == static_cast<Word>(indices[call]));
}

}  // namespace
}  // namespace hsareplay::replay
