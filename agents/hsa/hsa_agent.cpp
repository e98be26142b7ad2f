#include "agents/hsa/hsa_agent.h"

#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>

#include "os/process/signal_context.h"
#include "os/process/system_calls.h"
#include "rocm/api/decoding.h"
#include "rocm/api/thunks.h"
#include "rocm/api/value_text.h"

namespace hsareplay::agents {
namespace {

// How long to wait for the kernels of a queue that the program destroys without waiting.
constexpr Nanoseconds kQueueDestroyTimeout = 100'000'000;
// How long to wait there for threads to leave the queue's doorbell. Only another tool can hold them up.
constexpr Nanoseconds kDoorbellTimeout = 10 * kSecond;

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
    const Word type = attribute(HSA_AGENT_INFO_DEVICE);
    device.isCpu = type == HSA_DEVICE_TYPE_CPU;
    device.isGpu = type == HSA_DEVICE_TYPE_GPU;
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

bool usesWriteIndex(const Function& function) {
  return writesIndex(function.role) || function.role == Role::LoadWriteIndex;
}

// The times of work are the agent's to answer, and the runtime takes a lock to convert them.
constexpr bool isSafeInSignalHandler(const Function& function) {
  using enum FunctionId;
  return accessesSignalOrIndex(function.role) ||
         (function.role == Role::Query &&
          !isOneOf<hsa_amd_profiling_get_dispatch_time, hsa_amd_profiling_get_async_copy_time>(function.id));
}

bool isHeldByThisThread(std::mutex& mutex) {
  return __atomic_load_n(&mutex.native_handle()->__data.__owner, __ATOMIC_RELAXED) == kernel::threadId();
}

HsaAgent* gHsaAgent = nullptr;

struct ToHsaAgent {
  template <FunctionId Id, class... Words>
  static Word call(Word /*caller*/, Words... words) {
    return route(describe(Id), {words...});
  }
  [[gnu::noinline]] static Word route(const Function& function, const Args& args) {
    return isSafeInSignalHandler(function) && isInSignalHandler()
               ? gHsaAgent->callInSignalHandler(function, args)
               : gHsaAgent->call(function, args);
  }
  static Word callBatch(const Function& function, Word /*caller*/, const Args& arguments) {
    return splitBatch(
        function, arguments, [&](const Args& args) { return gHsaAgent->call(function, args); },
        [&](const Args& rest, Unsplit why) { return gHsaAgent->passOnBatch(function, rest, why); });
  }
};

}  // namespace

HsaAgent::Interception::Interception(HsaAgent& owner, const hsa_queue_t& created, Word number,
                                     const Device& gpu)
    : agent(owner),
      queue{toWord(&created), number, gpu, created.doorbell_signal.handle},
      indices(created.base_address, created.size),
      guard(owner.next_, created, owner.ringWatcher_),
      older(owner.newest_) {}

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
  ringWatcher_.stop(lock, hasQueues());
  onUnload(lock);
  isLoaded_ = false;
  newest_ = nullptr;
  byHandle_.clear();
  byDoorbell_.clear();
  timer_.clear();
  kernels_.clear();
}

Nanoseconds HsaAgent::fromTicks(Word ticks) const { return scaled(ticks, kSecond, ticksPerSecond_); }

bool HsaAgent::wraps(const Function& function) const {
  using enum FunctionId;
  constexpr FunctionId kNeeded[] = {hsa_queue_destroy,
                                    hsa_executable_freeze,
                                    hsa_executable_destroy,
                                    hsa_signal_destroy,
                                    hsa_amd_counted_queue_acquire,
                                    hsa_amd_profiling_set_profiler_enabled,
                                    hsa_amd_profiling_get_dispatch_time,
                                    hsa_signal_store_relaxed,
                                    hsa_signal_store_screlease};
  // Polls are wrapped for ringBeforePoll().
  return function.createsGpuQueue() || function.role == Role::LoadCode || isPoll(function.role) ||
         (usesWriteIndex(function) && RingGuard::holdsPackets(next_)) ||
         std::ranges::count(kNeeded, function.id) > 0;
}

Word HsaAgent::forward(const Function& function, const Args& args, const Launch* launch) {
  if (isAbandoned()) return next_.call(function, args);
  if (function.createsGpuQueue()) return createQueue(function, args);
  if (usesWriteIndex(function) && RingGuard::holdsPackets(next_)) return accessWriteIndex(function, args);
  switch (function.id) {
    case FunctionId::hsa_queue_destroy: return destroyQueue(args[0]);
    case FunctionId::hsa_amd_profiling_set_profiler_enabled: return enableProfiling(function, args);
    case FunctionId::hsa_executable_destroy: kernels_.forget(args[0]); break;
    case FunctionId::hsa_signal_store_relaxed:
    case FunctionId::hsa_signal_store_screlease: return store(function, args, launch);
    case FunctionId::hsa_signal_destroy: {
      const Lock lock(mutex_);
      timer_.forgetSignal(args[0]);
      break;
    }
    default: break;
  }
  const Word result = next_.call(function, args);
  if (result != HSA_STATUS_SUCCESS) return result;
  if (function.role == Role::LoadCode) attempt([&] { kernels_.loaded(args[0]); });
  if (function.id == FunctionId::hsa_executable_freeze) attempt([&] { kernels_.frozen(args[0], devices_); });
  if (function.id == FunctionId::hsa_amd_counted_queue_acquire)
    attempt(
        [] { warnOnce("the kernels of a counted queue are not followed, because the runtime shares it"); });
  if (function.id == FunctionId::hsa_amd_profiling_get_dispatch_time) {
    const Lock lock(mutex_);
    if (const Timing* timing = timer_.timingBehind(args[1]))
      std::ranges::copy(timing->ticks, toPointer<Word>(args[2]));
  }
  return result;
}

Word HsaAgent::callInSignalHandler(const Function& function, const Args& args) {
  if (isAbandoned()) return next_.call(function, args);
  onCallInSignalHandler(function);
  const bool mayRing =
      isOneOf<FunctionId::hsa_signal_store_relaxed, FunctionId::hsa_signal_store_screlease>(function.id);
  for (Interception* one = newest_; one != nullptr; one = one->older) {
    if (!one->isFollowed) continue;
    if (usesWriteIndex(function) && args[0] == one->queue.handle)
      return one->guard.accessWriteIndex(function, args);
    if (isPoll(function.role) && one->leftToRing != 0) ringBeforePoll(*one, function);
    if (!mayRing || args[0] != one->queue.doorbell) continue;
    for (Word left = one->leftToRing;
         left <= args[1] && !one->leftToRing.compare_exchange_weak(left, args[1] + 1);) {
    }
    one->pollsSinceRing = 0;
    ringWatcher_.wake();
    return 0;
  }
  if (function.role != Role::Wait) return next_.call(function, args);
  // ROCr allocates memory when a wait goes to sleep, and the handler may have interrupted an agent's
  // allocation.
  Args active = args;
  active.at(function.arity - 1) = HSA_WAIT_STATE_ACTIVE;
  return next_.call(function, active);
}

// A handler may wait for its own packets, while the watcher waits for something that the interrupted code
// holds. The packets then go to the device without the agent.
void HsaAgent::ringBeforePoll(Interception& interception, const Function& poll) {
  constexpr Word kPollsOfAWait = 100;
  constexpr Nanoseconds kPause = 50'000;
  constexpr Nanoseconds kWatchersTime = 1000 * kPause;
  constexpr Nanoseconds kLongestDelay = 5 * kWatchersTime;
  static constinit SignalSafeWarning warning(
      "hsareplay: a signal handler waits while it interrupts an agent, so some of its packets are not "
      "followed\n");
  if (!isWait(poll.role) && ++interception.pollsSinceRing % kPollsOfAWait != 0) return;
  const int callersErrno = errno;
  const timespec pause = kernel::timespecOf(kPause);
  std::atomic<Nanoseconds>& waited = interception.waitedForWatcher;
  for (Word left = 0; (left = interception.leftToRing) != 0;) {
    if ((waited >= kWatchersTime || isHeldByThisThread(mutex_)) &&
        interception.guard.ringUnfollowed(left - 1)) {
      interception.leftToRing.compare_exchange_strong(left, 0);
      warning.giveOnce();
    } else if (waited.fetch_add(kPause) < kLongestDelay) {
      ::nanosleep(&pause, nullptr);
    } else {
      break;
    }
  }
  errno = callersErrno;
}

// A queue that cannot be followed is made by the program's own call, which also gives the right error.
Word HsaAgent::createQueue(const Function& function, const Args& args) {
  const auto gpu = std::ranges::find(devices_, function.argument(args, Usage::Agent), &Device::handle);
  auto** created = toPointer<hsa_queue_t*>(function.argument(args, Usage::Created));
  if (hasSteppedAside() || gpu == devices_.end() || !gpu->isGpu || created == nullptr)
    return next_.call(function, args);
  // An intercept queue would own the GPU's one cooperative queue, and delete it.
  if (function.argument(args, Usage::QueueType) == HSA_QUEUE_TYPE_COOPERATIVE) {
    attempt([] {
      warnOnce("the kernels of a cooperative queue are not followed, because the runtime shares it");
    });
    return next_.call(function, args);
  }
  if (function.has(Usage::QueueOptions)) {
    if (!createFromDescriptor(function, args)) return next_.call(function, args);
  } else if (const Word status = next_.call(describe(FunctionId::hsa_amd_queue_intercept_create), args)) {
    return status;
  }
  if (follow(**created, *gpu)) return HSA_STATUS_SUCCESS;
  next_.call<FunctionId::hsa_queue_destroy>(*created);
  return next_.call(function, args);
}

// An intercept queue's ring is always in host memory, so the flags that ask for VRAM are dropped.
bool HsaAgent::createFromDescriptor(const Function& function, const Args& args) {
  constexpr Word kCuMaskReduced = 44;  // A success: the mask was cut down to the process's own.
  const auto argument = [&](std::string_view name) { return args.at(function.indexOf(name)); };
  const auto* options = toPointer<const std::uint32_t>(function.argument(args, Usage::QueueOptions));
  const Word flags = options[0];
  const Word priority = options[1];
  auto* created = toPointer<Word>(function.argument(args, Usage::Created));
  if (flags > (kRingInVram | kQueueStructureInVram)) {
    attempt([] { warnOnce("the kernels of a queue with unknown flags are not followed"); });
    return false;
  }
  if (next_.call<FunctionId::hsa_amd_queue_intercept_create>(
          argument("agent"), argument("size"), argument("type"), argument("callback"), argument("data"),
          argument("private_segment_size"), UINT32_MAX, created) != HSA_STATUS_SUCCESS)
    return false;
  Word status = HSA_STATUS_SUCCESS;
  if (priority != HSA_AMD_QUEUE_PRIORITY_NORMAL)
    status = next_.call<FunctionId::hsa_amd_queue_set_priority>(*created, priority);
  if (status == HSA_STATUS_SUCCESS && argument("num_bits") != 0)
    status = next_.call<FunctionId::hsa_amd_queue_cu_set_mask>(*created, argument("num_bits"),
                                                               argument("cu_mask"));
  if (status == HSA_STATUS_SUCCESS || status == kCuMaskReduced) return true;
  next_.call<FunctionId::hsa_queue_destroy>(std::exchange(*created, 0));
  return false;
}

bool HsaAgent::follow(const hsa_queue_t& created, const Device& gpu) {
  const Word handle = toWord(&created);
  const Word doorbell = created.doorbell_signal.handle;
  const Lock lock(mutex_);
  Word status = HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  attempt([&] {
    Interception& interception = interceptions_.emplace_back(*this, created, interceptions_.size() + 1, gpu);
    newest_ = &interception;
    byHandle_[handle] = byDoorbell_[doorbell] = &interception;
    if (interception.guard.isUsable())
      status = next_.call<FunctionId::hsa_amd_queue_intercept_register>(handle, handlePackets, &interception);
    interception.isFollowed = status == HSA_STATUS_SUCCESS;
    if (status == HSA_STATUS_SUCCESS) return;
    interception.guard.release();
    warn(fmt::format("the kernels of queue {} cannot be followed: {}", interception.queue.number,
                     valueText(Type::Status, status)));
  });
  if (status == HSA_STATUS_SUCCESS) {
    next_.call<FunctionId::hsa_amd_profiling_set_profiler_enabled>(handle, 1);
    return true;
  }
  byHandle_.erase(handle);
  byDoorbell_.erase(doorbell);
  return false;
}

Word HsaAgent::destroyQueue(Word handle) {
  Lock lock(mutex_);
  const auto found = byHandle_.find(handle);
  if (found == byHandle_.end()) {
    lock.unlock();
    return next_.call<FunctionId::hsa_queue_destroy>(handle);
  }
  Interception& interception = *found->second;
  Queue& queue = interception.queue;
  await(lock, kQueueDestroyTimeout, [&] {
    std::size_t left = 0;
    attempt([&] { left = collectFrom(queue); });
    return left;
  });
  // Another thread may be given the handle as soon as it is free.
  interception.isFollowed = false;
  auto handleEntry = byHandle_.extract(handle);
  auto doorbellEntry = byDoorbell_.extract(queue.doorbell);
  await(lock, kDoorbellTimeout, [&] { return interception.guard.ringers(); });
  lock.unlock();
  const Word status = next_.call<FunctionId::hsa_queue_destroy>(handle);
  lock.lock();
  if (status != HSA_STATUS_SUCCESS) {
    interception.isFollowed = true;
    byHandle_.insert(std::move(handleEntry));
    byDoorbell_.insert(std::move(doorbellEntry));
    ringWatcher_.wake();
    return status;
  }
  if (attempt([&] { onDestroyed(queue); })) timer_.forgetQueue(queue.number);
  queue.rings.clear();
  interception.guard.release();
  return status;
}

Word HsaAgent::store(const Function& function, const Args& args, const Launch* launch) {
  Lock lock(mutex_);
  const auto found = byDoorbell_.find(args[0]);
  if (found == byDoorbell_.end()) {
    lock.unlock();
    return next_.call(function, args);
  }
  ring(lock, *found->second, function, args[1], launch);
  return 0;
}

void HsaAgent::ring(Lock& lock, Interception& interception, const Function& store, Word value,
                    const Launch* launch) {
  Queue& queue = interception.queue;
  attempt([&] {
    queue.lastRing = launch != nullptr ? *launch : Launch{ids_.thisThread()};
    queue.rings.try_emplace(value, queue.lastRing);
  });
  interception.guard.ring(lock, store, value);
}

Word HsaAgent::accessWriteIndex(const Function& function, const Args& args) {
  Lock lock(mutex_);
  if (const auto found = byHandle_.find(args[0]); found != byHandle_.end())
    return found->second->guard.accessWriteIndex(function, args);
  lock.unlock();
  return next_.call(function, args);
}

// The agent keeps profiling on for the queues that it follows, whatever the program says.
Word HsaAgent::enableProfiling(const Function& function, const Args& args) {
  Lock lock(mutex_);
  const bool isFollowed = byHandle_.contains(args[0]);
  lock.unlock();
  return next_.call(function, {args[0], isFollowed ? 1 : args[1]});
}

Watcher::Sleep HsaAgent::resumeQueues(Lock& lock) {
  Watcher::Sleep sleep;
  // Queues may come and go while a guard has released the lock.
  for (auto entry = byHandle_.begin(); entry != byHandle_.end();) {
    const auto [handle, interception] = *entry;
    interception->waitedForWatcher = 0;
    if (const Word left = interception->leftToRing.exchange(0))
      ring(lock, *interception, describe(FunctionId::hsa_signal_store_screlease), left - 1, nullptr);
    if (interception->isFollowed) interception->guard.resume(lock, sleep);
    entry = byHandle_.upper_bound(handle);
  }
  return sleep;
}

Launch HsaAgent::launchOf(Queue& queue, Word index) {
  queue.rings.erase(queue.rings.begin(), queue.rings.lower_bound(index));
  // The runtime takes all that is published, whichever value was rung.
  if (!queue.rings.empty()) return queue.rings.begin()->second;
  return queue.lastRing.thread != 0 ? queue.lastRing : Launch{ids_.thisThread()};
}

// Returns false if there is no memory even for a copy of the packets.
bool HsaAgent::rewrite(Interception& interception, std::span<const AqlPacket> packets, Word first,
                       Packets& out) {
  Queue& queue = interception.queue;
  RingGuard& guard = interception.guard;
  // There is always room left for the packets that are still to come, so that none can be lost.
  const auto makeRoomFor = [&](std::size_t rest) {
    const std::size_t needed = out.size() + kLargestRewrite + rest;
    return needed <= out.capacity() || attemptAnyway([&] { out.reserve(2 * needed); });
  };
  const bool fits = makeRoomFor(packets.size());
  Word index = first;
  for (std::size_t i = 0; i < packets.size(); ++i) {
    const AqlPacket& aql = packets[i];
    const Word previous = std::exchange(index, interception.indices.of(aql, first));
    timer_.forgetSignal(aql.completion());
    if (!fits) continue;
    // What an outer tool has added may be one command in several slots, so nothing goes in between those.
    if (makeRoomFor(packets.size() - i) && (i == 0 || index != previous)) guard.addCheckpointIfDue(out);
    const std::size_t before = out.size();
    if (!attempt([&] {
          Packet packet{&queue, index, aql, launchOf(queue, index)};
          if (aql.isDispatch()) {
            packet.dispatch = ++dispatches_;
            packet.kernel = kernels_.at(aql.words[AqlPacket::kKernelObject]);
          }
          onPacket(std::move(packet), out);
        })) {
      out.resize(before);
      out.push_back(aql);
    }
    guard.noteWritten(out.size() - before);
  }
  if (!fits) guard.noteWritten(packets.size());
  guard.noteHandedOver(index);
  return fits;
}

void HsaAgent::handlePackets(const AqlPacket* packets, Word count, Word index, Interception* interception,
                             void (*write)(const void*, Word)) {
  if (interception->guard.takeUnfollowed(index, count)) return write(packets, count);
  HsaAgent& agent = interception->agent;
  // All but a long batch fits on the stack.
  constexpr std::size_t kOnStack = 2 * kLargestRewrite;
  alignas(AqlPacket) std::array<std::byte, kOnStack * sizeof(AqlPacket)> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size(), std::pmr::new_delete_resource());
  Packets out(&memory);
  out.reserve(kOnStack);
  bool isRewritten = false;
  if (!agent.isAbandoned()) {
    const Lock lock(agent.mutex_);
    isRewritten = agent.isLoaded_ && agent.rewrite(*interception, {packets, count}, index, out);
  }
  // The writer is called once only, because a second call crashes ROCr 5.2.
  write(isRewritten ? out.data() : packets, isRewritten ? out.size() : count);
}

const ApiEntries& hsaWrappers() {
  static const ApiEntries kWrappers = makeThunks<ToHsaAgent>();
  return kWrappers;
}

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

extern "C" [[gnu::visibility("default")]] bool OnLoad(const RootTable* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  Agent::startUp([&] {
    if (gHsaAgent == nullptr || gHsaAgent->isAbandoned()) gHsaAgent = launchHsaAgent();
    gHsaAgent->load(*table);
  });
  // ROCr 5.2 closes a tool that refuses, and uses its handle later.
  return true;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (gHsaAgent != nullptr) gHsaAgent->unload();
}

// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::agents
