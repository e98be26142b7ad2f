// Programs that take the capture library to its limits. They replace malloc, to watch and to refuse what that
// library allocates.
// Usage: capture_limits CODE_OBJECT starve STEP | huge_copy | round_trip
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "tests/clients/hsa_client.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name is glibc's.
extern "C" void* __libc_malloc(size_t bytes);

namespace {

using namespace client;

std::atomic<long> gAllocationsLeft = LONG_MAX;
std::atomic<bool> gRefusesOnlyOne = false;
std::atomic<size_t> gLargestAllocation = 0;

bool isInCaptureLibrary(void* code) {
  dl_find_object found{};
  return _dl_find_object(code, &found) == 0 &&
         strstr(found.dlfo_link_map->l_name, "libhsareplay-capture.so") != nullptr;
}

// A call that was made twice, or not at all, leaves a wrong count.
void useEveryTap(const char* codeObject) {
  const hsa_signal_t work = createSignal(4);
  const hsa_signal_t calls = createSignal(0);
  OK(hsa_amd_signal_async_handler(
      work, HSA_SIGNAL_CONDITION_EQ, 0,
      [](hsa_signal_value_t, void* counter) {
        hsa_signal_add_screlease(*static_cast<hsa_signal_t*>(counter), 1);
        return false;
      },
      const_cast<hsa_signal_t*>(&calls)));
  std::thread([&] { hsa_signal_add_screlease(calls, 1); }).join();

  const Code code = loadCode(codeObject);
  char* host = allocate(hostMemory(), 4096);
  char* device = allocate(gpuMemory(), 4096);
  memcpy(host, static_cast<const void*>(&host), sizeof(void*));
  hsa_queue_t* queue = createQueue();
  for (const hsa_signal_t completion : {work, hsa_signal_t{}, work, work}) {
    hsa_kernel_dispatch_packet_t dispatch = dispatchOf(code, completion);
    dispatch.kernarg_address = host;
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch);
  }
  await(work, 1);
  OK(hsa_amd_memory_async_copy(host + 64, cpu, device, gpu, 64, 0, nullptr, work));
  await(calls, 2);
  EXPECT(hsa_signal_load_scacquire(work) == 0);
  EXPECT(hsa_queue_load_write_index_relaxed(queue) == 4);
  OK(hsa_queue_destroy(queue));
  OK(hsa_signal_destroy(work));
  EXPECT(hsa_signal_load_scacquire(calls) == 2);
}

// Runs the work in a child whose capture library gets that many allocations. True if it asked for more.
bool runStarved(const char* codeObject, long allocations, bool countsStartUp) {
  constexpr int kWasRefused = 7;
  const pid_t child = fork();
  if (child == 0) {
    gRefusesOnlyOne = allocations % 2 == 1;
    if (countsStartUp) gAllocationsLeft = allocations;
    start();
    if (!countsStartUp) gAllocationsLeft = allocations;
    if (countsStartUp && gAllocationsLeft >= 0) gAllocationsLeft = LONG_MAX;
    useEveryTap(codeObject);
    OK(hsa_shut_down());
    exit(gAllocationsLeft.exchange(LONG_MAX) < 0 ? kWasRefused : 0);
  }
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child);
  const bool ranWell = status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == kWasRefused);
  if (!ranWell) printf("wait status %#x after %ld allocations\n", status, allocations);
  EXPECT(ranWell);
  return status != 0;
}

void starve(const char* codeObject, long step) {
  int refused = 0;
  // The first allocation is libstdc++'s reserve for exceptions, without which nothing could be thrown.
  for (long count = 1; runStarved(codeObject, count, true); count += count / 2 + step) ++refused;
  for (long count = 0; runStarved(codeObject, count, false); count += step) ++refused;
  printf("\nrefused %d", refused);
}

// The runtime refuses the copy, which has no destination, but only after the tap has read its source.
void copyHugeBuffer() {
  constexpr size_t kBytes = (size_t{2} << 30) + 4096;
  void* source =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(source != MAP_FAILED);
  static_cast<char*>(source)[kBytes - 1] = 'z';
  start();
  EXPECT(hsa_memory_copy(nullptr, source, kBytes) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  printf("%zu", gLargestAllocation.load());
}

// Nine MiB of the heap go to the device, and come back.
void copyThereAndBack() {
  std::vector<uint32_t> numbers(9 << 18);
  std::iota(numbers.begin(), numbers.end(), 0);
  const size_t bytes = numbers.size() * sizeof numbers[0];
  start();
  char* device = allocate(gpuMemory(), bytes);
  char* host = allocate(hostMemory(), bytes);
  OK(hsa_memory_copy(device, numbers.data(), bytes));
  OK(hsa_memory_copy(host, device, bytes));
  EXPECT(memcmp(host, numbers.data(), bytes) == 0);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" [[gnu::visibility("default")]] void* malloc(size_t bytes) noexcept {
  if (!isInCaptureLibrary(__builtin_return_address(0))) return __libc_malloc(bytes);
  if (bytes > gLargestAllocation) gLargestAllocation = bytes;
  const long left = gAllocationsLeft--;
  return left == 0 || (left < 0 && !gRefusesOnlyOne) ? nullptr : __libc_malloc(bytes);
}

int main(int argc, char** argv) {
  EXPECT(argc >= 3);
  const std::string name = argv[2];
  if (name == "starve") starve(argv[1], std::stol(argv[3]));
  if (name == "huge_copy") copyHugeBuffer();
  if (name == "round_trip") copyThereAndBack();
}
