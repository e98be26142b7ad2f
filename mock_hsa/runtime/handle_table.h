#pragma once

#include <memory>
#include <vector>

#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {

// Owns objects whose handles are their addresses, as ROCr's are, but looks a handle up before it trusts it.
template <class T, hsa_status_t Invalid>
class HandleTable {
 public:
  // Under the object's own address, unless `handle` gives another.
  T& add(std::unique_ptr<T> object, Word handle = 0) {
    T& added = *object;
    const Word key = handle != 0 ? handle : toWord(&added);
    if (find(key) != nullptr) erase(key);
    if (2 * objects_.size() >= slots_.size()) grow();
    objects_.emplace_hint(objects_.end(), next_, Owned{key, std::move(object)});
    slots_[placeOf(key)] = {key, &added, next_++};
    return added;
  }

  T* find(Word handle) const { return slots_[placeOf(handle)].object; }

  T& get(Word handle) const {
    T* object = find(handle);
    require(object != nullptr, Invalid);
    return *object;
  }

  void erase(Word handle) {
    std::size_t hole = placeOf(handle);
    require(slots_[hole].object != nullptr, Invalid);
    // The object's destructor runs last, when the table is whole again.
    const auto node = objects_.extract(std::exchange(slots_[hole], {}).serial);
    // A search ends at an empty slot, so the entries behind the new one are placed again.
    for (hole = after(hole); slots_[hole].object != nullptr; hole = after(hole)) {
      const Slot moved = std::exchange(slots_[hole], {});
      slots_[placeOf(moved.handle)] = moved;
    }
  }

  // In the order of creation.
  std::vector<Word> handles() const {
    std::vector<Word> all;
    all.reserve(objects_.size());
    for (const auto& [serial, owned] : objects_) all.push_back(owned.handle);
    return all;
  }

 private:
  struct Owned {
    Word handle = 0;
    std::unique_ptr<T> object;
  };
  struct Slot {
    Word handle = 0;
    T* object = nullptr;  // Null if the slot is empty.
    Word serial = 0;
  };

  std::size_t after(std::size_t place) const { return (place + 1) & ((std::size_t{1} << bits_) - 1); }

  // The handle's slot, or the empty one that it would take.
  std::size_t placeOf(Word handle) const {
    constexpr Word kGoldenRatio = 0x9e3779b97f4a7c15;
    // Addresses come in even strides, some of which would crowd together after one multiplication.
    const Word mixed = handle * kGoldenRatio;
    std::size_t place = (mixed ^ mixed >> 32) * kGoldenRatio >> (64 - bits_);
    while (slots_[place].handle != handle && slots_[place].object != nullptr) place = after(place);
    return place;
  }

  void grow() {
    slots_ = std::vector<Slot>(4 * slots_.size());
    bits_ += 2;
    for (const auto& [serial, owned] : objects_)
      slots_[placeOf(owned.handle)] = {owned.handle, owned.object.get(), serial};
  }

  // An open hash table that is at most half full. HIP looks up each symbol once for each kernel, and the
  // nodes and the division of std::unordered_map would be the largest part of such a call.
  unsigned bits_ = 2;
  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << bits_);
  std::map<Word, Owned> objects_;  // By serial number.
  Word next_ = 0;
};

}  // namespace hsareplay::mock
