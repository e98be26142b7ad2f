// Where the allocator's and the dynamic loader's code is.
//
// The scheduler and the device allocate, and so do the threads that run next. A thread must therefore not
// enter the scheduler from code that may hold the allocator's or the loader's lock, or that cannot be
// re-entered.
#pragma once

#include <algorithm>
#include <array>

#include "os/types.h"

namespace hsareplay::mock {

// Lasts as long as a call of malloc or its kin (preloaded/interpose_allocator.cpp).
class AllocatorCall {
 public:
  AllocatorCall() { ++tDepth; }
  AllocatorCall(const AllocatorCall&) = delete;
  AllocatorCall& operator=(const AllocatorCall&) = delete;
  ~AllocatorCall() { --tDepth; }

  static bool isInProgress() { return tDepth != 0; }

 private:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local unsigned tDepth = 0;
};

class AllocatorCode {
 public:
  // Called once, when the scheduler takes control. That can be before this library's constructors have run.
  void locate();

  // In the C library, the loader, or a library that replaces malloc.
  bool isInLibrary(Word address) const {
    return std::ranges::any_of(libraries_, [&](Segment segment) { return segment.contains(address); });
  }
  bool isInCLibrary(Word address) const { return libraries_.front().contains(address); }
  // Whether an interposed function was called by an allocator that comes before this library, and so makes no
  // AllocatorCall. That is a preloaded one such as jemalloc, or one that is linked into the executable.
  bool hasCalled(Word caller) const {
    return replacement_.contains(caller) || (entryCount_ != 0 && isOnStack());
  }
  // In an executable that has an allocator linked into it.
  bool mayBeInOwnAllocator(Word address) const { return program_.contains(address); }

 private:
  struct Segment {
    Word start = 0;
    Word size = 0;

    bool contains(Word address) const { return address - start < size; }
  };

  Segment add(void* scope, const char* function);
  void addEntry(const char* function);
  bool isOnStack() const;
  bool isInOrAfterCall(Word returnAddress) const;

  std::array<Segment, 10> libraries_{};  // One for each look-up.
  std::size_t count_ = 0;
  Segment replacement_;
  Segment program_;
  std::array<Segment, 16> entries_{};  // The functions by which an allocator in the executable is called.
  std::size_t entryCount_ = 0;
};

constinit inline AllocatorCode gAllocatorCode;

}  // namespace hsareplay::mock
