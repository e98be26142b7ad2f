// A program whose own malloc takes a read lock while it holds a mutex, as glibc's does under UCX's hook for
// sbrk.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): glibc's name.
extern "C" void* __libc_malloc(std::size_t size);

namespace {

pthread_mutex_t gArena = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t gHooks = PTHREAD_RWLOCK_INITIALIZER;

void allocateOften() {
  std::string text;
  for (int i = 0; i < 200; ++i) text = std::string(100 + i, 'x');
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) {
  pthread_mutex_lock(&gArena);
  pthread_rwlock_rdlock(&gHooks);
  void* memory = __libc_malloc(size);
  pthread_rwlock_unlock(&gHooks);
  pthread_mutex_unlock(&gArena);
  return memory;
}

int main() {
  std::thread other(allocateOften);
  allocateOften();
  other.join();
  std::puts("done");
}
