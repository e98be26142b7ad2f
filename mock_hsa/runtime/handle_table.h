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
    handleBySerial_[next_] = key;
    objects_[key] = {std::move(object), next_++};
    return added;
  }

  T* find(Word handle) const {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second.object.get();
  }

  T& get(Word handle) const {
    T* object = find(handle);
    require(object != nullptr, Invalid);
    return *object;
  }

  void erase(Word handle) {
    const auto node = objects_.extract(handle);
    require(!node.empty(), Invalid);
    handleBySerial_.erase(node.mapped().serial);
  }

  // In the order of creation.
  std::vector<Word> handles() const {
    std::vector<Word> all;
    all.reserve(handleBySerial_.size());
    for (const auto& [serial, handle] : handleBySerial_) all.push_back(handle);
    return all;
  }

 private:
  struct Entry {
    std::unique_ptr<T> object;
    Word serial = 0;
  };

  std::map<Word, Entry> objects_;
  std::map<Word, Word> handleBySerial_;
  Word next_ = 0;
};

}  // namespace hsareplay::mock
