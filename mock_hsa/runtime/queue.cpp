#include "mock_hsa/runtime/queue.h"

#include <fmt/core.h>

#include "mock_hsa/playback/playback.h"

namespace hsareplay::mock {

Queue::Queue(Device& device, std::uint32_t size, std::uint32_t type, std::uint32_t features, Word doorbell,
             Word id)
    : device_(device), ring_(std::make_shared<Ring>(size, id)) {
  abi().hsa_queue.type = type;
  abi().hsa_queue.features = features;
  abi().hsa_queue.doorbell_signal = {doorbell};
}

Queue::Queue(Device& device, const Part& agent, std::uint32_t size, std::uint32_t type, Word id,
             const ErrorCallback& callback, const RocrVersion* interceptor)
    : Queue(device, size, type, HSA_QUEUE_FEATURE_KERNEL_DISPATCH, 0, id) {
  agent_ = &agent;
  abi().queue_properties = AMD_QUEUE_PROPERTIES_IS_PTR64;
  doorbell_ = &device.signals.createDoorbell(*this, id);
  abi().hsa_queue.doorbell_signal = {doorbell_->handle()};
  // The upper halves of the LDS and scratch apertures, which HIP passes on to some kernels.
  abi().group_segment_aperture_base_hi = 0x10000;
  abi().private_segment_aperture_base_hi = 0x20000;
  abi().max_cu_id =
      static_cast<std::uint32_t>(agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) - 1);
  abi().max_wave_id =
      static_cast<std::uint32_t>(agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) - 1);

  const QueueIdentity identity{handle(), agent.handle(), doorbell_->serial, callback};
  if (interceptor == nullptr) {
    doorbell_->abi.kind = AMD_SIGNAL_KIND_DOORBELL;
    doorbell_->abi.queue_ptr = &abi();
    plain_ = std::make_unique<PacketProcessor>(device, *ring_, identity);
    processor_ = plain_.get();
  } else {
    intercept_ = std::make_shared<InterceptQueue>(device, ring_, identity, *interceptor);
    processor_ = &intercept_->processor();
  }
}

Queue::~Queue() {
  inactivate();
  if (doorbell_ != nullptr) device_.signals.destroy(*doorbell_);
}

void Queue::renumber(Word ordinal) {
  ring_->id = ordinal;
  if (intercept_) intercept_->hardware().id = ordinal;
  if (doorbell_ != nullptr) doorbell_->ordinal = ordinal;
}

void Queue::inactivate() {
  if (intercept_) intercept_->deactivate();
  if (processor_ != nullptr) processor_->halt("it is inactive");
}

void Queue::checkDoorbell(Word value) const {
  Context& context = device_.context;
  const ThreadRecord& thread = context.thread();
  const auto& [queue, first, end, reserved] = thread.reservation;
  const Word write = ring_->abi.write_dispatch_id;
  const Word read = ring_->abi.read_dispatch_id;
  if (value + 1 > write) {
    context.reportViolation(
        {rule::kDoorbellAhead,
         fmt::format(
             "the doorbell of {} is rung with {}, but its write index is {}: no such slot is reserved{}",
             name(), value, write, thread.call.passedOnAt != 0 ? ". The value came through the tool" : ""),
         {{"last reserved", queue == handle() ? reserved : CallSite{}}, {"rung", thread.call}}});
  } else if (queue == handle() && value >= first && value < end && value >= read + ring_->size &&
             thread.call.event == CallSite::kNoEvent) {
    // A thread may ring for slots that others still wait for, but rings for its own once it has filled them.
    // In a replay another thread may fill them, and that waits for room itself.
    context.reportViolation(
        {rule::kRingOverrun,
         fmt::format("{}[{}] is written while the read index is {}: in a ring of {}, it overwrites packet {}",
                     name(), value, read, ring_->size, value - ring_->size),
         {{"reserved", reserved}, {"rung", thread.call}}});
  }
}

void Queue::ring(Word value) {
  if (device_.context.checksProtocol()) checkDoorbell(value);
  if (device_.context.site().origin == Origin::Program) device_.context.noteProgramProgress();
  if (Playback* playback = device_.context.playback) playback->onDoorbell(*ring_, value);
  if (!intercept_) return plain_->ring(value, device_.context.site());
  const std::shared_ptr<InterceptQueue> keepAlive = intercept_;
  keepAlive->ring();
}

void Queue::listUnfinished(std::vector<protocol::HangSnapshot::Work>& work) const {
  if (processor_ != nullptr) processor_->listUnfinished(work);
  if (intercept_) intercept_->listUnfinished(work);
}

protocol::HangSnapshot::Queue Queue::describe() const {
  protocol::HangSnapshot::Queue queue{
      .handle = handle(), .name = name(), .size = ring_->size, .agentsId = agentsId};
  if (intercept_) intercept_->describe(queue);
  return queue;
}

}  // namespace hsareplay::mock
