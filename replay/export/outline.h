// The steps that an exported program takes, by thread, with the fewest waits between threads that keep the
// planner's order.
#pragma once

#include <set>

#include "replay/plan/planner.h"

namespace hsareplay::replay {

class Outline final : PlanSink {
 public:
  struct Item {
    const Step* step = nullptr;
    std::vector<const Item*> after{};          // Of other threads: they had ended when this one began.
    std::vector<const Item*> probablyAfter{};  // They overlapped it, and their results put them first.
    mutable bool awaited = false;
    // To be stored first: nothing in the trace opens these barriers, so a plain store must have.
    std::vector<Planner::Release> releases{};
    std::uint64_t rank = ~std::uint64_t{0};  // The greatest if it never ended.
  };

  // Throws Error beyond `limit` steps.
  Outline(const trace::TraceSource& source, const Survey& survey, std::size_t limit);

  // In the order in which they were planned.
  const std::vector<Item*>& items() const { return items_; }
  bool isUsed(const ObjectPtr& object) const { return used_.contains(object.get()); }
  const PlanNotes& notes() const { return notes_; }

 private:
  void enqueue(Step& step) override;
  void rank(Step& step) override;
  void dropUnusedFacts();

  StepPool pool_;
  std::unordered_map<const Step*, std::uint64_t> unranked_;  // Their places in the planner's order.
  std::map<std::uint64_t, Item> byPlace_;
  std::vector<Item*> items_;
  std::set<const Object*> used_;
  std::uint64_t enqueued_ = 0;
  std::uint64_t ranked_ = 0;
  PlanNotes notes_;
};

}  // namespace hsareplay::replay
