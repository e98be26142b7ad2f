// Usage: sharing MODE [CODE_OBJECT]
// Two processes share memory or signals. The child is the owner and the parent imports. They also keep in
// step through a socket, which no trace shows.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "tests/clients/hsa_client.h"

using namespace client;

namespace {

constexpr size_t kBytes = 2 << 20;
constexpr int kRounds = 20;

int peer = -1;
pid_t owner = 0;
const char* codeObject = nullptr;

bool isOwner() { return owner == 0; }

template <class T>
void tell(const T& value) {
  EXPECT(write(peer, &value, sizeof value) == sizeof value);
}

template <class T>
T hear() {
  T value{};
  EXPECT(recv(peer, &value, sizeof value, MSG_WAITALL) == sizeof value);
  return value;
}

void meet() {
  tell('.');
  hear<char>();
}

void awaitOwnersExit() {
  int status = 0;
  EXPECT(waitpid(owner, &status, 0) == owner && status == 0);
}

// The owner sends the descriptor, and the other process returns the one that it gets.
int pass(int descriptor) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  EXPECT((isOwner() ? sendmsg(peer, &message, 0) : recvmsg(peer, &message, 0)) == 1);
  memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  return descriptor;
}

// For the functions that the oldest headers lack.
template <class... Arguments>
hsa_status_t newer(const char* name, Arguments... arguments) {
  return reinterpret_cast<hsa_status_t (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

hsa_signal_t shareSignal(bool isMine, hsa_signal_value_t initial) {
  hsa_signal_t signal{};
  hsa_amd_ipc_signal_t handle{};
  if (isMine) {
    OK(hsa_amd_signal_create(initial, 0, nullptr, HSA_AMD_SIGNAL_IPC, &signal));
    OK(hsa_amd_ipc_signal_create(signal, &handle));
    tell(handle);
  } else {
    handle = hear<hsa_amd_ipc_signal_t>();
    OK(hsa_amd_ipc_signal_attach(&handle, &signal));
  }
  meet();
  return signal;
}

void memory() {
  if (isOwner()) {
    char* bytes = allocate(gpuMemory(), kBytes);
    bytes[kBytes - 1] = 'a';
    hsa_amd_ipc_memory_t handle{};
    EXPECT(hsa_amd_ipc_memory_create(bytes + 4096, 4096, &handle) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
    OK(hsa_amd_ipc_memory_create(bytes, kBytes, &handle));
    tell(handle);
    meet();
    EXPECT(bytes[0] == 'b');
    OK(hsa_amd_memory_pool_free(bytes));
    return;
  }
  const auto handle = hear<hsa_amd_ipc_memory_t>();
  for (const uint32_t word : handle.handle) printf("%x ", word);
  void* first = nullptr;
  void* second = nullptr;
  OK(hsa_amd_ipc_memory_attach(&handle, kBytes, 1, &gpu, &first));
  hsa_amd_pointer_info_t info{};
  info.size = sizeof info;
  OK(hsa_amd_pointer_info(first, &info, nullptr, nullptr, nullptr));
  EXPECT(info.type == HSA_EXT_POINTER_TYPE_IPC && info.agentOwner.handle == gpu.handle);
  OK(hsa_memory_copy(first, "b", 1));
  meet();
  awaitOwnersExit();
  OK(hsa_amd_ipc_memory_attach(&handle, kBytes, 0, nullptr, &second));
  EXPECT(static_cast<char*>(first)[kBytes - 1] == 'a' && static_cast<char*>(second)[0] == 'b');
  OK(hsa_amd_ipc_memory_detach(first));
  OK(hsa_amd_ipc_memory_detach(second));
  EXPECT(hsa_amd_ipc_memory_attach(&handle, kBytes, 0, nullptr, &first) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

// The owner's device completes `ready`, and the other's barrier and copy wait for it. Only the socket keeps
// the owner from resetting it too early.
void passWork(hsa_signal_t ready, hsa_queue_t* queue, hsa_signal_t done, char* bytes) {
  if (isOwner()) hsa_signal_store_screlease(ready, 1);
  meet();
  if (isOwner()) {
    submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, ready));
  } else {
    hsa_signal_store_screlease(done, 2);
    submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(ready, done));
    OK(hsa_amd_memory_async_copy(bytes, gpu, bytes + 64, gpu, 64, 1, &ready, done));
    await(done);
  }
  meet();
}

void signals() {
  hsa_signal_t ball = shareSignal(isOwner(), 0);
  const hsa_signal_t ready = shareSignal(isOwner(), 1);
  const hsa_signal_t counter = shareSignal(!isOwner(), 0);
  const hsa_signal_t done = createSignal(0);
  hsa_queue_t* queue = createQueue();
  char* bytes = allocate(gpuMemory(), 4096);
  for (int round = 0; round < kRounds; ++round) {
    if (isOwner()) {
      hsa_signal_store_screlease(ball, 1);
      await(ball, 2);
    } else {
      hsa_signal_condition_t equal = HSA_SIGNAL_CONDITION_EQ;
      hsa_signal_value_t one = 1;
      EXPECT(hsa_amd_signal_wait_any(1, &ball, &equal, &one, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &one) == 0);
      EXPECT(hsa_signal_exchange_scacq_screl(ball, 2) == 1);
    }
    hsa_signal_add_screlease(counter, 1);
    while (hsa_signal_load_scacquire(counter) < 2 * (round + 1)) sched_yield();
    passWork(ready, queue, done, bytes);
  }
  OK(hsa_queue_destroy(queue));
  for (const hsa_signal_t signal : {ball, ready, counter}) OK(hsa_signal_destroy(signal));
}

// ROCr takes a handler on such a signal only with HSA_ENABLE_INTERRUPT=0.
void handler() {
  const hsa_signal_t shared = shareSignal(isOwner(), 1);
  hsa_signal_t fired = createSignal(1);
  const auto onZero = [](hsa_signal_value_t /*value*/, void* signal) {
    hsa_signal_store_screlease(*static_cast<hsa_signal_t*>(signal), 0);
    return false;
  };
  if (!isOwner()) OK(hsa_amd_signal_async_handler(shared, HSA_SIGNAL_CONDITION_EQ, 0, onZero, &fired));
  meet();
  if (isOwner()) {
    usleep(2000);
    hsa_signal_store_screlease(shared, 0);
  } else {
    await(fired);
  }
  meet();
}

void dmabuf() {
  int descriptor = -1;
  if (isOwner()) {
    char* bytes = allocate(gpuMemory(), kBytes);
    uint64_t offset = 0;
    bytes[4096] = 'a';
    OK(newer("hsa_amd_portable_export_dmabuf", bytes + 4096, size_t{64}, &descriptor, &offset));
    pass(descriptor);
    tell(offset);
    OK(newer("hsa_amd_portable_close_dmabuf", descriptor));
    meet();
    EXPECT(bytes[4096] == 'b');
    return;
  }
  size_t size = 0;
  void* mapped = nullptr;
  OK(hsa_amd_interop_map_buffer(1, &gpu, pass(-1), 0, &size, &mapped, nullptr, nullptr));
  char* exported = static_cast<char*>(mapped) + hear<uint64_t>();
  EXPECT(size == kBytes && *exported == 'a');
  OK(hsa_memory_copy(exported, "b", 1));
  meet();
  OK(hsa_amd_interop_unmap_buffer(mapped));
}

void virtualMemory() {
  uint64_t handle = 0;
  char* bytes = nullptr;
  int descriptor = -1;
  if (isOwner()) {
    OK(newer("hsa_amd_vmem_handle_create", gpuMemory(), kBytes, 0, uint64_t{0}, &handle));
  } else {
    OK(newer("hsa_amd_vmem_import_shareable_handle", pass(-1), &handle));
  }
  OK(newer("hsa_amd_vmem_address_reserve", &bytes, kBytes, uint64_t{0}, uint64_t{0}));
  OK(newer("hsa_amd_vmem_map", bytes, kBytes, size_t{0}, handle, uint64_t{0}));
  if (isOwner()) {
    bytes[kBytes - 1] = 'a';
    OK(newer("hsa_amd_vmem_export_shareable_handle", &descriptor, handle, uint64_t{0}));
    close(pass(descriptor));
  } else {
    bytes[0] = 'b';
  }
  meet();
  EXPECT(bytes[0] == 'b' && bytes[kBytes - 1] == 'a');
  OK(newer("hsa_amd_vmem_unmap", bytes, kBytes));
  OK(newer("hsa_amd_vmem_handle_release", handle));
}

void descriptors() {
  dmabuf();
  virtualMemory();
}

// The last buffer is large, and nobody writes to it.
void many() {
  constexpr int kCount = 500;
  const rlimit few{32, 32};
  EXPECT(setrlimit(RLIMIT_NOFILE, &few) == 0);
  for (int i = 1; i <= kCount; ++i) {
    const size_t size = i < kCount ? 4096 : size_t{4} << 30;
    hsa_amd_ipc_memory_t handle{};
    void* attached = nullptr;
    if (isOwner()) {
      OK(hsa_amd_ipc_memory_create(allocate(gpuMemory(), size), size, &handle));
      tell(handle);
    } else {
      handle = hear<hsa_amd_ipc_memory_t>();
      OK(hsa_amd_ipc_memory_attach(&handle, size, 0, nullptr, &attached));
    }
  }
  meet();
  rusage usage{};
  EXPECT(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 1 << 20);
}

// Each process waits for the other to go first.
void deadlock() {
  const hsa_signal_t first = shareSignal(isOwner(), 1);
  const hsa_signal_t second = shareSignal(!isOwner(), 1);
  await(isOwner() ? second : first);
  hsa_signal_store_screlease(isOwner() ? first : second, 0);
}

// The owner's kernel completes a signal that only the other process waits for.
void kernel() {
  const hsa_signal_t shared = shareSignal(isOwner(), 1);
  if (isOwner()) {
    hsa_kernel_dispatch_packet_t dispatch = dispatchOf(loadCode(codeObject), shared);
    dispatch.kernarg_address = allocate(hostMemory(), 4096);
    submit(createQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch);
  } else {
    await(shared);
  }
  meet();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> modes{
      {"memory", memory}, {"signals", signals},   {"handler", handler}, {"descriptors", descriptors},
      {"many", many},     {"deadlock", deadlock}, {"kernel", kernel}};
  std::array<int, 2> ends{};
  EXPECT(argc >= 2 && modes.contains(argv[1]) && socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  codeObject = argv[2];
  owner = fork();
  peer = ends.at(isOwner() ? 0 : 1);
  close(ends.at(isOwner() ? 1 : 0));
  start();
  modes.at(argv[1])();
  if (isOwner()) return 0;
  if (std::string(argv[1]) != "memory") awaitOwnersExit();
  puts("ok");
}
