// Programs that an agent could crash, stall or misreport. Usage: agent_scenarios CODE_OBJECT NAME
#include <sys/resource.h>

#include <csignal>
#include <map>
#include <span>
#include <string>

#include "tests/generated/newer_hsa.h"

namespace client {
namespace {

constexpr size_t kCopyBytes = 64;

// Kernels of 1 to `count` items with one doorbell, behind a barrier if there is a gate. Each counts `done`
// down.
void submitBatch(hsa_queue_t* queue, const Code& code, uint32_t count, hsa_signal_t gate, hsa_signal_t done) {
  const uint32_t slots = count + (gate.handle != 0 ? 1 : 0);
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, slots);
  if (gate.handle != 0) publish(queue, index++, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn(gate, {}));
  for (uint32_t grid = 1; grid <= count; ++grid)
    publish(queue, index++, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, done, grid));
  ring(queue, index - 1);
}

// The batch fills the ring, and the thread that submits it is the one that opens the gate.
void batchBehindGate(const Code& code) {
  hsa_queue_t* queue = createQueue(64);
  for (uint64_t lap = 1; lap <= 2; ++lap) {
    const hsa_signal_t gate = createSignal(1);
    const hsa_signal_t done = createSignal(63);
    submitBatch(queue, code, 63, gate, done);
    EXPECT(hsa_queue_load_write_index_relaxed(queue) == 64 * lap);
    hsa_signal_store_screlease(gate, 0);
    await(done);
  }
  OK(hsa_queue_destroy(queue));
}

// The simulated driver needs a large file, so the limit is set after it has started.
void limitsFileSize(const Code& code) {
  const rlimit limit{20'000, 20'000};
  EXPECT(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  batchBehindGate(code);
}

void stuckBeforeFullRing(const Code& code) {
  hsa_queue_t* queue = createQueue(64);
  const hsa_signal_t done = createSignal(1);
  submitBatch(queue, code, 62, {}, {});
  submitBatch(queue, code, 1, {}, done);
  await(done);
}

// The second batch wraps round the ring.
void twoBatches(const Code& code) {
  hsa_queue_t* queue = createQueue(64);
  for (const uint32_t count : {62, 4}) {
    const hsa_signal_t done = createSignal(count);
    submitBatch(queue, code, count, {}, done);
    await(done);
  }
}

// Forty copies wait for a gate, which is opened only after a later copy on another engine has completed.
void manyCopies(const Code& /*code*/) {
  char* host = allocate(hostMemory(), 2 * kCopyBytes);
  char* device = allocate(gpuMemory(), 2 * kCopyBytes);
  const hsa_signal_t gate = createSignal(1);
  std::array<hsa_signal_t, 40> held{};
  for (hsa_signal_t& done : held)
    OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, kCopyBytes, 1, &gate, done = createSignal(1)));
  const hsa_signal_t overtaking = createSignal(1);
  OK(hsa_amd_memory_async_copy(host + kCopyBytes, cpu, device + kCopyBytes, gpu, kCopyBytes, 0, nullptr,
                               overtaking));
  await(overtaking);
  hsa_signal_store_screlease(gate, 0);
  for (const hsa_signal_t done : held) await(done);
}

void stuckCopy(const Code& /*code*/) {
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = createSignal(1);
  OK(hsa_amd_memory_async_copy(allocate(gpuMemory(), kCopyBytes), gpu, allocate(hostMemory(), kCopyBytes),
                               cpu, kCopyBytes, 1, &gate, done));
  await(done);
}

void withHandlersBlocked(const Code& code) {
  static const hsa_signal_t kStage = createSignal(3);
  hsa_queue_t* queue = createQueue(64);
  OK(hsa_amd_async_function(
      [](void* /*data*/) {
        hsa_signal_store_screlease(kStage, 2);
        await(kStage, 1);
        hsa_signal_store_screlease(kStage, 0);
      },
      nullptr));
  await(kStage, 2);
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = createSignal(63);
  submitBatch(queue, code, 63, gate, done);
  hsa_signal_store_screlease(gate, 0);
  await(done);
  manyCopies(code);
  hsa_signal_store_screlease(kStage, 1);
  await(kStage, 0);
}

// Asks twice for the GPU's one cooperative queue, which not every GPU has, and then for an ordinary queue.
void cooperative(const Code& code) {
  std::array<hsa_queue_t*, 3> queues{};
  for (hsa_queue_t*& queue : std::span(queues).first(2))
    printf("status %#x\n", hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, nullptr, nullptr, UINT32_MAX,
                                            UINT32_MAX, &queue));
  EXPECT(queues[0] == queues[1]);
  queues[2] = createQueue();
  for (hsa_queue_t* queue : queues) {
    if (queue == nullptr) continue;
    const hsa_signal_t done = createSignal(1);
    submitBatch(queue, code, 1, {}, done);
    await(done);
  }
}

// Prints what becomes of a masked queue, a copy engine's queue and two that are wrong.
void descriptors(const Code& code) {
  const uint32_t mask = 0xf0;
  std::array<newer::QueueDescriptor, 4> all{{{.flags = 1,
                                              .ringBytes = 8192,
                                              .priority = HSA_AMD_QUEUE_PRIORITY_HIGH,
                                              .cuMask = &mask,
                                              .cuMaskBits = 32},
                                             {.engine = 1, .ringBytes = 4096},
                                             {.ringBytes = 4096, .priority = 9},
                                             {.ringBytes = 4096, .cuMask = &mask, .cuMaskBits = 5}}};
  for (newer::QueueDescriptor& one : all) {
    const hsa_status_t status = newer::createQueues(&one, 1);
    printf("status %#x, size %u\n", status, one.queue != nullptr ? one.queue->size : 0);
  }
  uint32_t actual = 0;
  OK(hsa_amd_queue_cu_get_mask(all[0].queue, 32, &actual));
  EXPECT(actual == mask);
  const hsa_signal_t done = createSignal(3);
  submitBatch(all[0].queue, code, 3, {}, done);
  await(done);
}

// Two copies to the device that have no completion signal, and then one that has.
void batchCopies(const Code& /*code*/) {
  char* host = allocate(hostMemory(), 4096);
  char* device = allocate(gpuMemory(), 4096);
  const std::array sources{host, host + 1024, host + 2048};
  const std::array destinations{device, device + 1024, device + 2048};
  const std::array agents{gpu, gpu};
  const std::array<size_t, 3> sizes{100, 200, 300};
  const hsa_signal_t done = createSignal(1);
  const std::array<newer::CopyDescriptor, 2> batch{
      {{1, 0, 2, {}, sources.data(), cpu, agents.data(), destinations.data(), sizes.data()},
       {1, 0, 1, done, &sources[2], cpu, agents.data(), &destinations[2], &sizes[2]}}};
  OK(newer::startCopies(batch.data(), 2, {}));
  await(done);
  EXPECT(newer::startCopies(nullptr, 2, {}) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

// The extended dispatch reaches the device first, and depends on a kernel of another queue.
void extendedDispatch(const Code& code) {
  const hsa_signal_t first = createSignal(1);
  const hsa_signal_t done = createSignal(1);
  submit(createQueue(), HSA_PACKET_TYPE_VENDOR_SPECIFIC,
         newer::ExtendedDispatch{.group{64, 1, 1},
                                 .clustersInX = 3,
                                 .groupsInCluster{2, 1, 1},
                                 .kernel = code.kernel,
                                 .dependency = first,
                                 .completion = done});
  EXPECT(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, 1'000'000, HSA_WAIT_STATE_BLOCKED) == 1);
  submitBatch(createQueue(), code, 1, {}, first);
  await(done);
}

// ROCr follows neither of these pointers.
void unreadPointers(const Code& /*code*/) {
  auto* const nowhere = reinterpret_cast<char*>(16);
  hsa_executable_t executable;
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nowhere,
                               &executable));
  EXPECT(hsa_amd_memory_async_copy_rect(nullptr, nullptr, nullptr, nullptr,
                                        reinterpret_cast<hsa_dim3_t*>(nowhere), gpu, hsaHostToDevice, 0,
                                        nullptr, createSignal(1)) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

// An ordinary handler, one that blocks nothing, and one on a stack of its own. The last launch is not in a
// handler, though its thread blocks a signal that has one, and handlers' frames may linger on its stack.
void launchesInHandlers(const Code& code) {
  static const Code kCode = code;
  static hsa_queue_t* const queue = createQueue();
  static const hsa_signal_t done = createSignal(7);
  static std::array<char, 1 << 16> ownStack;
  const stack_t alternate{.ss_sp = ownStack.data(), .ss_flags = 0, .ss_size = ownStack.size()};
  EXPECT(sigaltstack(&alternate, nullptr) == 0);
  struct sigaction action{};
  action.sa_handler = [](int /*number*/) {
    static uint32_t kernels = 0;
    submitBatch(queue, kCode, ++kernels, {}, done);
  };
  for (const int flags : {0, SA_NODEFER, SA_ONSTACK}) {
    action.sa_flags = flags;
    EXPECT(sigaction(SIGUSR1, &action, nullptr) == 0 && raise(SIGUSR1) == 0);
  }
  await(done, 1);
  sigaddset(&action.sa_mask, SIGUSR1);
  EXPECT(pthread_sigmask(SIG_BLOCK, &action.sa_mask, nullptr) == 0);
  asm volatile("fninit");  // As a program may reset the floating-point unit.
  submitBatch(queue, code, 1, {}, done);
  await(done);
}

void manySymbolQueries(const Code& code) {
  static hsa_executable_symbol_t last;
  const auto ask = [](hsa_executable_t /*executable*/, hsa_executable_symbol_t symbol, void* /*data*/) {
    hsa_symbol_kind_t kind{};
    OK(hsa_executable_symbol_get_info(last = symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
    return HSA_STATUS_INFO_BREAK;
  };
  for (int i = 0; i < 20'000; ++i)
    EXPECT(hsa_executable_iterate_symbols(code.executable, ask, nullptr) == HSA_STATUS_INFO_BREAK);
  ask(code.executable, last, nullptr);
}

}  // namespace
}  // namespace client

int main(int count, char** arguments) {
  using namespace client;
  const std::map<std::string, void (*)(const Code&)> scenarios{
      {"batch_behind_gate", batchBehindGate},
      {"stuck_before_full_ring", stuckBeforeFullRing},
      {"limits_file_size", limitsFileSize},
      {"two_batches", twoBatches},
      {"many_copies", manyCopies},
      {"stuck_copy", stuckCopy},
      {"with_handlers_blocked", withHandlersBlocked},
      {"cooperative", cooperative},
      {"descriptors", descriptors},
      {"batch_copies", batchCopies},
      {"extended_dispatch", extendedDispatch},
      {"launches_in_handlers", launchesInHandlers},
      {"many_symbol_queries", manySymbolQueries},
      {"unread_pointers", unreadPointers}};
  EXPECT(count == 3);
  start();
  scenarios.at(arguments[2])(loadCode(arguments[1]));
  OK(hsa_shut_down());
  puts("PASS");
}
