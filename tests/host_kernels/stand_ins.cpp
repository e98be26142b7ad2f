// The host kernels of launches.hip and omp_target.c, but for saxpy.c's.
#include <dlfcn.h>
#include <hsareplay/host_kernels.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include "launches.h"

namespace {

template <class T>
T* onHost(hsareplay_launch* launch, T* address) {
  return static_cast<T*>(hsareplay_host_pointer(launch, static_cast<void*>(address), nullptr));
}

bool gIsMortalDestroyed = false;
struct Mortal {
  ~Mortal() { gIsMortalDestroyed = true; }
};

// It takes more locks than the scheduler can note one by one.
int countWithThreads(hsareplay_launch* launch) {
  static std::array<std::mutex, 100> locks;
  std::vector<int> counts(locks.size());
  const auto count = [&](std::size_t i) {
    const std::lock_guard lock(locks.at(i));
    counts[i] += HSAREPLAY_POINTER(launch, 1, int) != nullptr ? 1 : 0;
  };
  std::thread other([&] {
    for (std::size_t i = 0; i < locks.size(); ++i) count(i);
  });
#pragma omp parallel for num_threads(3)
  for (std::size_t i = 0; i < locks.size(); ++i) count(i);
  other.join();
  int sum = 0;
  for (const int one : counts) sum += one;
  printf("counted %d\n", sum);
  return sum;
}

}  // namespace

HSAREPLAY_KERNEL(mark) { *HSAREPLAY_POINTER(launch, 0, int) = 1; }
HSAREPLAY_KERNELS(markLong, "void mark<long>(long*)") { *HSAREPLAY_POINTER(launch, 0, long) = 2; }
HSAREPLAY_KERNELS(everyOther, "*") { printf("everyOther stands in for %s\n", launch->symbol); }
HSAREPLAY_FUNCTION(negate) { *HSAREPLAY_POINTER(launch, 3, float) *= -1; }

HSAREPLAY_KERNELS(gather, "gath*") {
  const Buffers buffers = HSAREPLAY_VALUE(launch, 0, Buffers);
  int* registered = onHost(launch, buffers.registered);
  *onHost(launch, buffers.pinned) = registered[0];
  registered[1] = 8;
  *onHost(launch, buffers.table) = static_cast<int*>(hsareplay_device_address(launch, registered + 1));
}

HSAREPLAY_KERNEL(post) {
  std::size_t bytes = 0;
  const auto* offsets = static_cast<int*>(hsareplay_variable(launch, "model::offsets", &bytes));
  int* mailbox = *static_cast<int**>(hsareplay_variable(launch, "_ZN5model7mailboxE", nullptr));
  if (hsareplay_variable(launch, "absent", nullptr) == nullptr)
    *onHost(launch, mailbox) = offsets[bytes / sizeof(int) - 1];
}

HSAREPLAY_KERNEL(describe) {
  printf("%s, launch %d on GPU %u: grid %ux%ux%u, %ux%ux%u blocks of %ux%ux%u, LDS %u,", launch->name,
         static_cast<int>(launch->number), launch->gpu, launch->grid.x, launch->grid.y, launch->grid.z,
         launch->blocks.x, launch->blocks.y, launch->blocks.z, launch->workgroup.x, launch->workgroup.y,
         launch->workgroup.z, launch->lds_bytes);
  for (std::uint32_t i = 0; i < launch->argument_count; ++i) {
    const hsareplay_argument* argument = hsareplay_argument_at(launch, i);
    printf(" %c%u", argument->kind == HSAREPLAY_ARGUMENT_POINTER ? 'p' : 'v', argument->size);
  }
  std::size_t bytes = 0;
  hsareplay_host_pointer(launch, HSAREPLAY_VALUE(launch, 2, Buffers).pinned + 24, &bytes);
  printf(", %c %g, %zu bytes, %s\n", HSAREPLAY_VALUE(launch, 0, char), HSAREPLAY_VALUE(launch, 1, double),
         bytes, HSAREPLAY_POINTER(launch, 3, int) == nullptr ? "null" : "not null");
}

HSAREPLAY_KERNEL(echo) {
  const int question = __atomic_load_n(HSAREPLAY_POINTER(launch, 0, int), __ATOMIC_ACQUIRE);
  __atomic_store_n(HSAREPLAY_POINTER(launch, 1, int), -question, __ATOMIC_RELEASE);
  if (question != HSAREPLAY_VALUE(launch, 2, int)) hsareplay_call_again(launch);
}

// The first argument of an OpenMP kernel is the runtime's.
HSAREPLAY_KERNELS(increment, "__omp_offloading_*_main_l*") { ++*HSAREPLAY_POINTER(launch, 1, int); }

HSAREPLAY_KERNEL(act) {
  static const Mortal mortal;
  if (gIsMortalDestroyed) std::abort();
  int* result = HSAREPLAY_POINTER(launch, 1, int);
  if (const KernelAction action = HSAREPLAY_VALUE(launch, 0, KernelAction);
      action != KernelAction::UseThreads && launch->number != 2)
    return;
  switch (HSAREPLAY_VALUE(launch, 0, KernelAction)) {
    case KernelAction::UseThreads: *result += countWithThreads(launch); break;
    case KernelAction::Sleep:
      std::this_thread::sleep_for(std::chrono::milliseconds(1500));
      *result = 1;
      break;
    case KernelAction::NeverFinish: hsareplay_never_finish(launch); break;
    case KernelAction::WaitInVain: hsareplay_call_again(launch); break;
    case KernelAction::Fault: hsareplay_fault(launch, reinterpret_cast<void*>(0xdead000)); break;
    case KernelAction::Crash: *onHost(launch, reinterpret_cast<int*>(0x1000)) = 1; break;
    case KernelAction::Throw: throw std::runtime_error("no such matrix");
    case KernelAction::Exit: std::exit(7);
    case KernelAction::ReadWrongSize: *result = static_cast<int>(HSAREPLAY_VALUE(launch, 0, double)); break;
    case KernelAction::ReadMissingArgument: *result = HSAREPLAY_VALUE(launch, 2, int); break;
    case KernelAction::CallHsa:
      *result = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "hsa_init"))();
      break;
    case KernelAction::PrintWhileProgramHoldsStdout: puts("from the kernel"); break;
  }
}
