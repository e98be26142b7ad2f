// Numbers streams, events or communicators from 1, with no lock and no allocation.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace hsareplay::capture {

class HandleNumbers {
 public:
  // A handle that was made without a span gets its number at its first use. 0 if the table is too full.
  std::uint32_t numberOf(std::uint64_t handle) {
    const Slot* slot = find(handle, handle);
    return slot != nullptr ? slot->number.load(std::memory_order_relaxed) : add(handle);
  }

  // 0 for a handle that has none.
  std::uint32_t knownNumberOf(std::uint64_t handle) {
    const Slot* slot = find(handle, handle);
    return slot != nullptr ? slot->number.load(std::memory_order_relaxed) : 0;
  }

  // The handle may have named another object before.
  std::uint32_t add(std::uint64_t handle) {
    remove(handle);
    const std::uint32_t number = ++count_;
    while (Slot* slot = find(handle, 0)) {
      if (std::uint64_t none = 0; !slot->handle.compare_exchange_strong(none, handle)) continue;
      slot->number.store(number, std::memory_order_relaxed);
      return number;
    }
    return 0;
  }

  void remove(std::uint64_t handle) {
    if (Slot* slot = find(handle, handle)) slot->handle = 0;
  }

 private:
  struct Slot {
    std::atomic<std::uint64_t> handle = 0;
    std::atomic<std::uint32_t> number = 0;
  };

  static constexpr unsigned kBits = 14;
  static constexpr std::size_t kPlacesOfHandle = 16;

  // The first of the handle's places that holds `content`.
  Slot* find(std::uint64_t handle, std::uint64_t content) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const std::size_t first = handle * kGoldenRatio >> (64 - kBits);
    for (std::size_t place = first; place < first + kPlacesOfHandle; ++place) {
      if (slots_[place].handle.load(std::memory_order_relaxed) == content) return &slots_[place];
    }
    return nullptr;
  }

  std::array<Slot, (std::size_t{1} << kBits) + kPlacesOfHandle> slots_{};
  std::atomic<std::uint32_t> count_ = 0;
};

}  // namespace hsareplay::capture
