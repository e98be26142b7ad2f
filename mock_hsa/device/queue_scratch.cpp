#include "mock_hsa/device/queue_scratch.h"

namespace hsareplay::mock {
namespace {

constexpr Word unitsFor(Word amount, Word unit) { return (amount + unit - 1) / unit; }

// How many waves get scratch: all that the GPU can hold, and those that the dispatch can fill.
struct ScratchSlots {
  Word ofGpu;
  Word ofDispatch;
};

// Work-groups go to the shader engines in turn, and every engine gets room for as many as the fullest one.
ScratchSlots scratchSlotsOf(const Part& gpu, const DispatchSizes& sizes, Word lanes) {
  constexpr Word kSlotsPerCu = 32;
  const auto count = [&](Word attribute) { return std::max<Word>(gpu.number(Domain::Agent, attribute), 1); };
  const Word cus = count(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
  const Word engines = count(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
  const Word ofGpu = unitsFor(cus, engines) * engines * kSlotsPerCu;

  Word groups = 1;
  for (std::size_t axis = 0; axis < sizes.grid.size(); ++axis)
    groups = std::min(ofGpu, groups * std::min(ofGpu, unitsFor(sizes.grid.at(axis), sizes.group.at(axis))));
  // Some engines have one compute unit more than the others, and so one more group in each round.
  const Word rounds = cus % engines != 0 ? groups / cus : 0;
  Word perEngine = unitsFor(groups - rounds * (cus % engines), engines) + rounds;
  // RDNA gives an engine 256 work-items, or 16 groups, before it turns to the next.
  if (gpu.processor().isRdna())
    perEngine = std::max(perEngine, std::min<Word>(unitsFor(256, sizes.itemsInGroup()), 16));
  return {ofGpu, std::min(ofGpu, perEngine * engines * unitsFor(sizes.itemsInGroup(), lanes))};
}

}  // namespace

bool QueueScratch::isNeededBy(const AqlPacket& packet, const Device& device) {
  return packet.isDispatch() && DispatchSizes::of(packet).privateBytes > 0 &&
         std::ranges::any_of(device.toolEvents, [](Entry slot) { return slot != nullptr; });
}

Word QueueScratch::limit() const {
  constexpr Word kFirstLimit = Word{140} << 20;
  constexpr Word kFirstLimitPerXcc = Word{3} << 30;
  constexpr Word kXccs = 0xa111;
  if (const auto set = device_.scratchLimits.find(agent_); set != device_.scratchLimits.end())
    return set->second;
  const auto variable = [](const char* name, Word otherwise) {
    const char* text = std::getenv(name);
    return text != nullptr ? Word{std::strtoull(text, nullptr, 10)} : otherwise;
  };
  const Part& gpu = device_.loader.topology().agent(agent_);
  if (!gpu.processor().has(Processor::kAsyncScratchReclaim))
    return variable("HSA_SCRATCH_SINGLE_LIMIT", kFirstLimit);
  const Word asked = variable("HSA_SCRATCH_SINGLE_LIMIT_ASYNC", 0);
  return asked != 0 ? asked : std::max<Word>(gpu.number(Domain::Agent, kXccs), 1) * kFirstLimitPerXcc;
}

Word QueueScratch::lanesOf(const AqlPacket& dispatch) const {
  const Symbol* kernel = device_.loader.kernelOf(dispatch);
  return kernel != nullptr && kernel->code.wavefrontSize == 32 ? 32 : 64;
}

bool QueueScratch::admit(const AqlPacket& dispatch, Word position) {
  if (awaitsHandlerThread_ || isTaken()) return false;
  if (DispatchSizes::of(dispatch).privateBytes * lanesOf(dispatch) <= bytesPerWave_) {
    ++users_;
    return true;
  }
  onHandlerThread([this, dispatch, position] { allocate(dispatch, position); });
  return false;
}

void QueueScratch::finish() {
  if (--users_ > 0 || !isForOneUse_) return;
  onHandlerThread([this] {
    release(ScratchEvent::kUseOnce);
    resume();
  });
}

void QueueScratch::halt() {
  resume_ = nullptr;
  users_ = 0;
}

void QueueScratch::onHandlerThread(std::function<void()> job) {
  awaitsHandlerThread_ = true;
  device_.handlers.addFunction({}, [self = shared_from_this(), job = std::move(job)] {
    const RuntimeLock locked(self->device_.context.scheduler());
    if (self->resume_) job();
  });
}

void QueueScratch::allocate(const AqlPacket& dispatch, Word position) {
  constexpr Word kPageBytes = 4096;
  const Part& gpu = device_.loader.topology().agent(agent_);
  const DispatchSizes sizes = DispatchSizes::of(dispatch);
  const Word lanes = lanesOf(dispatch);
  const ScratchSlots slots = scratchSlotsOf(gpu, sizes, lanes);
  const Word granule = gpu.processor().major >= 11 ? 256 : 1024;

  raise({.kind = ScratchEvent::Kind::AllocStart, .dispatchId = position});
  release();
  bytesPerWave_ = unitsFor(sizes.privateBytes * lanes, granule) * granule;
  isForOneUse_ = bytesPerWave_ * slots.ofGpu > limit();
  bytes_ = unitsFor(bytesPerWave_ * (isForOneUse_ ? slots.ofDispatch : slots.ofGpu), kPageBytes) * kPageBytes;
  const ScratchEvent end{.kind = ScratchEvent::Kind::AllocEnd,
                         .flags = isForOneUse_ ? ScratchEvent::kUseOnce : 0,
                         .dispatchId = position,
                         .bytes = bytes_,
                         .slots = slots.ofDispatch};
  // As in ROCr, the kernel may complete before the tool hears of the end.
  resume();
  raise(end);
}

void QueueScratch::resume() {
  awaitsHandlerThread_ = false;
  if (resume_) resume_();
}

void QueueScratch::release(std::uint32_t flags) {
  if (std::exchange(bytes_, 0) == 0) return;
  bytesPerWave_ = 0;
  isForOneUse_ = false;
  raise({.kind = ScratchEvent::Kind::FreeStart, .flags = flags});
  raise({.kind = ScratchEvent::Kind::FreeEnd, .flags = flags});
}

void QueueScratch::reclaimIfOverLimit() {
  if (bytes_ == 0 || bytes_ <= limit()) return;
  raise({.kind = ScratchEvent::Kind::ReclaimStart});
  // A dispatch that has yet to start must ask for scratch anew.
  bytesPerWave_ = 0;
  while (users_ > 0 && bytesPerWave_ == 0) {
    device_.context.scheduler().poll();
    const RuntimeUnlock unlocked(device_.context.scheduler());
  }
  if (bytesPerWave_ == 0) release();
  raise({.kind = ScratchEvent::Kind::ReclaimEnd});
}

void QueueScratch::raise(ScratchEvent event) const {
  const std::size_t slot = static_cast<std::size_t>(event.kind) - 1;
  const Entry listener = slot < device_.toolEvents.size() ? device_.toolEvents[slot] : nullptr;
  if (listener == nullptr) return;
  event.queue = queue_;
  const InCallback inTool(device_.context, {.origin = Origin::Tool});
  callEntry(listener, &event);
}

}  // namespace hsareplay::mock
