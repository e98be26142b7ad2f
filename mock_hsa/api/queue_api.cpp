// Queues and their indices.
#include "mock_hsa/api/bindings.h"
#include "rocm/api/batches.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

constexpr uint32_t kLargestPrivateSegment = 262128;
constexpr uint32_t kLargeCooperativeQueue = 16384;

Queue& queueOf(Runtime& runtime, Word handle) {
  require(handle != 0);
  return runtime.queues.get(handle);
}

Word addQueue(Runtime& runtime, std::unique_ptr<Queue> queue) {
  const Word handle = queue->handle();
  runtime.queues.add(std::move(queue), handle);
  return handle;
}

Word addGpuQueue(Runtime& runtime, const Part& agent, uint32_t size, uint32_t type,
                 const ErrorCallback& callback, const RocrVersion* interceptor) {
  const Word queue = addQueue(runtime, std::make_unique<Queue>(runtime.device, agent, size, type,
                                                               runtime.nextQueueId++, callback, interceptor));
  // Errors and retries are raised by the device, which cannot start a thread.
  runtime.handlers.ensureStarted();
  return queue;
}

// Each agent has one cooperative queue, which lives until each request for it has been matched by a
// destruction.
Word cooperativeQueue(Runtime& runtime, const Part& agent, const RocrVersion* interceptor) {
  require(agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES) != 0,
          HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
  const auto size = runtime.rocr.hasLargeCooperativeQueue
                        ? kLargeCooperativeQueue
                        : static_cast<uint32_t>(agent.number(Domain::Agent, HSA_AGENT_INFO_QUEUE_MIN_SIZE));
  require(std::has_single_bit(size), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  if (interceptor != nullptr)
    return addGpuQueue(runtime, agent, size, HSA_QUEUE_TYPE_COOPERATIVE, {}, interceptor);
  if (const auto shared = runtime.cooperativeQueues.find(agent.handle());
      shared != runtime.cooperativeQueues.end()) {
    ++runtime.queues.get(shared->second).users;
    return shared->second;
  }
  return runtime.cooperativeQueues[agent.handle()] =
             addGpuQueue(runtime, agent, size, HSA_QUEUE_TYPE_COOPERATIVE, {}, nullptr);
}

template <bool Intercepted>
void createQueue(Runtime& runtime, Word handle, uint32_t size, uint32_t type,
                 ErrorCallback::Function callback, void* data, uint32_t privateSize, uint32_t /*groupSize*/,
                 Word* queue) {
  require(queue != nullptr && std::has_single_bit(size) && type <= HSA_QUEUE_TYPE_COOPERATIVE);
  const Part& agent = runtime.topology.agent(handle);
  require(agent.isGpu(), HSA_STATUS_ERROR);
  const RocrVersion* interceptor = Intercepted ? runtime.toolAbi : nullptr;
  if (type == HSA_QUEUE_TYPE_COOPERATIVE) {
    output(queue) = cooperativeQueue(runtime, agent, interceptor);
    return;
  }
  require(size <= agent.number(Domain::Agent, HSA_AGENT_INFO_QUEUE_MAX_SIZE),
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  require(size >= agent.number(Domain::Agent, HSA_AGENT_INFO_QUEUE_MIN_SIZE));
  require(privateSize == UINT32_MAX || privateSize <= kLargestPrivateSegment,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  output(queue) = addGpuQueue(runtime, agent, size, HSA_QUEUE_TYPE_MULTI,
                              {callback, data, runtime.context.site()}, interceptor);
  if (const CallSite site = runtime.context.site();
      site.origin == Origin::Program && site.event == CallSite::kNoEvent)
    runtime.queues.get(*queue).agentsId = ++runtime.lastAgentsId;
}

void addInterceptor(Runtime& runtime, Word queue, InterceptQueue::Handler handler, void* data) {
  require(handler != nullptr);
  InterceptQueue* intercept = runtime.queues.get(queue).intercept();
  require(intercept != nullptr, HSA_STATUS_ERROR_INVALID_QUEUE);
  output(intercept).addHandler(handler, data);
}

// The mock moves bytes without queues of its own, so there is never one to announce.
void announceRuntimeQueues(Runtime& /*runtime*/, Entry /*callback*/, Word /*data*/) {}

void createSoftQueue(Runtime& runtime, Word region, uint32_t size, uint32_t type, uint32_t features,
                     Word doorbell, Word* queue) {
  require(queue != nullptr && region != 0 && doorbell != 0 && std::has_single_bit(size) &&
          type <= HSA_QUEUE_TYPE_SINGLE && features != 0);
  const Part& memory = runtime.topology.get(Domain::Region, region);
  runtime.signals.get(doorbell);
  require(memory.memoryNumber(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) != 0,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  output(queue) = addQueue(runtime, std::make_unique<Queue>(runtime.device, size, type, features, doorbell,
                                                            runtime.nextQueueId++));
}

void destroyQueue(Runtime& runtime, Word queue) {
  if (--queueOf(runtime, queue).users > 0) return;
  std::erase_if(runtime.cooperativeQueues, [&](const auto& shared) { return shared.second == queue; });
  const PacketProcessor* processor = queueOf(runtime, queue).processor();
  // ROCr always has the handler thread retire the queue's error handler, which shows only if that thread is
  // busy. A recorded call of another thread is known to have got past that.
  const bool meetsBusyHandler = runtime.handlers.isInCallback() && (!runtime.context.thread().repeatsTrace ||
                                                                    runtime.context.thread().runsHandlers);
  if (InterceptQueue* intercept = queueOf(runtime, queue).intercept()) {
    intercept->close();
  } else if (processor != nullptr && (processor->hasFailed() || meetsBusyHandler)) {
    // The error callback must not run after the queue is destroyed.
    runtime.handlers.awaitTurn();
  }
  if (processor != nullptr) {
    const std::shared_ptr<QueueScratch> scratch = processor->scratch();
    scratch->halt();
    scratch->release();
  }
  runtime.queues.erase(queue);
}

void inactivate(Runtime& runtime, Word queue) { queueOf(runtime, queue).inactivate(); }

Word loadReadIndex(Runtime& runtime, Word queue) {
  runtime.context.thread().notePoll({queue}, true, runtime.scheduler().now());
  runtime.context.poll();
  return queueOf(runtime, queue).abi().read_dispatch_id;
}

Word loadWriteIndex(Runtime& runtime, Word queue) {
  runtime.context.poll();
  return queueOf(runtime, queue).abi().write_dispatch_id;
}

void storeReadIndex(Runtime& runtime, Word queue, Word value) {
  queueOf(runtime, queue).abi().read_dispatch_id = value;
  runtime.scheduler().progress();
}

void noteReservation(Runtime& runtime, Word queue, Word first, Word end) {
  ThreadRecord& thread = runtime.context.thread();
  thread.reservation = {queue, first, end, thread.call};
  runtime.scheduler().progress();
}

void storeWriteIndex(Runtime& runtime, Word queue, Word value) {
  volatile Word& index = queueOf(runtime, queue).abi().write_dispatch_id;
  noteReservation(runtime, queue, index, value);
  index = value;
}

Word addWriteIndex(Runtime& runtime, Word queue, Word value) {
  const Word old =
      __atomic_fetch_add(&queueOf(runtime, queue).abi().write_dispatch_id, value, __ATOMIC_SEQ_CST);
  noteReservation(runtime, queue, old, old + value);
  return old;
}

Word casWriteIndex(Runtime& runtime, Word queue, Word expected, Word value) {
  const Word old =
      writeAtomically(queueOf(runtime, queue).abi().write_dispatch_id, Role::CasWriteIndex, value, expected);
  if (old == expected) noteReservation(runtime, queue, old, value);
  // One failure is ordinary contention, after which the caller has a new index to try.
  ThreadRecord& thread = runtime.context.thread();
  const std::optional<Word> failure = old != expected ? std::optional(old) : std::nullopt;
  if (std::exchange(thread.indexAtFailedSwap, failure) == old && failure) runtime.context.poll();
  return old;
}

Queue& hardwareQueueOf(Runtime& runtime, Word handle) {
  Queue& queue = queueOf(runtime, handle);
  require(queue.agent() != nullptr, HSA_STATUS_ERROR_INVALID_QUEUE);
  return queue;
}

void setCuMask(Runtime& runtime, Word handle, uint32_t bits, const uint32_t* mask) {
  runtime.queues.get(handle);
  require((bits == 0 || mask != nullptr) && bits % 32 == 0);
  hardwareQueueOf(runtime, handle).cuMask.assign(mask, mask + bits / 32);
}

void getCuMask(Runtime& runtime, Word handle, uint32_t bits, uint32_t* mask) {
  require(mask != nullptr);
  runtime.queues.get(handle);
  require(bits != 0 && bits % 32 == 0);
  const Queue& queue = hardwareQueueOf(runtime, handle);
  const Word units = queue.agent()->number(Domain::Agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  for (std::size_t i = 0; i < bits / 32; ++i) {
    const Word present = std::min<Word>(units - std::min<Word>(units, 32 * i), 32);
    const uint32_t chosen = queue.cuMask.empty() ? ~0U : i < queue.cuMask.size() ? queue.cuMask[i] : 0;
    mask[i] = chosen & static_cast<uint32_t>((Word{1} << present) - 1);
  }
}

void setPriority(Runtime& runtime, Word queue, uint32_t priority) {
  queueOf(runtime, queue);
  require(priority <= HSA_AMD_QUEUE_PRIORITY_HIGH);
  hardwareQueueOf(runtime, queue);
}

// The mock's VRAM is ordinary memory, so the flags change nothing.
void createFromDescriptor(Runtime& runtime, Word agent, uint32_t size, uint32_t type,
                          ErrorCallback::Function callback, void* data, uint32_t privateSize,
                          const uint32_t* options, uint32_t maskBits, const uint32_t* mask, Word* queue) {
  require(options != nullptr && options[0] <= (kRingInVram | kQueueStructureInVram) &&
          options[1] <= HSA_AMD_QUEUE_PRIORITY_HIGH && maskBits % 32 == 0 &&
          (maskBits == 0 || mask != nullptr));
  createQueue<false>(runtime, agent, size, type, callback, data, privateSize, 0, queue);
  if (maskBits > 0) setCuMask(runtime, output(queue), maskBits, mask);
}

void setProfiling(Runtime& runtime, Word handle, uint32_t enable) {
  uint32_t& properties = runtime.queues.get(handle).abi().queue_properties;
  properties = (properties & ~uint32_t{AMD_QUEUE_PROPERTIES_ENABLE_PROFILING}) |
               (enable != 0 ? AMD_QUEUE_PROPERTIES_ENABLE_PROFILING : 0);
}

void getQueueInfo(Runtime& runtime, Word handle, uint32_t attribute, void* value) {
  Queue& queue = runtime.queues.get(handle);
  require(queue.agent() != nullptr, HSA_STATUS_ERROR_INVALID_QUEUE);
  require(value != nullptr && attribute <= 1);
  put(value, attribute == 0 ? queue.agent()->handle() : queue.abi().hsa_queue.doorbell_signal.handle);
}

}  // namespace

void bindQueueApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_queue_create, createQueue<false>>();
  bindings.bind<hsa_amd_queue_create, createFromDescriptor>();
  bindings.bind<hsa_amd_queue_intercept_create, createQueue<true>>();
  bindings.bind<hsa_amd_queue_intercept_register, addInterceptor>();
  bindings.bind<hsa_amd_runtime_queue_create_register, announceRuntimeQueues>();
  bindings.bind<hsa_soft_queue_create, createSoftQueue>();
  bindings.bind<hsa_queue_destroy, destroyQueue>();
  bindings.bind<hsa_queue_inactivate, inactivate>();
  bindings.bindRole<Role::LoadReadIndex, loadReadIndex>();
  bindings.bindRole<Role::LoadWriteIndex, loadWriteIndex>();
  bindings.bindRole<Role::StoreWriteIndex, storeWriteIndex>();
  bindings.bindRole<Role::AddWriteIndex, addWriteIndex>();
  bindings.bindRole<Role::CasWriteIndex, casWriteIndex>();
  bindings.bind<hsa_queue_store_read_index_relaxed, storeReadIndex>();
  bindings.bind<hsa_queue_store_read_index_screlease, storeReadIndex>();
  bindings.bind<hsa_amd_queue_cu_set_mask, setCuMask>();
  bindings.bind<hsa_amd_queue_cu_get_mask, getCuMask>();
  bindings.bind<hsa_amd_queue_set_priority, setPriority>();
  bindings.bind<hsa_amd_profiling_set_profiler_enabled, setProfiling>();
  bindings.bind<hsa_amd_queue_get_info, getQueueInfo>();
}

}  // namespace hsareplay::mock
