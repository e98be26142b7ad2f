// Makes the controlled scheduler's decisions: by a strategy, writing them down if that is wanted, or by
// following a list.
#pragma once

#include "mock_hsa/scheduler/strategies.h"

namespace hsareplay::mock {

// The part of a thread that decisions refer to.
struct DecidingThread : Task {
  DecidingThread() : Task(false) {}

  std::uint32_t number = 0;
  std::array<std::uint64_t, protocol::Decision::kKindNames.size()> occasions{};
};

class Decider {
 public:
  // Uses the schedule file that the environment names, if any.
  explicit Decider(std::uint64_t seed);

  void reseed(std::uint64_t seed, protocol::Strategy strategy) {
    policy_ = makePolicy(strategy, seed);
    naps_ = strategy == protocol::Strategy::Naps;
  }
  bool isUntouched() const { return isPlain_ && !hasDrawn_; }
  void forgetProcessAfterFork() { process_.reset(); }

  // `holder` has the turn. The result is as for Policy::next. `kind` is Switch, Call or Pick.
  Task* next(DecidingThread& holder, protocol::Decision::Kind kind, const ReadySet& threads,
             const ReadySet& actors) {
    return isPlain_ && kind != protocol::Decision::Pick ? policy_->next(&holder, threads, actors)
                                                        : decide(holder, kind, threads, actors);
  }
  Nanoseconds nap(DecidingThread& holder) { return isPlain_ && !naps_ ? 0 : decideNap(holder); }
  std::uint64_t choose(DecidingThread& holder, std::uint64_t bound);

  void noteHandOver(const DecidingThread& to, Nanoseconds now);

  // For decisions that are no thread's.
  bool follows() const { return file_ != nullptr && file_->mode == protocol::ScheduleFile::Follows; }
  // The value for that occasion, or 0.
  std::uint64_t lookUp(protocol::Decision wanted) const;
  void record(const protocol::Decision& decision);

  // With its decisions left out, a thread may wait for another in a loop that looks like work.
  static constexpr std::uint64_t kLongestFollowedTurn = 100'000;

 private:
  Task* decide(DecidingThread& holder, protocol::Decision::Kind kind, const ReadySet& threads,
               const ReadySet& actors);
  Nanoseconds decideNap(DecidingThread& holder);
  bool records() const { return file_ != nullptr && file_->mode == protocol::ScheduleFile::Records; }
  protocol::Decision occasionOf(DecidingThread& holder, protocol::Decision::Kind kind);
  std::uint64_t lookUp(DecidingThread& holder, protocol::Decision::Kind kind) {
    return lookUp(occasionOf(holder, kind));
  }
  std::uint64_t record(DecidingThread& holder, protocol::Decision::Kind kind, std::uint64_t value);

  protocol::ScheduleFile* file_ = nullptr;
  const bool isPlain_ = !follows() && !records();
  bool naps_ = false;
  bool hasDrawn_ = false;  // Set by a choice. Any other decision needs a second task.
  std::unique_ptr<Policy> policy_;
  std::optional<std::uint32_t> process_;
  std::uint64_t turnsWithoutSwitch_ = 0;
};

}  // namespace hsareplay::mock
