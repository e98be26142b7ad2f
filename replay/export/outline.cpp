#include "replay/export/outline.h"

#include <fmt/core.h>

#include "os/error.h"
#include "replay/plan/call_plan.h"
#include "replay/plan/turn_order.h"

namespace hsareplay::replay {
namespace {

using namespace trace;
using Item = Outline::Item;
using Items = std::span<Item* const>;

// Queries, and polls that nothing followed from, change nothing.
bool hasEffect(const Step& step) {
  if (step.skipped) return false;
  switch (step.kind) {
    case StepKind::Callback:
    case StepKind::CallbackEnd: return step.registration != nullptr;
    case StepKind::Packet:
    case StepKind::Fact:
    case StepKind::StuckPolls: return true;
    case StepKind::Call: break;
    default: return false;
  }
  if (step.stuck || step.violation) return true;
  // The program is alone, so nobody would import its memory. A shared signal changes what its waits mean.
  if (const Type exported = describe(step.function).typeOf(Usage::Exported); exported != Type::Void)
    return exported == Type::Signal;
  const Role role = describe(step.function).role;
  if (role == Role::WaitAll) return step.outcome.returned && !timedOut(step);
  if (isWait(role)) return step.access.object != nullptr;
  return isProgress(role) || step.access.awaitsCompletion || step.access.suppliesValue;
}

// Unless the thread's own order or the recorded one says so already.
void inferOrder(const Item& first, Item& second) {
  if (first.step->thread == second.step->thread || first.rank < second.step->after || first.step->stuck)
    return;
  first.awaited = true;
  second.probablyAfter.push_back(&first);
}

// What a step that has ended had waited for needs no second wait.
void addRecordedOrder(Items items) {
  std::vector<const Item*> byRank(items.begin(), items.end());
  std::ranges::stable_sort(byRank, {}, &Item::rank);
  std::vector<std::uint64_t> implied{0};
  for (const Item* item : byRank) implied.push_back(std::max(implied.back(), item->step->after));

  std::map<ThreadId, std::uint64_t> known;
  for (Item* item : items) {
    const Step& step = *item->step;
    const auto end = std::ranges::lower_bound(byRank, step.after, {}, &Item::rank);
    std::uint64_t& from = known[step.thread];
    const auto begin =
        std::ranges::lower_bound(byRank, std::max(from, implied[end - byRank.begin()]), {}, &Item::rank);
    from = std::max(from, step.after);
    for (auto other = begin; other < end; ++other) {
      if ((*other)->step->thread == step.thread) continue;
      (*other)->awaited = true;
      item->after.push_back(*other);
    }
  }
}

// A write waits for all that was placed before it, and a read for the last write; see plan/turn_order.h.
void addTurns(Items items) {
  std::map<const Object*, std::vector<Item*>> byObject;
  for (Item* item : items) {
    if (const Access& access = item->step->access; access.object && access.placed)
      byObject[access.object.get()].push_back(item);
  }
  for (auto& [object, accesses] : byObject) {
    std::ranges::stable_sort(accesses, {}, [](const Item* item) {
      return std::pair{item->step->access.turn, takesTurnAlone(item->step->access)};
    });
    const Item* lastWrite = nullptr;
    std::vector<const Item*> reads;
    for (Item* item : accesses) {
      if (lastWrite != nullptr) inferOrder(*lastWrite, *item);
      if (!takesTurnAlone(item->step->access)) {
        reads.push_back(item);
        continue;
      }
      for (const Item* read : std::exchange(reads, {})) inferOrder(*read, *item);
      lastWrite = item;
    }
  }
}

void addDestructions(Items items) {
  std::map<const Object*, std::map<ThreadId, const Item*>> lastUses;
  for (Item* item : items) {
    const Step& step = *item->step;
    if (step.destroys) {
      for (const auto& [thread, use] : lastUses[step.destroys.get()]) inferOrder(*use, *item);
    }
    if (step.outlives) {
      for (const auto& [thread, use] : lastUses[step.outlives.get()]) inferOrder(*use, *item);
    }
    for (const Patch& patch : step.patches) lastUses[patch.object.get()][step.thread] = item;
  }
}

// The store goes as late as it can, before the first wait for that queue's work, so that the queue is held
// for as long as it may have been.
void addReleases(Items items, Planner& planner, bool endsStuck) {
  std::map<EventId, std::vector<Planner::Release>> byPacket;
  std::map<const Object*, EventId> lastBarrier;
  while (const std::optional<Planner::Release> release = planner.takeReleaseBefore(EventId{~Word{0}})) {
    byPacket[release->packet].push_back(*release);
    lastBarrier[release->signal.get()] = release->packet;
  }
  std::map<const Object*, std::vector<std::pair<Item*, Planner::Release>>> pendingByQueue;
  std::map<const Object*, std::pair<const Object*, EventId>> producers;
  for (Item* item : items) {
    const Step& step = *item->step;
    if (step.kind == StepKind::Packet) {
      const Object* queue = objectAt(step, 0).get();
      for (const Planner::Release& release : byPacket[step.event])
        pendingByQueue[queue].emplace_back(item, release);
      producers[objectAt(step, kPacketAt + AqlPacket::kCompletion).get()] = {queue, step.event};
    } else if (step.kind == StepKind::Call && writesSignal(describe(step.function).role)) {
      for (auto& [queue, pending] : pendingByQueue)
        std::erase_if(pending, [&](const auto& one) { return one.second.signal == objectAt(step, 0); });
    } else if (const auto producer = producers.find(step.access.object.get());
               step.access.awaitsCompletion && producer != producers.end()) {
      std::erase_if(pendingByQueue[producer->second.first], [&](const auto& one) {
        if (one.second.packet > producer->second.second) return false;
        item->releases.push_back(one.second);
        return true;
      });
    }
  }
  for (const auto& [queue, pending] : pendingByQueue) {
    for (const auto& [packet, release] : pending) {
      if (!endsStuck || lastBarrier[release.signal.get()] != release.packet)
        packet->releases.push_back(release);
    }
  }
}

}  // namespace

Outline::Outline(const TraceSource& source, const Survey& survey, std::size_t limit) {
  Planner planner(source, survey, pool_, *this);
  while (planner.advance()) {
    if (byPlace_.size() > limit)
      throw Error(
          fmt::format("{} has more than {} calls and packets to export; `hsareplay minimize` shrinks a "
                      "trace that fails",
                      source.name(), limit));
  }
  notes_ = planner.notes();
  for (auto& [place, item] : byPlace_) items_.push_back(&item);
  dropUnusedFacts();
  addRecordedOrder(items_);
  addTurns(items_);
  addDestructions(items_);
  addReleases(items_, planner, survey.summary.isStuck());
}

void Outline::enqueue(Step& step) { unranked_[&step] = enqueued_++; }

// Only now is it known whether a poll saw anything.
void Outline::rank(Step& step) {
  const std::uint64_t place = unranked_.extract(&step).mapped();
  if (step.counted) ++ranked_;
  if (!hasEffect(step)) return pool_.giveBack(step);
  Item& item = byPlace_[place] = {&step};
  if (step.counted) item.rank = ranked_ - 1;
}

// From the back, as a pool that is used needs its agent.
void Outline::dropUnusedFacts() {
  const auto use = [&](const Step& step) {
    for (const Patch& patch : step.patches) used_.insert(patch.object.get());
  };
  for (std::size_t i = items_.size(); i-- > 0;) {
    const Step& step = *items_[i]->step;
    const bool needed =
        step.kind != StepKind::Fact || factOf<fb::MissedPackets>(step) != nullptr ||
        (factOf<fb::QueueInfo>(step) == nullptr &&
         std::ranges::any_of(step.bindings, [&](const Binding& one) { return isUsed(one.object); }));
    if (!needed) {
      items_[i] = nullptr;
      continue;
    }
    use(step);
    std::ranges::for_each(step.polls, use);
  }
  std::erase(items_, nullptr);
}

}  // namespace hsareplay::replay
