// glibc's malloc runs a hook that takes a lock, because sbrk has been patched, as UCX and Open MPI patch it.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/clients/expect.h"

namespace {

pthread_rwlock_t gHooks = PTHREAD_RWLOCK_INITIALIZER;
int gHookCalls = 0;

void* hookedSbrk(std::intptr_t increment) {
  pthread_rwlock_rdlock(&gHooks);
  ++gHookCalls;
  const long end = ::syscall(SYS_brk, 0);
  ::syscall(SYS_brk, end + increment);
  pthread_rwlock_unlock(&gHooks);
  return reinterpret_cast<void*>(end);
}

void patchSbrk() {
  // movabs $hookedSbrk, %rax; jmp *%rax
  std::array<unsigned char, 12> jump{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  const auto target = reinterpret_cast<std::uintptr_t>(hookedSbrk);
  std::memcpy(&jump[2], &target, sizeof target);
  const auto place = reinterpret_cast<std::uintptr_t>(::sbrk);
  EXPECT(::mprotect(reinterpret_cast<void*>(place / 4096 * 4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC) ==
         0);
  std::memcpy(reinterpret_cast<void*>(place), jump.data(), jump.size());
}

void growHeap() {
  std::vector<std::vector<char>> blocks(100);
  for (std::vector<char>& block : blocks) block.resize(100'000);
}

}  // namespace

int main() {
  // Both threads then want the lock of the one arena, which is held while the hook runs.
  ::mallopt(M_ARENA_MAX, 1);
  patchSbrk();
  std::thread other(growHeap);
  growHeap();
  other.join();
  EXPECT(gHookCalls > 0);
  std::puts("done");
}
