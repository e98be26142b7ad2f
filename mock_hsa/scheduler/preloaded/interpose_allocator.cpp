// Notes which threads are inside the allocator. glibc's calls nothing that is interposed, unless a library
// such as UCX or Open MPI has patched its mmap and sbrk to run hooks, which take locks of their own.
#include <atomic>

#include "mock_hsa/scheduler/allocator_code.h"
#include "os/process/next_symbol.h"

namespace {

// Each of the functions takes at most three words, and returns at most one.
using AllocatorFunction = long (*)(long, long, long);

// This runs before any constructor.
long callAllocator(std::atomic<AllocatorFunction>& cache, const char* name, long a, long b, long c) {
  AllocatorFunction next = cache.load(std::memory_order_relaxed);
  if (next == nullptr) cache = next = reinterpret_cast<AllocatorFunction>(hsareplay::nextSymbol(name));
  const hsareplay::mock::AllocatorCall call;
  return next(a, b, c);
}

}  // namespace

#define HSAREPLAY_ALLOCATOR(name, wrapper)                                           \
  static constinit std::atomic<AllocatorFunction> wrapper##Next{nullptr};            \
  [[gnu::visibility("default")]] long wrapper(long a, long b, long c) __asm__(name); \
  long wrapper(long a, long b, long c) { return callAllocator(wrapper##Next, name, a, b, c); }
HSAREPLAY_ALLOCATOR("malloc", notedMalloc)
HSAREPLAY_ALLOCATOR("calloc", notedCalloc)
HSAREPLAY_ALLOCATOR("realloc", notedRealloc)
HSAREPLAY_ALLOCATOR("free", notedFree)
HSAREPLAY_ALLOCATOR("memalign", notedMemalign)
HSAREPLAY_ALLOCATOR("aligned_alloc", notedAlignedAlloc)
HSAREPLAY_ALLOCATOR("posix_memalign", notedPosixMemalign)
HSAREPLAY_ALLOCATOR("malloc_trim", notedMallocTrim)
