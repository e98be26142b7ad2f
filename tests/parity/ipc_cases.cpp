// Memory and signals that two processes share through IPC handles.
#include "tests/parity/job_objects.h"

namespace parity {
namespace {

using IpcHandle = hsa_amd_ipc_memory_t;

IpcHandle exportOf(void* data, size_t size) {
  IpcHandle handle{};
  OK(hsa_amd_ipc_memory_create(data, size, &handle));
  return handle;
}

IpcHandle exportOf(const Buffer& buffer) { return exportOf(buffer.data, buffer.size); }

IpcHandle exportOf(const Signal& signal) {
  IpcHandle handle{};
  OK(hsa_amd_ipc_signal_create(signal.raw(), &handle));
  return handle;
}

bool isSame(const IpcHandle& a, const IpcHandle& b) { return std::memcmp(&a, &b, sizeof a) == 0; }

// The first words are the driver's. With nonsense in the others, ROCr 5.2 crashes.
IpcHandle damaged(IpcHandle handle) {
  for (int word = 0; word < 4; ++word) handle.handle[word] = ~handle.handle[word];
  return handle;
}

// Null if it fails.
char* attachMemory(const IpcHandle& handle, size_t size, const std::vector<hsa_agent_t>& agents = {}) {
  void* data = nullptr;
  NOTE(hsa_amd_ipc_memory_attach(&handle, size, static_cast<uint32_t>(agents.size()), agents.data(), &data));
  return static_cast<char*>(data);
}

void detachMemory(void* data) { NOTE(hsa_amd_ipc_memory_detach(data)); }

void lookAtAttached(const IpcHandle& handle, size_t size, const std::vector<hsa_agent_t>& agents = {}) {
  char* data = attachMemory(handle, size, agents);
  if (data == nullptr) return;
  noteSharedPointer(data);
  detachMemory(data);
}

void noteExport(void* data, size_t size) {
  IpcHandle handle{};
  NOTE(hsa_amd_ipc_memory_create(data, size, &handle));
}

void shareBothWays(size_t size) {
  const Buffer neighbour(gpuMemory(), size);
  const Buffer buffer(gpuMemory(), size);
  writeThrough(gpu, neighbour.data, 9);
  writeThrough(gpu, buffer.data, 1);
  inPeer([handle = exportOf(buffer), size] {
    char* data = attachMemory(handle, size);
    noteThrough(gpu, data);
    writeThrough(gpu, data + size - kPage, 2);
    noteSharedPointer(data + 100);
    detachMemory(data);
    noteSharedPointer(data);
  });
  noteThrough(gpu, buffer.data + size - kPage);
  noteSharedPointer(buffer.data);
}

PARITY_JOB_CASE(ipc_memory, a_whole_block_is_shared_both_ways) { shareBothWays(kWholeBlock); }
PARITY_JOB_CASE(ipc_memory, part_of_a_block_is_shared_both_ways) { shareBothWays(2 * kPage); }

PARITY_JOB_CASE(ipc_memory, another_gpu_reaches_it) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  inPeer([handle = exportOf(buffer)] {
    char* data = attachMemory(handle, kWholeBlock, {firstGpu()});
    noteSharedPointer(data);
    writeThrough(firstGpu(), data, 3);
    detachMemory(data);
  });
  noteThrough(gpu, buffer.data);
}

PARITY_JOB_CASE(ipc_memory, create_with_bad_arguments) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  noteExport(nullptr, kPage);
  NOTE(hsa_amd_ipc_memory_create(buffer.data, buffer.size, nullptr));
  for (const size_t size : {size_t{0}, kPage, kWholeBlock + kPage}) noteExport(buffer.data, size);
  noteExport(buffer.data + kPage, kWholeBlock - kPage);
}

PARITY_JOB_CASE(ipc_memory, create_with_a_size_that_is_not_whole_pages) {
  const Buffer buffer(gpuMemory(), 100);
  for (const size_t size : {size_t{100}, kPage}) noteExport(buffer.data, size);
}

// Debian's ROCr 5.2 fails an assertion for each.
PARITY_JOB_CASE_63(ipc_memory, create_for_memory_of_the_programs) {
  const Pages pages;
  noteExport(pages.data, pages.size);
  void* locked = nullptr;
  OK(hsa_amd_memory_lock(pages.data, pages.size, nullptr, 0, &locked));
  noteExport(locked, pages.size);
  OK(hsa_amd_memory_unlock(pages.data));
}

PARITY_JOB_CASE(ipc_memory, create_for_host_memory) {
  const Buffer host(hostMemory(), kWholeBlock);
  noteExport(host.data, host.size);
}

PARITY_JOB_CASE(ipc_memory, an_allocation_has_one_handle) {
  const Buffer one(gpuMemory(), kWholeBlock);
  const Buffer other(gpuMemory(), kWholeBlock);
  NOTE(isSame(exportOf(one), exportOf(one)));
  NOTE(isSame(exportOf(one), exportOf(other)));
}

PARITY_JOB_CASE(ipc_memory, an_importer_can_pass_it_on) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  inPeer([handle = exportOf(buffer)] {
    char* data = attachMemory(handle, kWholeBlock);
    NOTE(isSame(exportOf(data, kWholeBlock), handle));
    detachMemory(data);
  });
}

PARITY_JOB_CASE(ipc_memory, attach_with_bad_arguments) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  inPeer([handle = exportOf(buffer)] {
    NOTE(hsa_amd_ipc_memory_attach(&handle, kWholeBlock, 0, nullptr, nullptr));
    void* data = nullptr;
    NOTE(hsa_amd_ipc_memory_attach(&handle, kWholeBlock, 1, nullptr, &data));
    lookAtAttached(damaged(handle), kWholeBlock);
    lookAtAttached(handle, kWholeBlock, {{0}});
    lookAtAttached(handle, kWholeBlock, {{strayHandle()}});
  });
}

PARITY_JOB_CASE(ipc_memory, attach_with_another_size) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  inPeer([handle = exportOf(buffer)] {
    for (const size_t size : {size_t{0}, kPage, 2 * kWholeBlock}) {
      char* data = attachMemory(handle, size);
      if (data != nullptr) detachMemory(data);
    }
  });
}

PARITY_JOB_CASE(ipc_memory, attach_twice) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  inPeer([handle = exportOf(buffer)] {
    char* first = attachMemory(handle, kWholeBlock);
    char* second = attachMemory(handle, kWholeBlock);
    NOTE(first == second);
    writeThrough(gpu, first, 4);
    detachMemory(first);
    noteThrough(gpu, second);
    detachMemory(second);
  });
}

PARITY_JOB_CASE(ipc_memory, attach_in_the_same_process) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  char* data = attachMemory(exportOf(buffer), kWholeBlock);
  NOTE(data == buffer.data);
  writeThrough(gpu, data, 5);
  noteSharedPointer(data);
  detachMemory(data);
  noteThrough(gpu, buffer.data);
}

PARITY_JOB_CASE(ipc_memory, attach_after_it_is_freed) {
  const IpcHandle handle = exportOf(Buffer(gpuMemory(), kWholeBlock));
  inPeer([handle] { lookAtAttached(handle, kWholeBlock); });
}

PARITY_JOB_CASE(ipc_memory, an_attachment_outlasts_the_allocation) {
  char* data = nullptr;
  {
    const Buffer buffer(gpuMemory(), kWholeBlock);
    writeThrough(gpu, buffer.data, 6);
    data = inPeer([handle = exportOf(buffer)] { return attachMemory(handle, kWholeBlock); });
  }
  const Buffer successor(gpuMemory(), kWholeBlock);
  writeThrough(gpu, successor.data, 7);
  inPeer([data] {
    noteThrough(gpu, data);
    detachMemory(data);
  });
}

PARITY_CASE_WITH(kJob | kOwnProcess, ipc_memory, an_attachment_outlasts_the_exporter) {
  const auto exportNew = [] {
    char* data = allocate(gpuMemory(), kWholeBlock);
    writeThrough(gpu, data, 8);
    return exportOf(data, kWholeBlock);
  };
  char* data = attachMemory(inPeer(exportNew), kWholeBlock);
  const IpcHandle unused = inPeer(exportNew);
  endPeer();
  noteThrough(gpu, data);
  detachMemory(data);
  lookAtAttached(unused, kWholeBlock);
}

PARITY_JOB_CASE(ipc_memory, detach_with_bad_arguments) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  detachMemory(nullptr);
  detachMemory(buffer.data);
}

PARITY_JOB_CASE(ipc_memory, detach_twice) {
  const Buffer buffer(gpuMemory(), kWholeBlock);
  inPeer([handle = exportOf(buffer)] {
    char* data = attachMemory(handle, kWholeBlock);
    detachMemory(data);
    detachMemory(data);
  });
}

struct IpcSignal : Signal {
  explicit IpcSignal(hsa_signal_value_t value = 1) : Signal(value, HSA_AMD_SIGNAL_IPC) {}
};

hsa_signal_t attachSignal(const IpcHandle& handle) {
  hsa_signal_t signal{};
  NOTE(hsa_amd_ipc_signal_attach(&handle, &signal));
  return signal;
}

PARITY_JOB_CASE(ipc_signal, its_value_is_shared_both_ways) {
  const IpcSignal signal(41);
  inPeer([handle = exportOf(signal)] {
    const hsa_signal_t attached = attachSignal(handle);
    NOTE(hsa_signal_exchange_scacq_screl(attached, 7));
    hsa_signal_add_screlease(attached, 2);
    NOTE(hsa_signal_destroy(attached));
  });
  NOTE(signal.value());
}

PARITY_JOB_CASE(ipc_signal, a_store_ends_a_wait_in_the_other_process) {
  const IpcSignal signal;
  startInPeer([handle = exportOf(signal)] {
    const hsa_signal_t attached = attachSignal(handle);
    hsa_signal_store_screlease(attached, 2);
    await(attached, 3);
    NOTE(hsa_signal_destroy(attached));
  });
  await(signal.raw(), 2);
  pauseBriefly();
  signal.set(3);
  awaitPeer();
}

PARITY_JOB_CASE(ipc_signal, a_barrier_waits_for_the_other_processes_queue) {
  const IpcSignal gate;
  const Signal done;
  const Queue queue;
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate.raw(), done.raw()));
  pauseBriefly();
  NOTE(done.value());
  inPeer([handle = exportOf(gate)] {
    const hsa_signal_t attached = attachSignal(handle);
    {
      const Queue other;
      submit(other, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, attached));
      await(attached);
    }
    NOTE(hsa_signal_destroy(attached));
  });
  await(done.raw());
  NOTE(gate.value());
}

PARITY_JOB_CASE(ipc_signal, a_copy_waits_for_the_other_process) {
  const IpcSignal gate;
  const Signal done;
  const Buffer buffer(gpuMemory());
  const Staging staging;
  OK(hsa_amd_memory_async_copy(buffer.data, gpu, staging.data, cpu, kPage, 1, &gate, done.raw()));
  pauseBriefly();
  NOTE(done.value());
  inPeer([handle = exportOf(gate)] {
    const hsa_signal_t attached = attachSignal(handle);
    hsa_signal_store_screlease(attached, 0);
    NOTE(hsa_signal_destroy(attached));
  });
  await(done.raw());
}

PARITY_JOB_CASE(ipc_signal, create_with_bad_arguments) {
  const IpcSignal signal;
  const Signal plain;
  IpcHandle handle{};
  NOTE(hsa_amd_ipc_signal_create(signal.raw(), nullptr));
  NOTE(hsa_amd_ipc_signal_create({0}, &handle));
  NOTE(hsa_amd_ipc_signal_create(plain.raw(), &handle));
}

PARITY_JOB_CASE(ipc_signal, attach_with_bad_arguments) {
  const IpcSignal signal;
  inPeer([handle = exportOf(signal)] {
    hsa_signal_t attached{};
    NOTE(hsa_amd_ipc_signal_attach(nullptr, &attached));
    NOTE(hsa_amd_ipc_signal_attach(&handle, nullptr));
    attachSignal(damaged(handle));
  });
}

PARITY_JOB_CASE(ipc_signal, attach_twice) {
  const IpcSignal signal(5);
  inPeer([handle = exportOf(signal)] {
    const hsa_signal_t first = attachSignal(handle);
    const hsa_signal_t second = attachSignal(handle);
    NOTE(first.handle == second.handle);
    NOTE(hsa_signal_destroy(first));
    NOTE(hsa_signal_load_scacquire(second));
    NOTE(hsa_signal_destroy(second));
  });
}

PARITY_JOB_CASE(ipc_signal, attach_in_the_same_process) {
  const IpcSignal signal(5);
  const hsa_signal_t attached = attachSignal(exportOf(signal));
  NOTE(attached.handle == signal.raw().handle);
  hsa_signal_store_screlease(attached, 6);
  NOTE(hsa_signal_destroy(attached));
  NOTE(signal.value());
}

PARITY_JOB_CASE(ipc_signal, an_attachment_outlasts_the_original) {
  hsa_signal_t attached{};
  {
    const IpcSignal signal(12);
    attached = inPeer([handle = exportOf(signal)] { return attachSignal(handle); });
  }
  inPeer([attached] {
    NOTE(hsa_signal_load_scacquire(attached));
    NOTE(hsa_signal_destroy(attached));
  });
}

PARITY_JOB_CASE(ipc_signal, takes_no_handler) {
  static constexpr auto kNoteHandler = [](hsa_signal_t signal) {
    NOTE(hsa_amd_signal_async_handler(
        signal, HSA_SIGNAL_CONDITION_EQ, 99, [](hsa_signal_value_t, void*) { return false; }, nullptr));
  };
  const IpcSignal signal;
  kNoteHandler(signal.raw());
  inPeer([handle = exportOf(signal)] {
    const hsa_signal_t attached = attachSignal(handle);
    kNoteHandler(attached);
    NOTE(hsa_signal_destroy(attached));
  });
}

}  // namespace
}  // namespace parity
