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

class AllocatorCode {
 public:
  // Called once, when the scheduler takes control. That can be before this library's constructors have run.
  void locate();

  // In the C library, the loader, or a library that replaces malloc.
  bool isInLibrary(Word address) const {
    return std::ranges::any_of(libraries_, [&](Segment segment) { return segment.contains(address); });
  }
  // In a library such as jemalloc. Unlike the C library, it locks and reads the clock through interposed
  // functions.
  bool isInReplacement(Word address) const { return replacement_.contains(address); }
  // In an executable that has an allocator linked into it.
  bool mayBeInOwnAllocator(Word address) const { return program_.contains(address); }

 private:
  struct Segment {
    Word start = 0;
    Word size = 0;

    bool contains(Word address) const { return address - start < size; }
  };

  Segment add(void* scope, const char* function);

  std::array<Segment, 10> libraries_{};  // One for each look-up.
  std::size_t count_ = 0;
  Segment replacement_;
  Segment program_;
};

constinit inline AllocatorCode gAllocatorCode;

}  // namespace hsareplay::mock
