// The objects that were posted, signalled or unlocked where the scheduler could not be entered: in a signal
// handler whose thread is in the scheduler already, or on a thread that the scheduler does not know.
#pragma once

#include <array>
#include <atomic>

namespace hsareplay::mock {

class PendingWakes {
 public:
  // Stands for every object, when too many were added.
  static constexpr char kEverything = 0;

  // Async-signal-safe, and for any thread.
  void add(const void* object) {
    bool added = false;
    for (std::atomic<const void*>& slot : objects_) {
      const void* found = nullptr;
      added = added || slot.compare_exchange_strong(found, object) || found == object;
    }
    if (!added) objects_.back() = &kEverything;
    any_ = true;
  }

  bool empty() const { return !any_.load(std::memory_order_relaxed); }

  template <class Function>
  void drain(Function function) {
    any_ = false;
    for (std::atomic<const void*>& slot : objects_) {
      if (const void* object = slot.exchange(nullptr)) function(object);
    }
  }

 private:
  std::array<std::atomic<const void*>, 32> objects_{};
  std::atomic<bool> any_{false};
};

}  // namespace hsareplay::mock
