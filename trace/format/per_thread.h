#pragma once

#include <map>

#include "trace/format/event.h"

namespace hsareplay::trace {

// State for each recorded thread. Events come in runs from one thread, so the last look-up is kept.
template <class T>
class PerThread {
 public:
  [[gnu::always_inline]] T& operator[](ThreadId thread) {
    if (last_ == nullptr || last_->first != thread) [[unlikely]]
      lookUp(thread);
    return last_->second;
  }

  void erase(ThreadId thread) {
    last_ = nullptr;
    all_.erase(thread);
  }

  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

 private:
  [[gnu::noinline]] void lookUp(ThreadId thread) { last_ = &*all_.try_emplace(thread).first; }

  std::map<ThreadId, T> all_;
  std::pair<const ThreadId, T>* last_ = nullptr;
};

}  // namespace hsareplay::trace
