// Copies, fills, and the times that the device writes into completion signals.
#include "mock_hsa/api/bindings.h"
#include "mock_hsa/machine/machine_spec.h"
#include "rocm/api/batches.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

// The engine that ROCr uses for each direction when the program names none.
enum Path : std::uint8_t { kToDevice = 0, kFromDevice = 1, kWithinDevice = 32 };

Transfer::Side sideAt(const Runtime& runtime, Word address) {
  Transfer::Side side{{runtime.memory.toHost(address)}, runtime.memory.findAllocation(address)};
  if (const auto* reserved = side.keepAlive ? nullptr : runtime.virtualMemory.reservationOf(address, 1))
    side.keepAlive = reserved->mapping;
  if (const LoadedCode* code = side.keepAlive ? nullptr : runtime.loader.codeAt(address))
    side.keepAlive = code->memory;
  return side;
}

enum class CompletionSignal : std::uint8_t { Required, Optional };

Copy orderedBy(Runtime& runtime, uint32_t count, const Word* dependencies, Word completion,
               CompletionSignal need = CompletionSignal::Required) {
  Copy copy;
  for (const Word signal : std::span(dependencies, count))
    copy.dependencies.push_back(runtime.signals.get(signal).handle());
  if (completion != 0 || need == CompletionSignal::Required)
    copy.completion = runtime.signals.get(completion).handle();
  return copy;
}

void markIfProfiled(Runtime& runtime, const Copy& copy) {
  if (runtime.profilesCopies && copy.completion != 0) runtime.signals.get(copy.completion).copied = true;
}

// A GPU's engines are numbered from these, which face the host, to those for xGMI.
Word ordinaryEngineCount(const Part& gpu) {
  constexpr Word kEngineCount = 0xa10a;
  return std::clamp<Word>(gpu.number(Domain::Agent, kEngineCount), kFromDevice + 1, kWithinDevice);
}

Word xgmiEngineCount(const Part& gpu) {
  constexpr Word kXgmiEngineCount = 0xa10b;
  return std::min(gpu.number(Domain::Agent, kXgmiEngineCount), kWithinDevice - ordinaryEngineCount(gpu));
}

bool takesXgmiEngine(const Topology& topology, const Part& destination, const Part& source) {
  return topology.areXgmiPeers(source, destination) && xgmiEngineCount(source) > 0;
}

// The engines that may carry a copy, as a mask.
uint32_t enginesFor(const Topology& topology, const Part& worker, const Part& destination,
                    const Part& source) {
  constexpr Word kXccCount = 0xa111;
  const auto below = [](Word engine) { return static_cast<uint32_t>((Word{1} << engine) - 1); };
  const uint32_t engines = below(ordinaryEngineCount(worker) + xgmiEngineCount(worker));
  // Some GPUs that are made of XCCs have six xGMI engines for seven peers, so ROCr lets them use any engine.
  const bool isOneShort = xgmiEngineCount(worker) == 6 && worker.number(Domain::Agent, kXccCount) > 1;
  if (takesXgmiEngine(topology, destination, source) && !isOneShort)
    return engines & ~below(ordinaryEngineCount(worker));
  const bool leaves = source.isGpu() && &source != &destination;
  return leaves && worker.processor().has(Processor::kFirstSdmaInboundOnly) ? engines & ~(1U << kToDevice)
                                                                            : engines;
}

// The driver recommends an engine only on a board of eight GPUs with two xGMI engines for each peer: a
// different even one for each peer. Which one depends on the board's wiring, so the mock has an order of its
// own.
std::optional<Word> recommendedEngine(const Topology& topology, const Part& destination, const Part& source) {
  constexpr Word kMemoryProperties = 0xa114;
  constexpr Word kBoardSize = 8;
  if (!takesXgmiEngine(topology, destination, source) || xgmiEngineCount(source) < 2 * (kBoardSize - 1) ||
      (source.number(Domain::Agent, kMemoryProperties) & kApuProperty) != 0)
    return std::nullopt;
  Word gpus = 0;
  Word places = 0;
  for (const Word handle : topology.agents()) {
    const Part& agent = topology.agent(handle);
    if (&agent == &source || &agent == &destination) places ^= gpus;
    if (&agent == &source || topology.areXgmiPeers(source, agent)) ++gpus;
  }
  return gpus == kBoardSize ? std::optional(2 * places) : std::nullopt;
}

// For a copy that names none. Copies to different xGMI peers do not wait for each other while engines remain.
Word usualEngine(Runtime& runtime, const Part& destination, const Part& source) {
  if (&source == &destination) return kWithinDevice;
  if (!takesXgmiEngine(runtime.topology, destination, source))
    return source.isGpu() ? kFromDevice : kToDevice;
  if (const std::optional<Word> engine = recommendedEngine(runtime.topology, destination, source))
    return *engine;
  std::vector<Word>& peers = runtime.xgmiDestinations[source.handle()];
  const auto place = static_cast<Word>(std::ranges::find(peers, destination.handle()) - peers.begin());
  if (place == peers.size()) peers.push_back(destination.handle());
  return ordinaryEngineCount(source) + place % xgmiEngineCount(source);
}

struct EngineChoice {
  uint32_t mask;
  bool evenWithinDevice;
};

void copyOn(Runtime& runtime, Word to, Word toAgent, Word from, Word fromAgent, Word size, uint32_t count,
            const Word* dependencies, Word completion, std::optional<EngineChoice> choice) {
  require(to != 0 && from != 0 && (count == 0) == (dependencies == nullptr));
  const Part& destination = runtime.topology.agent(toAgent);
  const Part& source = runtime.topology.agent(fromAgent);
  Copy copy = orderedBy(runtime, count, dependencies, completion);
  // ROCr returns from an empty copy without decrementing the completion signal.
  if (size == 0) return;
  copy.transfers.push_back({sideAt(runtime, to), sideAt(runtime, from), {size}});
  const Part& worker = source.isGpu() ? source : destination;
  if (!worker.isGpu()) {
    require(!choice && worker.isCpu(), HSA_STATUS_ERROR);
    if (runtime.rocr.profilesHostCopies) markIfProfiled(runtime, copy);
    return runtime.copies.submitOnHost(std::move(copy));
  }
  Word engine = choice ? Word{kWithinDevice} : usualEngine(runtime, destination, source);
  if (choice) {
    // With SDMA off a kernel does the work, so the direction does not matter.
    const uint32_t engines =
        enginesFor(runtime.topology, worker, runtime.usesSdma ? destination : source, source);
    require(std::has_single_bit(choice->mask) && (choice->mask & engines) != 0);
    if (&source != &destination || choice->evenWithinDevice)
      engine = static_cast<Word>(std::countr_zero(choice->mask));
  }
  markIfProfiled(runtime, copy);
  runtime.copies.submit({worker.ordinal, engine}, std::move(copy));
}

void asyncCopy(Runtime& runtime, Word to, Word toAgent, Word from, Word fromAgent, Word size, uint32_t count,
               const Word* dependencies, Word completion) {
  copyOn(runtime, to, toAgent, from, fromAgent, size, count, dependencies, completion, std::nullopt);
}

void asyncCopyOnEngine(Runtime& runtime, Word to, Word toAgent, Word from, Word fromAgent, Word size,
                       uint32_t count, const Word* dependencies, Word completion, uint32_t engine,
                       bool forceSdma) {
  copyOn(runtime, to, toAgent, from, fromAgent, size, count, dependencies, completion,
         EngineChoice{engine, forceSdma});
}

// One descriptor of a batch. All of its entries together decrement the signal once.
void copyList(Runtime& runtime, uint32_t operation, const Word* to, const Word* toAgents, const Word* from,
              Word fromAgent, const Word* sizes, uint32_t entries, uint32_t count, const Word* dependencies,
              Word completion) {
  Copy copy = orderedBy(runtime, count, dependencies, completion, CompletionSignal::Optional);
  const Word type = operation & ~Word{kListed};
  copy.swaps = type == kSwapCopy;
  const Part& source = runtime.topology.agent(fromAgent);
  const Part& destination = runtime.topology.agent(output(toAgents));
  if ((operation & kListed) == 0 && output(sizes) == 0) return;
  for (uint32_t i = 0; i < entries; ++i) {
    const bool toGpu = runtime.topology.agent(toAgents[i]).isGpu();
    require(source.isGpu() || (toGpu && type != kBroadcastCopy), HSA_STATUS_ERROR_INVALID_AGENT);
    copy.transfers.push_back({sideAt(runtime, to[i]), sideAt(runtime, from[i]), {sizes[i]}});
  }
  markIfProfiled(runtime, copy);
  const Word engine = usualEngine(runtime, destination, source);
  runtime.copies.submit({(source.isGpu() ? source : destination).ordinal, engine}, std::move(copy));
}

// The GPU that would make a copy, for the functions that ask about its engines.
const Part& gpuAskedAbout(const Part& destination, const Part& source) {
  require(&source != &destination, HSA_STATUS_ERROR_INVALID_AGENT);
  const Part& worker = source.isGpu() ? source : destination;
  require(worker.isGpu(), HSA_STATUS_ERROR);
  return worker;
}

// An empty mask says that no engine is better than another.
void preferredEngines(Runtime& runtime, Word toAgent, Word fromAgent, uint32_t* mask) {
  const Part& destination = runtime.topology.agent(toAgent);
  const Part& source = runtime.topology.agent(fromAgent);
  gpuAskedAbout(destination, source);
  const std::optional<Word> engine = recommendedEngine(runtime.topology, destination, source);
  output(mask) = engine ? 1U << *engine : 0;
}

// The mock's engines need no loading.
void preload(Runtime& runtime, Word agent, Word /*flags*/) { runtime.topology.gpu(agent); }

void engineStatus(Runtime& runtime, Word toAgent, Word fromAgent, uint32_t* mask) {
  const Part& destination = runtime.topology.agent(toAgent);
  const Part& source = runtime.topology.agent(fromAgent);
  const Part& worker = gpuAskedAbout(destination, source);
  output(mask) = 0;
  const uint32_t engines = enginesFor(runtime.topology, worker, destination, source);
  for (Word engine = 0; engine < kWithinDevice; ++engine) {
    if (runtime.copies.idle({worker.ordinal, engine})) output(mask) |= engines & 1U << engine;
  }
  require(output(mask) != 0, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

Transfer::Side cornerOf(const Runtime& runtime, const hsa_pitched_ptr_t& memory, const hsa_dim3_t& offset,
                        const hsa_dim3_t& range) {
  require(toWord(memory.base) % 4 == 0 && memory.pitch % 4 == 0 && memory.slice % 4 == 0);
  require(Word{offset.x} + range.x <= memory.pitch);
  require(memory.slice == 0 ? range.z == 1 : Word{offset.y} + range.y <= memory.slice / memory.pitch);
  Transfer::Side side =
      sideAt(runtime, toWord(memory.base) + offset.x + offset.y * memory.pitch + offset.z * memory.slice);
  side.rowPitch = memory.pitch;
  side.slicePitch = memory.slice;
  return side;
}

void asyncCopyRect(Runtime& runtime, const hsa_pitched_ptr_t* to, const hsa_dim3_t* toOffset,
                   const hsa_pitched_ptr_t* from, const hsa_dim3_t* fromOffset, const hsa_dim3_t* range,
                   Word agent, uint32_t direction, uint32_t count, const Word* dependencies,
                   Word completion) {
  require(to != nullptr && from != nullptr && toOffset != nullptr && fromOffset != nullptr);
  const hsa_dim3_t extent = output(range);
  require((count == 0) == (dependencies == nullptr) && direction != hsaHostToHost);
  const Part& worker = runtime.topology.gpu(agent);
  Copy copy = orderedBy(runtime, count, dependencies, completion);
  if (extent.x == 0 || extent.y == 0 || extent.z == 0) return;
  require(runtime.usesSdma, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  copy.transfers.push_back({cornerOf(runtime, output(to), output(toOffset), extent),
                            cornerOf(runtime, output(from), output(fromOffset), extent),
                            {extent.x, extent.y, extent.z}});
  markIfProfiled(runtime, copy);
  runtime.copies.submit({worker.ordinal, direction == hsaHostToDevice ? kToDevice : kFromDevice},
                        std::move(copy));
}

void prefetch(Runtime& runtime, Word address, Word size, Word agent, uint32_t count, const Word* dependencies,
              Word completion) {
  const Part& destination = runtime.topology.agent(agent);
  require(count == 0 || dependencies != nullptr);
  runtime.svmSettings.remove_if([&](const SvmSetting& old) {
    return old.address == address && old.size == size &&
           old.attribute == HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION;
  });
  runtime.svmSettings.push_front({address, size, HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION, destination.handle()});
  if (completion != 0) runtime.copies.submitOnHost(orderedBy(runtime, count, dependencies, completion));
}

// The contents of discarded memory are undefined, so they stay.
void discard(Runtime& runtime, const Word* addresses, const Word* sizes, uint32_t ranges, uint32_t count,
             const Word* dependencies, Word completion) {
  require(addresses != nullptr && sizes != nullptr && ranges > 0 && (count == 0 || dependencies != nullptr));
  runtime.copies.submitOnHost(
      orderedBy(runtime, count, dependencies, completion, CompletionSignal::Optional));
}

void copyNow(Runtime& runtime, Word to, Word from, Word size) {
  require(to != 0 && from != 0);
  moveBytes(runtime.memory.toHost(to), runtime.memory.toHost(from), size);
}

void fill(Runtime& runtime, Word address, uint32_t value, Word count) {
  require(address != 0 && address % sizeof value == 0);
  if (count == 0) return;
  const Word host = runtime.memory.toHost(address);
  const std::shared_ptr<Allocation> allocation = runtime.memory.find(address);
  const bool inAllocation =
      allocation && count <= kForever / sizeof value && allocation->contains(host, count * sizeof value);
  require(inAllocation || (!allocation && sideAt(runtime, address).keepAlive),
          HSA_STATUS_ERROR_INVALID_ALLOCATION);
  // Where no GPU can reach the address ROCr falls back to memset, which repeats the value's lowest byte.
  if (allocation &&
      (allocation->agents.empty() || !liesWithin(address, 1, allocation->agentStart, allocation->size)))
    value = (value & 0xff) * 0x01010101;
  fillWords(host, value, count);
}

void enableCopyProfiling(Runtime& runtime, bool enable) { runtime.profilesCopies = enable; }

void getDispatchTime(Runtime& runtime, Word agent, Word handle, hsa_amd_profiling_dispatch_time_t* time) {
  require(time != nullptr);
  runtime.topology.agent(agent);
  const Signal& signal = runtime.signals.get(handle);
  runtime.topology.gpu(agent);
  output(time) = {signal.abi.start_ts, signal.abi.end_ts};
}

void getCopyTime(Runtime& runtime, Word handle, hsa_amd_profiling_async_copy_time_t* time) {
  require(time != nullptr);
  const Signal& signal = runtime.signals.get(handle);
  require(signal.copied, HSA_STATUS_ERROR);
  output(time) = {signal.abi.start_ts, signal.abi.end_ts};
}

// The device's clock is the system's.
void convertTick(Runtime& runtime, Word agent, Word tick, Word* systemTick) {
  require(systemTick != nullptr);
  runtime.topology.gpu(agent);
  output(systemTick) = tick;
}

}  // namespace

void bindCopyApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_memory_copy, copyNow>();
  bindings.bind<hsa_amd_memory_fill, fill>();
  bindings.bind<hsa_amd_memory_async_copy, asyncCopy>();
  bindings.bind<hsa_amd_memory_async_copy_on_engine, asyncCopyOnEngine>();
  bindings.bind<hsa_amd_memory_async_copy_rect, asyncCopyRect>();
  bindings.bind<hsa_amd_memory_copy_engine_status, engineStatus>();
  bindings.bind<hsa_amd_memory_async_batch_copy, copyList>();
  bindings.bind<hsa_amd_memory_get_preferred_copy_engine, preferredEngines>();
  bindings.bind<hsa_amd_agent_preload, preload>();
  bindings.bind<hsa_amd_svm_discard_batch_async, discard>();
  bindings.bind<hsa_amd_svm_prefetch_async, prefetch>();
  bindings.bind<hsa_amd_profiling_async_copy_enable, enableCopyProfiling>();
  bindings.bind<hsa_amd_profiling_get_dispatch_time, getDispatchTime>();
  bindings.bind<hsa_amd_profiling_get_async_copy_time, getCopyTime>();
  bindings.bind<hsa_amd_profiling_convert_tick_to_system_domain, convertTick>();
}

}  // namespace hsareplay::mock
