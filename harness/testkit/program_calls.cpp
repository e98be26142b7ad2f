// What the rig does as a program: all of it through the HSA API, so that tools see it.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "harness/testkit/rig_state.h"
#include "replay/play/stand_in_code.h"
#include "rocm/api/value_text.h"
#include "rocm/code/target.h"

#define HSAREPLAY_CHECKED(function, ...) check(function(__VA_ARGS__), #function)

namespace hsareplay::kit {
namespace {

// Room for the arguments of any kernel of the rig's.
constexpr std::uint32_t kArgumentBytes = 256;

void check(hsa_status_t status, std::string_view function) {
  if (status != HSA_STATUS_SUCCESS)
    throw Error(fmt::format("{} returned {}", function, valueText(Type::Status, status)));
}

void* allocateFrom(const ApiEntries& api, hsa_agent_t owner, Word flag, std::size_t bytes,
                   const std::vector<hsa_agent_t>& users) {
  for (const Word pool : collect(api, FunctionId::hsa_amd_agent_iterate_memory_pools, owner.handle)) {
    if ((api.attribute<FunctionId::hsa_amd_memory_pool_get_info>(pool,
                                                                 HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) &
         flag) == 0)
      continue;
    void* memory = nullptr;
    HSAREPLAY_CHECKED(hsa_amd_memory_pool_allocate, {pool}, bytes, 0, &memory);
    HSAREPLAY_CHECKED(hsa_amd_agents_allow_access, static_cast<std::uint32_t>(users.size()), users.data(),
                      nullptr, memory);
    return memory;
  }
  throw Error("the agent has no such memory pool");
}

Buffer codeWithKernel(const ApiEntries& api, hsa_agent_t gpu, const std::string& name) {
  constexpr std::uint8_t kVersion4 = 2;
  std::array<char, 256> isa{};
  HSAREPLAY_CHECKED(hsa_isa_get_info_alt,
                    {collect(api, FunctionId::hsa_agent_iterate_isas, gpu.handle).at(0)}, HSA_ISA_INFO_NAME,
                    isa.data());
  fb::CodeObjectT code;
  code.elf_flags = Target::parse(isa.data()).value_or(Target{}).elfFlags();
  code.elf_abi_version = kVersion4;
  fb::SymbolT& symbol = *code.symbols.emplace_back(std::make_unique<fb::SymbolT>());
  symbol.name = name + ".kd";
  symbol.kernel = true;
  symbol.kernarg_size = kArgumentBytes;
  symbol.alignment = 16;
  return replay::buildStandInCode(code);
}

std::uint16_t headerOf(hsa_packet_type_t type, bool barrier) {
  return static_cast<std::uint16_t>(type | (barrier ? AqlPacket::kBarrierBit : 0));
}

}  // namespace

void Rig::start() {
  const std::lock_guard lock(state_->mutex);
  if (state_->isStarted) return;
  check(hsa_init(), "hsa_init");
  state_->isStarted = true;
  state_->helpersObjects.clear();
  const ApiEntries& api = state_->backend.api;
  for (const Word agent : collect(api, FunctionId::hsa_iterate_agents)) {
    const Word device = api.attribute<FunctionId::hsa_agent_get_info>(agent, HSA_AGENT_INFO_DEVICE);
    if (device == HSA_DEVICE_TYPE_GPU) state_->gpus.push_back({agent});
    if (device == HSA_DEVICE_TYPE_CPU && state_->cpu.handle == 0) state_->cpu = {agent};
  }
}

hsa_agent_t Rig::cpu() {
  start();
  return state_->cpu;
}

hsa_agent_t Rig::gpu(unsigned index) {
  start();
  if (index >= state_->gpus.size())
    throw Error(fmt::format("there is no GPU {}, only {}; useDevice gives more", index, state_->gpus.size()));
  return state_->gpus[index];
}

hsa_queue_t* Rig::createQueue(std::uint32_t size, unsigned gpuIndex) {
  hsa_queue_t* queue = nullptr;
  HSAREPLAY_CHECKED(hsa_queue_create, gpu(gpuIndex), size, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX,
                    UINT32_MAX, &queue);
  state_->gpuOfQueue[queue] = gpuIndex;
  return queue;
}

hsa_signal_t Rig::createSignal(hsa_signal_value_t value) {
  start();
  hsa_signal_t signal{};
  HSAREPLAY_CHECKED(hsa_signal_create, value, 0, nullptr, &signal);
  return signal;
}

void* Rig::allocateOnHost(std::size_t bytes) {
  return allocateFrom(state_->backend.api, cpu(), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, bytes,
                      state_->gpus);
}

void* Rig::allocateOnGpu(std::size_t bytes, unsigned gpuIndex) {
  return allocateFrom(state_->backend.api, gpu(gpuIndex), HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
                      bytes, state_->gpus);
}

std::uint64_t Rig::kernel(const std::string& name, unsigned gpuIndex) {
  const hsa_agent_t agent = gpu(gpuIndex);
  const std::lock_guard lock(state_->mutex);
  std::uint64_t& object = state_->kernels[{name, gpuIndex}];
  if (object != 0) return object;
  // Tools may read it for as long as it is loaded.
  static std::list<Buffer> images;
  const Buffer& image = images.emplace_back(codeWithKernel(state_->backend.api, agent, name));
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  hsa_executable_symbol_t symbol{};
  HSAREPLAY_CHECKED(hsa_code_object_reader_create_from_memory, image.data(), image.size(), &reader);
  HSAREPLAY_CHECKED(hsa_executable_create_alt, HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                    nullptr, &executable);
  HSAREPLAY_CHECKED(hsa_executable_load_agent_code_object, executable, agent, reader, nullptr, nullptr);
  HSAREPLAY_CHECKED(hsa_executable_freeze, executable, nullptr);
  HSAREPLAY_CHECKED(hsa_executable_get_symbol_by_name, executable, (name + ".kd").c_str(), &agent, &symbol);
  HSAREPLAY_CHECKED(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                    &object);
  return object;
}

std::uint64_t Rig::submit(hsa_queue_t* queue, const void* packet) {
  AqlPacket copy;
  std::memcpy(copy.words.data(), packet, sizeof copy.words);
  const Word index = hsa_queue_add_write_index_scacq_screl(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) std::this_thread::yield();
  copy.publishTo(static_cast<Word*>(queue->base_address) + index % queue->size * kPacketWords);
  hsa_signal_store_screlease(queue->doorbell_signal, asSigned(index));
  return index;
}

std::uint64_t Rig::dispatch(hsa_queue_t* queue, const std::string& name, const Launch& launch) {
  const Bytes arguments = bytesOf<Word>(launch.arguments);
  if (arguments.size() > kArgumentBytes)
    throw Error(fmt::format("a kernel takes at most {} arguments", kArgumentBytes / sizeof(Word)));
  hsa_kernel_dispatch_packet_t packet{};
  packet.header = headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH, launch.barrier);
  packet.setup = 3;
  std::tie(packet.grid_size_x, packet.grid_size_y, packet.grid_size_z) = std::tuple_cat(launch.grid);
  std::tie(packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z) =
      std::tuple_cat(launch.workgroup);
  packet.kernel_object = kernel(name, state_->gpuOfQueue[queue]);
  if (!arguments.empty()) {
    packet.kernarg_address = allocateOnHost(kArgumentBytes);
    state_->helpersObjects.insert(toWord(packet.kernarg_address));
    std::ranges::copy(arguments, static_cast<std::uint8_t*>(packet.kernarg_address));
  }
  packet.completion_signal = launch.completion;
  return submit(queue, &packet);
}

std::uint64_t Rig::barrier(hsa_queue_t* queue, const std::vector<hsa_signal_t>& dependencies,
                           hsa_signal_t completion) {
  hsa_barrier_and_packet_t packet{};
  if (dependencies.size() > std::size(packet.dep_signal)) throw Error("a barrier has at most 5 dependencies");
  packet.header = headerOf(HSA_PACKET_TYPE_BARRIER_AND, true);
  std::ranges::copy(dependencies, std::begin(packet.dep_signal));
  packet.completion_signal = completion;
  return submit(queue, &packet);
}

void Rig::copy(void* to, const void* from, std::size_t bytes, hsa_signal_t completion,
               const std::vector<hsa_signal_t>& dependencies) {
  const auto ownerOf = [&](const void* memory) {
    hsa_amd_pointer_info_t info{};
    info.size = sizeof info;
    state_->backend.api.call<FunctionId::hsa_amd_pointer_info>(memory, &info, nullptr, nullptr, nullptr);
    if (info.type == HSA_EXT_POINTER_TYPE_UNKNOWN)
      throw Error("copy takes memory from allocateOnHost or allocateOnGpu");
    return info.agentOwner;
  };
  HSAREPLAY_CHECKED(hsa_amd_memory_async_copy, to, ownerOf(to), from, ownerOf(from), bytes,
                    static_cast<std::uint32_t>(dependencies.size()),
                    dependencies.empty() ? nullptr : dependencies.data(), completion);
}

void Rig::wait(hsa_signal_t signal, hsa_signal_value_t value) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, value, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != value) {
  }
}

void Rig::synchronize(hsa_queue_t* queue) {
  const hsa_signal_t done = createSignal();
  state_->helpersObjects.insert(done.handle);
  barrier(queue, {}, done);
  wait(done);
}

}  // namespace hsareplay::kit
