#include "mock_hsa/runtime/queue.h"

namespace hsareplay::mock {

Queue::Queue(Signals& signals, std::uint32_t size, std::uint32_t type, std::uint32_t features, Word doorbell,
             Word id)
    : signals_(signals), ring_(trace::Mapping::lazy(std::size_t{size} * sizeof(trace::AqlPacket))) {
  require(static_cast<bool>(ring_), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  for (trace::AqlPacket& packet : std::span(reinterpret_cast<trace::AqlPacket*>(ring_.start()), size))
    packet.words[0] = HSA_PACKET_TYPE_INVALID;
  abi_.hsa_queue.type = type;
  abi_.hsa_queue.features = features;
  abi_.hsa_queue.base_address = ring_.start();
  abi_.hsa_queue.doorbell_signal = {doorbell};
  abi_.hsa_queue.size = size;
  abi_.hsa_queue.id = id;
  abi_.read_dispatch_id_field_base_byte_offset = offsetof(amd_queue_t, read_dispatch_id);
}

Queue::Queue(Context& context, Signals& signals, DeviceClock& clock, PacketEffects& effects,
             const Part& agent, std::uint32_t size, std::uint32_t type, Word id)
    : Queue(signals, size, type, HSA_QUEUE_FEATURE_KERNEL_DISPATCH, 0, id) {
  agent_ = &agent;
  doorbell_ = &signals.create(0, false);
  processor_ = std::make_unique<PacketProcessor>(context, signals, clock, effects, abi_, doorbell_->serial);
  doorbell_->doorbell = processor_.get();
  doorbell_->abi.kind = AMD_SIGNAL_KIND_DOORBELL;
  doorbell_->abi.queue_ptr = &abi_;
  abi_.hsa_queue.doorbell_signal = {doorbell_->handle()};
  // The upper halves of the LDS and scratch apertures, which HIP passes on to some kernels.
  abi_.group_segment_aperture_base_hi = 0x10000;
  abi_.private_segment_aperture_base_hi = 0x20000;
  abi_.max_cu_id =
      static_cast<std::uint32_t>(agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) - 1);
  abi_.max_wave_id =
      static_cast<std::uint32_t>(agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) - 1);
}

Queue::~Queue() {
  processor_.reset();
  if (doorbell_ != nullptr) signals_.destroy(*doorbell_);
}

}  // namespace hsareplay::mock
