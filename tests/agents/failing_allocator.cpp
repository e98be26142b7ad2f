// A preloaded library under which the agents, and only they, run out of memory.
//   FAIL_FROM=N   their Nth allocation fails, and so do all later ones
//   FAIL_ONLY=N   only the Nth fails
// With neither, it prints the number of their allocations at exit.
#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

// NOLINTBEGIN(readability-identifier-naming): these are the C library's names.
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_memalign(size_t alignment, size_t size);
// NOLINTEND(readability-identifier-naming)

namespace {

// An agent's first allocation is the C++ library's reserve for exceptions, and is number 0.
std::atomic<long> gAllocations{-1};

long numberIn(const char* variable) {
  const char* value = getenv(variable);
  return value != nullptr ? strtol(value, nullptr, 10) : 0;
}

// An agent has its own copy of operator new.
bool isInAgent(void* address) {
  dl_find_object object;
  if (_dl_find_object(address, &object) != 0) return false;
  const char* name = strstr(object.dlfo_link_map->l_name, "libhsareplay-");
  for (const char* agent : {"trace.so", "counters.so", "rgp.so", "debug.so", "opencl.so"}) {
    if (name != nullptr && strstr(name, agent) != nullptr) return true;
  }
  return false;
}

bool fails(void* caller) {
  if (!isInAgent(caller)) return false;
  const long number = ++gAllocations;
  const long from = numberIn("FAIL_FROM");
  return number > 0 && (number == numberIn("FAIL_ONLY") || (from > 0 && number >= from));
}

[[gnu::destructor]] void printAllocations() {
  if (gAllocations > 0 && numberIn("FAIL_FROM") == 0 && numberIn("FAIL_ONLY") == 0)
    static_cast<void>(fprintf(stderr, "allocations %ld\n", gAllocations.load()));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* malloc(size_t size) {
  return fails(__builtin_return_address(0)) ? nullptr : __libc_malloc(size);
}

// NOLINTNEXTLINE(readability-identifier-naming): this is the C library's name.
extern "C" [[gnu::visibility("default")]] void* aligned_alloc(size_t alignment, size_t size) {
  return fails(__builtin_return_address(0)) ? nullptr : __libc_memalign(alignment, size);
}
