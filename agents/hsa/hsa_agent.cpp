#include "agents/hsa/hsa_agent.h"

#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>

#include "rocm/api/thunks.h"
#include "rocm/api/value_text.h"

namespace hsareplay::agents {
namespace {

// How long to wait for the kernels of a queue that the program destroys without waiting.
constexpr Nanoseconds kQueueDestroyTimeout = 100'000'000;

Word scaled(Word value, Word numerator, Word denominator) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<Word>(Wide{value} * numerator / denominator);
}

std::vector<Device> devicesOf(const ApiEntries& api) {
  std::vector<Device> devices;
  Word gpus = 0;
  for (const Word handle : collect(api, FunctionId::hsa_iterate_agents)) {
    const auto attribute = [&](Word id) { return api.attribute<FunctionId::hsa_agent_get_info>(handle, id); };
    std::array<char, 65> name{};
    api.call<FunctionId::hsa_agent_get_info>(handle, HSA_AGENT_INFO_NAME, name.data());
    Device& device = devices.emplace_back();
    device.handle = handle;
    device.node = attribute(HSA_AGENT_INFO_NODE);
    device.name = name.data();
    device.isGpu = attribute(HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU;
    if (!device.isGpu) continue;
    device.gpuIndex = gpus++;
    device.processor = Processor::named(device.name);
    device.computeUnits = attribute(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
    device.simdsPerCu = attribute(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
    device.shaderEngines = attribute(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
    device.largestGroup = attribute(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
    device.largestGrid = attribute(HSA_AGENT_INFO_GRID_MAX_SIZE);
  }
  return devices;
}

HsaAgent* gHsaAgent = nullptr;

struct ToHsaAgent {
  template <FunctionId Id, class... Words>
  static Word call(Word /*caller*/, Words... words) {
    return gHsaAgent->call(describe(Id), {words...});
  }
  static Word callBatch(const Function& function, Word /*caller*/, const Args& arguments) {
    return splitOrPassOn(function, arguments, gHsaAgent->next(),
                         [&](const Args& args) { return gHsaAgent->call(function, args); });
  }
};

}  // namespace

void HsaAgent::load(const RootTable& table) {
  // ROCr 5.2 loads a tool as often as it is named.
  if (isLoaded_) return;
  const ApiEntries& wrappers = hsaWrappers();
  ApiEntries next;
  forEachSlot(table, [&](FunctionId id, Entry slot) { next[id] = slot; });
  next_ = next;
  fetchLoaderExtension(next_);
  devices_ = devicesOf(next_);
  setClock();
  isLoaded_ = true;
  onLoad();
  forEachSlot(table, [&](FunctionId id, Entry& slot) {
    if (wraps(describe(id))) slot = wrappers[id];
  });
}

// The runtime's clock is CLOCK_BOOTTIME, which is cheaper to read directly. In case it is not, the difference
// is measured.
void HsaAgent::setClock() {
  next_.call<FunctionId::hsa_system_get_info>(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &ticksPerSecond_);
  ticksPerSecond_ = std::max<Word>(ticksPerSecond_, 1);
  Word ticks = 0;
  const Nanoseconds before = bootTime();
  next_.call<FunctionId::hsa_system_get_info>(HSA_SYSTEM_INFO_TIMESTAMP, &ticks);
  const Nanoseconds after = bootTime();
  // The rounding makes a call seem to begin too soon, rather than after its kernel.
  clockOffset_ = fromTicks(ticks) >= before && fromTicks(ticks) <= after ? 0 : fromTicks(ticks) - after;
}

void HsaAgent::unload() {
  if (!isLoaded_ || isAbandoned()) return;
  finish();
  Lock lock(mutex_);
  onUnload(lock);
  isLoaded_ = false;
  byDoorbell_.clear();
  timer_.clear();
  kernels_.clear();
}

Nanoseconds HsaAgent::fromTicks(Word ticks) const { return scaled(ticks, kSecond, ticksPerSecond_); }
Word HsaAgent::toTicks(Nanoseconds time) const { return scaled(time, ticksPerSecond_, kSecond) + 1; }

bool HsaAgent::wraps(const Function& function) const {
  using enum FunctionId;
  constexpr FunctionId kNeeded[] = {hsa_queue_destroy,
                                    hsa_executable_freeze,
                                    hsa_executable_destroy,
                                    hsa_signal_destroy,
                                    hsa_amd_profiling_set_profiler_enabled,
                                    hsa_amd_profiling_get_dispatch_time,
                                    hsa_signal_store_relaxed,
                                    hsa_signal_store_screlease};
  return function.createsGpuQueue() || function.role == Role::LoadCode ||
         std::ranges::count(kNeeded, function.id) > 0;
}

Word HsaAgent::forward(const Function& function, const Args& args, const Launch* launch) {
  if (isAbandoned()) return next_.call(function, args);
  if (function.createsGpuQueue()) return createQueue(function, args);
  switch (function.id) {
    case FunctionId::hsa_queue_destroy: return destroyQueue(args[0]);
    case FunctionId::hsa_amd_profiling_set_profiler_enabled: return next_.call(function, {args[0], 1});
    case FunctionId::hsa_executable_destroy: kernels_.forget(args[0]); break;
    case FunctionId::hsa_signal_store_relaxed:
    case FunctionId::hsa_signal_store_screlease: noteStore(args[0], args[1], launch); break;
    case FunctionId::hsa_signal_destroy: {
      const Lock lock(mutex_);
      timer_.forgetSignal(args[0]);
      break;
    }
    default: break;
  }
  const Word result = next_.call(function, args);
  if (result != HSA_STATUS_SUCCESS) return result;
  if (function.role == Role::LoadCode) kernels_.loaded(args[0]);
  if (function.id == FunctionId::hsa_executable_freeze) kernels_.frozen(args[0], devices_);
  if (function.id == FunctionId::hsa_amd_profiling_get_dispatch_time) {
    const Lock lock(mutex_);
    if (const Timing* timing = timer_.timingBehind(args[1]))
      std::ranges::copy(timing->ticks, toPointer<Word>(args[2]));
  }
  return result;
}

Word HsaAgent::createQueue(const Function& function, const Args& args) {
  const Function& create = describe(FunctionId::hsa_amd_queue_intercept_create);
  if (!std::ranges::equal(function.params(), create.params(), {}, &Param::type, &Param::type)) {
    warnOnce(fmt::format("the kernels of a queue from {} cannot be followed", function.name));
    return next_.call(function, args);
  }
  const Word status = next_.call(create, args);
  const auto device = std::ranges::find(devices_, create.argument(args, Usage::Agent), &Device::handle);
  if (status != HSA_STATUS_SUCCESS || device == devices_.end()) return status;

  const hsa_queue_t* created = *toPointer<hsa_queue_t*>(create.argument(args, Usage::Created));
  Lock lock(mutex_);
  Interception& interception = interceptions_.emplace_back(Interception{
      *this, {toWord(created), interceptions_.size() + 1, *device, created->doorbell_signal.handle}});
  if (RingGuard::isNeeded(next_)) interception.queue.guard.emplace(next_, *created);
  byDoorbell_[interception.queue.doorbell] = &interception.queue;
  lock.unlock();
  next_.call<FunctionId::hsa_amd_profiling_set_profiler_enabled>(created, 1);
  if (const Word refusal =
          next_.call<FunctionId::hsa_amd_queue_intercept_register>(created, handlePackets, &interception))
    warn(fmt::format("the kernels of queue {} cannot be followed: {}", interception.queue.number,
                     valueText(Type::Status, refusal)));
  return status;
}

Word HsaAgent::destroyQueue(Word handle) {
  Lock lock(mutex_);
  const auto found =
      std::ranges::find(byDoorbell_, handle, [](const auto& entry) { return entry.second->handle; });
  Queue* queue = found != byDoorbell_.end() ? found->second : nullptr;
  if (queue != nullptr) {
    await(lock, kQueueDestroyTimeout, [&] { return collectFrom(*queue); });
    // Another thread may be given the handle as soon as it is free.
    byDoorbell_.erase(queue->doorbell);
  }
  lock.unlock();
  const Word status = next_.call<FunctionId::hsa_queue_destroy>(handle);
  if (queue == nullptr) return status;
  lock.lock();
  if (status != HSA_STATUS_SUCCESS) {
    byDoorbell_[queue->doorbell] = queue;
    return status;
  }
  onDestroyed(*queue);
  timer_.forgetQueue(queue->number);
  queue->rings.clear();
  if (queue->guard) queue->guard->release();
  return status;
}

void HsaAgent::noteStore(Word signal, Word value, const Launch* launch) {
  const Lock lock(mutex_);
  const auto found = byDoorbell_.find(signal);
  if (found == byDoorbell_.end()) return;
  Queue& queue = *found->second;
  queue.lastRing = launch != nullptr ? *launch : Launch{ids_.thisThread()};
  queue.rings.try_emplace(value, queue.lastRing);
}

Launch HsaAgent::launchOf(Queue& queue, Word index) {
  queue.rings.erase(queue.rings.begin(), queue.rings.lower_bound(index));
  // The runtime takes all that is published, whichever value was rung.
  if (!queue.rings.empty()) return queue.rings.begin()->second;
  return queue.lastRing.thread != 0 ? queue.lastRing : Launch{ids_.thisThread()};
}

void HsaAgent::handlePackets(const AqlPacket* packets, Word count, Word index, Interception* interception,
                             void (*write)(const void*, Word)) {
  auto& [agent, queue] = *interception;
  Lock lock(agent.mutex_, std::defer_lock);
  if (!agent.isAbandoned()) lock.lock();
  if (!lock || !agent.isLoaded_) {
    lock = {};
    return write(packets, count);
  }
  Packets out;
  for (Word i = 0; i < count; ++i) {
    // Several packets at once may be what an outer tool made of one of the program's, so they share one
    // index.
    Packet packet{&queue, index, packets[i], agent.launchOf(queue, index)};
    agent.timer_.forgetSignal(packet.aql.completion());
    if (packet.aql.isDispatch()) {
      packet.dispatch = ++agent.dispatches_;
      packet.kernel = agent.kernels_.at(packet.aql.words[AqlPacket::kKernelObject]);
    }
    agent.onPacket(std::move(packet), out);
  }
  lock.unlock();
  if (queue.guard) queue.guard->admit(out, index);
  // The writer is called once only, because a second call crashes ROCr 5.2.
  write(out.data(), out.size());
}

const ApiEntries& hsaWrappers() {
  static const ApiEntries kWrappers = makeThunks<ToHsaAgent>();
  return kWrappers;
}

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

extern "C" [[gnu::visibility("default")]] bool OnLoad(const RootTable* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  try {
    if (gHsaAgent == nullptr || gHsaAgent->isAbandoned()) gHsaAgent = launchHsaAgent();
    gHsaAgent->load(*table);
    return true;
  } catch (const std::exception& error) {
    Agent::refuseToStart(error);
  }
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (gHsaAgent != nullptr) gHsaAgent->unload();
}

// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::agents
