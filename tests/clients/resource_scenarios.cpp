#include <hsa/hsa_ven_amd_loader.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <barrier>
#include <fstream>
#include <mutex>

#include "scenario.h"

namespace client {
namespace {

using std::string;

void copy(void* to, hsa_agent_t toAgent, const void* from, hsa_agent_t fromAgent, size_t bytes) {
  const hsa_signal_t done = createSignal(1);
  OK(hsa_amd_memory_async_copy(to, toAgent, from, fromAgent, bytes, 0, nullptr, done));
  await(done);
  OK(hsa_signal_destroy(done));
}

// 190 GiB, of which it touches the two ends.
void hugeAllocation(const Code& /*code*/, const string& /*argument*/) {
  constexpr size_t kPiece = size_t{19} << 30;
  char* host = allocate(hostMemory(), 4096);
  for (int i = 0; i < 10; ++i) {
    char* piece = allocate(gpuMemory(), kPiece);
    copy(piece, gpu, host, cpu, 4096);
    copy(piece + kPiece - 4096, gpu, host, cpu, 4096);
  }
  void* tooMuch = nullptr;
  EXPECT(hsa_amd_memory_pool_allocate(gpuMemory(), kPiece, 0, &tooMuch) == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

void lockedMemory(const Code& /*code*/, const string& /*argument*/) {
  std::vector<char> heap(size_t{1} << 20, 3);
  char* vram = allocate(gpuMemory(), heap.size());
  void* whole = nullptr;
  void* part = nullptr;
  OK(hsa_amd_memory_lock(heap.data(), heap.size(), &gpu, 1, &whole));
  OK(hsa_amd_memory_lock_to_pool(&heap[5000], 100, nullptr, 0, hostMemory(), 0, &part));
  copy(vram, gpu, whole, cpu, heap.size());
  heap[5099] = 0;
  copy(part, cpu, vram + 1, gpu, 100);
  EXPECT(heap[5099] == 3);
  OK(hsa_amd_memory_unlock(&heap[5000]));
  OK(hsa_amd_memory_unlock(heap.data()));
  OK(hsa_memory_copy(heap.data(), vram, heap.size()));

  hsa_signal_t freed = createSignal(1);
  const hsa_amd_deallocation_callback_t unwanted = [](void*, void*) { EXPECT(false); };
  OK(hsa_amd_register_deallocation_callback(vram, unwanted, nullptr));
  OK(hsa_amd_register_deallocation_callback(
      vram, [](void*, void* data) { hsa_signal_store_relaxed(*static_cast<hsa_signal_t*>(data), 0); },
      &freed));
  OK(hsa_amd_deregister_deallocation_callback(vram, unwanted));
  OK(hsa_amd_memory_pool_free(vram));
  await(freed);
}

hsa_status_t askAboutSymbol(hsa_executable_t /*executable*/, hsa_executable_symbol_t symbol, void* /*data*/) {
  for (int attribute = 0; attribute <= 23; ++attribute) {
    std::array<uint64_t, 64> value{};
    hsa_executable_symbol_get_info(symbol, static_cast<hsa_executable_symbol_info_t>(attribute),
                                   value.data());
  }
  return HSA_STATUS_SUCCESS;
}

// Asks every attribute of every symbol, and copies to and from a variable.
void symbols(const Code& code, const string& /*argument*/) {
  OK(hsa_executable_iterate_symbols(code.executable, askAboutSymbol, nullptr));
  hsa_executable_symbol_t counter;
  char* address = nullptr;
  OK(hsa_executable_get_symbol(code.executable, nullptr, "counter", gpu, 0, &counter));
  OK(hsa_executable_symbol_get_info(counter, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS,
                                    static_cast<void*>(&address)));
  copy(address + 4, gpu, allocate(hostMemory(), 16), cpu, 16);

  hsa_ven_amd_loader_1_03_pfn_t loader;
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  hsa_executable_t owner;
  OK(loader.hsa_ven_amd_loader_query_executable(address, &owner));
  OK(loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
      owner,
      [](hsa_executable_t, hsa_loaded_code_object_t loaded, void* data) {
        uint32_t kind = 0;
        return static_cast<hsa_ven_amd_loader_1_03_pfn_t*>(data)
            ->hsa_ven_amd_loader_loaded_code_object_get_info(
                loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_KIND, &kind);
      },
      &loader));
}

// Calls that fail, as they must again in replay.
void failures(const Code& code, const string& /*argument*/) {
  hsa_queue_t* queue = nullptr;
  hsa_executable_symbol_t symbol;
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  void* address = nullptr;
  int onStack = 0;
  EXPECT(hsa_queue_create(gpu, 100, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue) ==
         HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT(hsa_executable_get_symbol_by_name(code.executable, "a,\"b\"\n<c>", &gpu, &symbol) ==
         HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
  EXPECT(hsa_executable_freeze(code.executable, nullptr) == HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  EXPECT(hsa_signal_create(0, 0, nullptr, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT(hsa_amd_memory_pool_allocate(gpuMemory(), 0, 0, &address) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT(hsa_agent_get_info({0}, HSA_AGENT_INFO_NODE, &onStack) == HSA_STATUS_ERROR_INVALID_AGENT);
  EXPECT(hsa_amd_agents_allow_access(1, &gpu, nullptr, &onStack) != HSA_STATUS_SUCCESS);
  const std::array<char, 256> notCode{};
  OK(hsa_code_object_reader_create_from_memory(notCode.data(), notCode.size(), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                               &executable));
  EXPECT(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr) ==
         HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
}

// ROCr carries a callback's exception out to the caller of the iterator.
void throwingCallback(const Code& /*code*/, const string& /*argument*/) {
  bool caught = false;
  try {
    hsa_iterate_agents([](hsa_agent_t, void*) -> hsa_status_t { throw 1; }, nullptr);
  } catch (int) {
    caught = true;
  }
  EXPECT(caught);
  OK(hsa_signal_destroy(createSignal(1)));
}

// The child uses a signal that it inherited and exits normally. None of that is the parent's.
void forkChild(const Code& /*code*/, const string& /*argument*/) {
  const hsa_signal_t signal = createSignal(1);
  const pid_t child = fork();
  if (child == 0) {
    uint16_t version = 0;
    for (int i = 0; i < 1000; ++i) hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MINOR, &version);
    _exit(version == 1 ? 0 : 1);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
  OK(hsa_signal_destroy(signal));
}

// Loads the code object named by the argument in place of the usual one, and launches its kernel.
void otherCode(const Code& /*code*/, const string& path) {
  const Code code = loadCode(path.c_str());
  symbols(code, {});
  const hsa_signal_t done = createSignal(1);
  submit(createQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  await(done);
}

// Threads initialise HSA at the same moment, and each goes on after another has shut it down.
void racingInits(const Code& /*code*/, const string& /*argument*/) {
  constexpr unsigned kThreads = 4;
  OK(hsa_shut_down());
  std::barrier together(kThreads);
  std::mutex inTurn;
  onThreads(kThreads, [&](unsigned) {
    together.arrive_and_wait();
    OK(hsa_init());
    together.arrive_and_wait();
    const std::lock_guard lock(inTurn);
    OK(hsa_signal_destroy(createSignal(1)));
    OK(hsa_shut_down());
  });
  OK(hsa_init());
}

void exitWith(const Code& /*code*/, const string& status) { exit(std::stoi(status)); }

// Reads the driver's nodes where and how rocprofiler-sdk does, and compares them with the agents.
void topology(const Code& /*code*/, const string& /*argument*/) {
  const auto folderOf = [](uint32_t node) {
    return "/sys/class/kfd/kfd/topology/nodes/" + std::to_string(node);
  };
  struct stat status{};
  for (const hsa_agent_t agent : {cpu, gpu}) {
    const auto attribute = [&](int which) {
      uint32_t value = 0;
      OK(hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(which), &value));
      return value;
    };
    const string folder = folderOf(attribute(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID));
    EXPECT(lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode));
    for (const char* file : {"/name", "/gpu_id", "/properties", "/mem_banks/0/properties"})
      EXPECT(stat((folder + file).c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
             (status.st_mode & S_IRUSR) != 0);
    std::map<string, uint64_t> properties;
    std::ifstream file(folder + "/properties");
    for (string key; file >> key;) file >> properties[key];
    const uint64_t units = agent.handle == gpu.handle
                               ? properties.at("simd_count") / properties.at("simd_per_cu")
                               : properties.at("cpu_cores_count");
    EXPECT(units == attribute(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT));
    EXPECT(properties.at("device_id") == attribute(HSA_AMD_AGENT_INFO_CHIP_ID));
    EXPECT(properties.at("location_id") == attribute(HSA_AMD_AGENT_INFO_BDFID));
  }
  EXPECT(stat(folderOf(2).c_str(), &status) != 0);
}

}  // namespace

Scenarios resourceScenarios() {
  return {{"huge_allocation", hugeAllocation},
          {"locked_memory", lockedMemory},
          {"symbols", symbols},
          {"failures", failures},
          {"throwing_callback", throwingCallback},
          {"fork", forkChild},
          {"other_code", otherCode},
          {"racing_inits", racingInits},
          {"topology", topology},
          {"exit", exitWith}};
}

}  // namespace client
