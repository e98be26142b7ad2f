#include "mock_hsa/scheduler/strategies.h"

#include <algorithm>

namespace hsareplay::mock {
namespace {

// Nothing is known of a run's length beforehand, so each order of magnitude is as likely as another.
std::uint64_t anyMagnitude(RandomPolicy& random, unsigned leastBits, unsigned mostBits) {
  const std::uint64_t floor = std::uint64_t{1} << (leastBits + random.below(mostBits - leastBits));
  return floor + random.below(floor);
}

class Coins : public Policy {
 public:
  explicit Coins(std::uint64_t seed) : Policy(seed) {}

  Task* next(Task* running, const ReadySet& threads, const ReadySet& actors) override {
    if (running == nullptr) {
      const std::size_t pick = random.below(threads.size() + actors.size());
      return pick < threads.size() ? threads.all()[pick] : actors.all()[pick - threads.size()];
    }
    if (!actors.empty() && random.stepsDevice()) return actors.all()[random.below(actors.size())];
    return !threads.empty() && random.switchesThread() ? threads.all()[random.below(threads.size())]
                                                       : nullptr;
  }
};

class Napping final : public Coins {
 public:
  explicit Napping(std::uint64_t seed) : Coins(seed), rarity_(anyMagnitude(random, 2, 12)) {}

  // From a quarter of a microsecond to a tenth of a second. They get rarer, so that a long run is not all
  // naps.
  Nanoseconds nap() override {
    if (random.below(rarity_) != 0) return 0;
    rarity_ += rarity_ / 4 + 1;
    return anyMagnitude(random, 8, 27);
  }

 private:
  std::uint64_t rarity_;
};

class Prioritised : public Policy {
 protected:
  using Policy::Policy;

  // A drawn priority is above any that a demotion gives.
  void redraw(Task& task) { task.priority = kLowestDrawn + random.below(kLowestDrawn); }

  Task& highest(Task* running, const ReadySet& threads, const ReadySet& actors) {
    Task* best = nullptr;
    const auto consider = [&](Task* task) {
      if (task->priority == 0) redraw(*task);
      if (best == nullptr || task->priority > best->priority) best = task;
    };
    if (running != nullptr) consider(running);
    std::ranges::for_each(threads.all(), consider);
    std::ranges::for_each(actors.all(), consider);
    return *best;
  }

  static constexpr std::uint64_t kLowestDrawn = std::uint64_t{1} << 40;
};

class Pct final : public Prioritised {
 public:
  explicit Pct(std::uint64_t seed) : Prioritised(seed) {
    // Few bugs need more than three orderings to be right at once.
    const std::uint64_t length = anyMagnitude(random, 3, 14);
    for (std::uint64_t changes = random.below(4); changes > 0; --changes)
      changeAt_.push_back(random.below(length));
  }

  Task* next(Task* running, const ReadySet& threads, const ReadySet& actors) override {
    Task* chosen = &highest(running, threads, actors);
    turns_ = std::exchange(last_, chosen) == chosen ? turns_ + 1 : 0;
    if (std::ranges::count(changeAt_, steps_++) > 0 || turns_ >= kLongestTurn) {
      chosen->priority = --lowest_;
      chosen = &highest(running, threads, actors);
    }
    return chosen == running ? nullptr : chosen;
  }

 private:
  // A thread may wait for a lower one in a loop that looks like work.
  static constexpr std::uint64_t kLongestTurn = 20'000;

  std::vector<std::uint64_t> changeAt_;
  std::uint64_t steps_ = 0;
  std::uint64_t lowest_ = kLowestDrawn;
  const Task* last_ = nullptr;
  std::uint64_t turns_ = 0;
};

class Pos final : public Prioritised {
 public:
  explicit Pos(std::uint64_t seed) : Prioritised(seed) {}

  Task* next(Task* running, const ReadySet& threads, const ReadySet& actors) override {
    Task& chosen = highest(running, threads, actors);
    const auto redrawIfRacing = [&](Task* task) {
      if (chosen.object != nullptr && task->object == chosen.object) redraw(*task);
    };
    std::ranges::for_each(threads.all(), redrawIfRacing);
    std::ranges::for_each(actors.all(), redrawIfRacing);
    if (running != nullptr) redrawIfRacing(running);
    redraw(chosen);
    return &chosen == running ? nullptr : &chosen;
  }
};

}  // namespace

std::unique_ptr<Policy> makePolicy(protocol::Strategy strategy, std::uint64_t seed) {
  switch (strategy) {
    case protocol::Strategy::Pct: return std::make_unique<Pct>(seed);
    case protocol::Strategy::Pos: return std::make_unique<Pos>(seed);
    case protocol::Strategy::Naps: return std::make_unique<Napping>(seed);
    case protocol::Strategy::Random: break;
  }
  return std::make_unique<Coins>(seed);
}

}  // namespace hsareplay::mock
