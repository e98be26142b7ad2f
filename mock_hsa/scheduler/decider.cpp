#include "mock_hsa/scheduler/decider.h"

#include <algorithm>
#include <span>

#include "protocol/run_file_header.h"

namespace hsareplay::mock {
namespace {

Task* defaultPick(const ReadySet& threads, const ReadySet& actors) {
  if (!actors.empty()) return actors.all().front();
  return *std::ranges::min_element(threads.all(), {},
                                   [](Task* task) { return static_cast<DecidingThread*>(task)->number; });
}

std::uint64_t valueFor(Task& task, const ReadySet& actors) {
  if (!task.isActor()) return 2 * std::uint64_t{static_cast<DecidingThread&>(task).number} + 1;
  return 2 * static_cast<std::uint64_t>(std::ranges::find(actors.all(), &task) - actors.all().begin()) + 2;
}

// Null if the task that `value` names is not ready.
Task* taskFor(std::uint64_t value, const ReadySet& threads, const ReadySet& actors) {
  if (value % 2 == 0)
    return value == 0 || actors.empty() ? nullptr : actors.all()[(value / 2 - 1) % actors.size()];
  const auto found =
      std::ranges::find_if(threads.all(), [&](Task* task) { return valueFor(*task, actors) == value; });
  return found != threads.all().end() ? *found : nullptr;
}

}  // namespace

Decider::Decider(std::uint64_t seed) : file_(protocol::scheduleOfThisProcess()) {
  reseed(seed, file_ != nullptr ? file_->strategy
                                : static_cast<protocol::Strategy>(seed % protocol::kStrategyNames.size()));
}

protocol::Decision Decider::occasionOf(DecidingThread& holder, protocol::Decision::Kind kind) {
  if (!process_) process_ = file_->processes++;
  return {*process_, holder.number, kind, holder.occasions.at(kind)++, 0};
}

std::uint64_t Decider::lookUp(protocol::Decision wanted) const {
  const std::span<const protocol::Decision> all =
      std::span(file_->decisions).first(std::min(file_->count.load(), file_->decisions.size()));
  const auto found = std::ranges::lower_bound(all, wanted);
  if (found != all.end()) wanted.value = found->value;
  return found != all.end() && *found == wanted ? wanted.value : 0;
}

std::uint64_t Decider::record(DecidingThread& holder, protocol::Decision::Kind kind, std::uint64_t value) {
  if (!records()) return value;
  protocol::Decision decision = occasionOf(holder, kind);
  decision.value = value;
  record(decision);
  return value;
}

void Decider::record(const protocol::Decision& decision) {
  if (!records() || decision.value == 0) return;
  if (const std::uint64_t index = file_->count++; index < file_->decisions.size())
    file_->decisions.at(index) = decision;
}

Task* Decider::decide(DecidingThread& holder, protocol::Decision::Kind kind, const ReadySet& threads,
                      const ReadySet& actors) {
  const bool blocked = kind == protocol::Decision::Pick;
  if (blocked && threads.size() + actors.size() == 1) return defaultPick(threads, actors);
  if (follows()) {
    Task* named = taskFor(lookUp(holder, kind), threads, actors);
    turnsWithoutSwitch_ =
        named != nullptr || blocked ? 0 : (turnsWithoutSwitch_ + 1) % (kLongestFollowedTurn + 1);
    return named == nullptr && (blocked || turnsWithoutSwitch_ == kLongestFollowedTurn)
               ? defaultPick(threads, actors)
               : named;
  }
  Task* chosen = policy_->next(blocked ? nullptr : &holder, threads, actors);
  if (records()) {
    const bool plain = chosen == nullptr || (blocked && chosen == defaultPick(threads, actors));
    record(holder, kind, plain ? 0 : valueFor(*chosen, actors));
  }
  return chosen;
}

Nanoseconds Decider::decideNap(DecidingThread& holder) {
  constexpr Nanoseconds kLongestNap = 1'000'000'000;
  return follows() ? std::min(lookUp(holder, protocol::Decision::Nap), kLongestNap)
                   : record(holder, protocol::Decision::Nap, policy_->nap());
}

std::uint64_t Decider::choose(DecidingThread& holder, std::uint64_t bound) {
  if (bound <= 1) return 0;
  hasDrawn_ = true;
  return follows() ? lookUp(holder, protocol::Decision::Choice) % bound
                   : record(holder, protocol::Decision::Choice, policy_->random.below(bound));
}

void Decider::noteHandOver(const DecidingThread& to, Nanoseconds now) {
  if (file_ != nullptr)
    file_->trail.fetch_add((now + 1) * 0x9e3779b97f4a7c15 * (2 * to.number + 1), std::memory_order_relaxed);
}

}  // namespace hsareplay::mock
