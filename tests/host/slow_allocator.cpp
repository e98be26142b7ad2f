#include "slow_allocator.h"

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): glibc's names.
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);
void __libc_free(void* block);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

namespace {

volatile bool gBusy = false;

}  // namespace

#pragma GCC visibility push(default)

bool isAllocatorBusy() { return gBusy; }

extern "C" {

void* malloc(std::size_t size) {
  if (size != kSlowSize) return __libc_malloc(size);
  gBusy = true;
  asm volatile(".rept 8; lfence; pause; .endr" ::: "memory");
  gBusy = false;
  return nullptr;
}
void* calloc(std::size_t count, std::size_t size) { return __libc_calloc(count, size); }
void* realloc(void* block, std::size_t size) { return __libc_realloc(block, size); }
void free(void* block) { __libc_free(block); }
}
