#include <hsa/amd_hsa_queue.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <fstream>

#include "scenario.h"

namespace client {
namespace {

using std::string;

uint64_t reserveByCompareAndSwap(hsa_queue_t* queue, uint64_t count) {
  for (uint64_t index = hsa_queue_load_write_index_relaxed(queue);;) {
    const uint64_t seen = hsa_queue_cas_write_index_scacq_screl(queue, index, index + count);
    if (seen == index) return index;
    index = seen;
  }
}

// Four producers on 64 slots, in batches of one to three, with no two packets alike. Leaves every packet in
// the file named by the argument, in the order of their indices.
void producers(const Code& code, const string& path) {
  constexpr unsigned kThreads = 4;
  constexpr uint32_t kEach = 12'000;
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(int64_t{kThreads} * kEach);
  std::vector<hsa_kernel_dispatch_packet_t> written(size_t{kThreads} * kEach);
  onThreads(kThreads, [&](unsigned thread) {
    for (uint32_t sent = 0, batch = 1; sent < kEach; sent += batch, batch = batch % 3 + 1) {
      const uint64_t first = thread == 0 ? reserveByCompareAndSwap(queue, batch)
                                         : hsa_queue_add_write_index_relaxed(queue, batch);
      for (uint32_t i = 0; i < batch; ++i) {
        hsa_kernel_dispatch_packet_t& packet = written[first + i] = dispatchOf(code, done, 1 + sent + i);
        packet.header = headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH, i == 0);
        packet.grid_size_y = 1 + thread;
        packet.reserved2 = (first + i) * 0x9e3779b97f4a7c15;
        publish(queue, first + i, packet.header, packet);
      }
      ring(queue, first + batch - 1);
    }
  });
  await(done);
  if (!path.empty())
    std::ofstream(path).write(reinterpret_cast<const char*>(written.data()),
                              std::ssize(written) * std::streamsize{64});
}

// Rings first, and fills the slot afterwards.
void lateHeader(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(5);
  for (int left = 4; left >= 0; --left) {
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    ring(queue, index);
    publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, done));
    await(done, left);
  }
}

// Moves the write index without the API, as device-side enqueue does.
void directIndex(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(0);
  for (int i = 0; i < 200; ++i) {
    hsa_signal_store_relaxed(done, 1);
    const uint64_t index = i < 100 || i >= 190
                               ? hsa_queue_add_write_index_relaxed(queue, 1)
                               : __atomic_fetch_add(&reinterpret_cast<amd_queue_t*>(queue)->write_dispatch_id,
                                                    1, __ATOMIC_SEQ_CST);
    publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, done));
    ring(queue, index);
    await(done);
  }
}

// Writes the index and the hardware's doorbell without the API, so that three packets are gone before any
// call is made.
void directDoorbell(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(3);
  for (uint64_t index = 0; index < 3; ++index)
    publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, done));
  reinterpret_cast<amd_queue_t*>(queue)->write_dispatch_id = 3;
  uint64_t* doorbell = nullptr;
  memcpy(static_cast<void*>(&doorbell), reinterpret_cast<const char*>(queue->doorbell_signal.handle) + 8,
         sizeof doorbell);
  __atomic_store_n(doorbell, 2, __ATOMIC_RELEASE);
  await(done);
  const hsa_signal_t last = createSignal(1);
  const uint64_t index = reinterpret_cast<amd_queue_t*>(queue)->write_dispatch_id;
  reinterpret_cast<amd_queue_t*>(queue)->write_dispatch_id = index + 1;
  publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, last));
  ring(queue, index);
  await(last);
}

// One producer that stores the index after it has written the packet, and rings with the index itself.
void storedIndex(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(300);
  for (int i = 0; i < 300; ++i) {
    const uint64_t index = hsa_queue_load_write_index_relaxed(queue);
    publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, done));
    hsa_queue_store_write_index_screlease(queue, index + 1);
    ring(queue, index);
  }
  await(done);
}

// Uses no signal, and destroys its queue when the read index says that the device has taken everything.
void readIndexOnly(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  for (int i = 0; i < 500; ++i) submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code));
  while (hsa_queue_load_read_index_relaxed(queue) < 500) sched_yield();
  OK(hsa_queue_destroy(queue));
}

// The threads launch for ever. The argument names a file whose first word counts their finished doorbells.
template <unsigned Threads>
void launchLoop(const Code& code, const string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  EXPECT(file >= 0 && ftruncate(file, sizeof(uint64_t)) == 0);
  auto* count =
      static_cast<uint64_t*>(mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  hsa_queue_t* queue = createQueue(256);
  announce();
  onThreads(Threads, [&](unsigned) {
    for (const hsa_signal_t done = createSignal(0);; await(done)) {
      hsa_signal_store_relaxed(done, 20);
      for (int i = 0; i < 20; ++i) {
        submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
        __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
      }
    }
  });
}

// Launches until a file appears, and then some more: enough to fill a ring several times.
void launchPastFile(const Code& code, const string& path) {
  hsa_queue_t* queue = createQueue(4096);
  announce();
  while (access(path.c_str(), F_OK) != 0) usleep(1000);
  const hsa_signal_t done = createSignal(50'000);
  for (int i = 0; i < 50'000; ++i) submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  await(done);
}

// A thread waits all along for something that never comes, as HIP's listener for printf does.
void idleListener(const Code& code, const string& /*argument*/) {
  const hsa_signal_t never = createSignal(1);
  std::thread([=] { await(never); }).detach();
  hsa_queue_t* queue = createQueue();
  announce();
  for (const hsa_signal_t done = createSignal(0);; usleep(20'000)) {
    hsa_signal_store_relaxed(done, 1);
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
    await(done);
  }
}

}  // namespace

Scenarios queueScenarios() {
  return {{"producers", producers},
          {"late_header", lateHeader},
          {"direct_index", directIndex},
          {"direct_doorbell", directDoorbell},
          {"stored_index", storedIndex},
          {"read_index_only", readIndexOnly},
          {"launch_loop", launchLoop<2>},
          {"lone_launch_loop", launchLoop<1>},
          {"launch_past_file", launchPastFile},
          {"idle_listener", idleListener}};
}

}  // namespace client
