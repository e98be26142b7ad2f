// AQL packets. A kernel dispatch computes nothing: it is stamped and completed at once.
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>

#include <cinttypes>
#include <cstring>

#include "simkfd.h"

namespace simkfd {
namespace {

constexpr uint64_t kPacketBytes = 64;
constexpr uint8_t kVendorPm4 = 1;
constexpr uint8_t kVendorBarrierValue = 2;

// Only the format byte and the completion signal are common to all vendor packets.
struct VendorPacket {
  uint16_t header;
  uint8_t format;
  uint8_t unused0[5];
  hsa_signal_t signal;
  int64_t value;
  int64_t mask;
  uint32_t condition;
  uint8_t unused1[20];
  hsa_signal_t completion_signal;
};

union Packet {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  VendorPacket vendor;
};
static_assert(sizeof(Packet) == kPacketBytes);

int64_t signalValue(hsa_signal_t signal) {
  return __atomic_load_n(&at<amd_signal_t>(signal.handle)->value, __ATOMIC_ACQUIRE);
}

bool barrierOpen(const hsa_barrier_and_packet_t& packet, bool needsAll) {
  int given = 0, zero = 0;
  for (hsa_signal_t dependency : packet.dep_signal) {
    if (!dependency.handle) continue;
    ++given;
    zero += signalValue(dependency) == 0;
  }
  return needsAll ? zero == given : zero > 0;
}

bool vendorReady(const VendorPacket& packet) {
  if (packet.format == kVendorPm4) return true;  // ROCr sends these to flush caches.
  if (packet.format != kVendorBarrierValue) fatal("unknown vendor packet format %u", packet.format);
  if (!packet.signal.handle) return true;
  int64_t value = signalValue(packet.signal) & packet.mask;
  switch (packet.condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == packet.value;
    case HSA_SIGNAL_CONDITION_NE: return value != packet.value;
    case HSA_SIGNAL_CONDITION_LT: return value < packet.value;
    case HSA_SIGNAL_CONDITION_GTE: return value >= packet.value;
    default: fatal("unknown barrier-value condition %u", packet.condition);
  }
}

bool execute(unsigned type, const Packet& packet) {
  switch (type) {
    case HSA_PACKET_TYPE_BARRIER_AND: return barrierOpen(packet.barrier, true);
    case HSA_PACKET_TYPE_BARRIER_OR: return barrierOpen(packet.barrier, false);
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC: return vendorReady(packet.vendor);
    case HSA_PACKET_TYPE_KERNEL_DISPATCH: {
      const auto kernarg = reinterpret_cast<uint64_t>(packet.dispatch.kernarg_address);
      if (!runIfBlitKernel(packet.dispatch.kernel_object, kernarg, packet.dispatch.grid_size_x))
        witnessDispatch(packet.dispatch.kernel_object, kernarg, packet.dispatch.grid_size_x);
      return true;
    }
    default: fatal("unknown AQL packet type %u", type);
  }
}

void complete(hsa_signal_t handle, uint64_t startTicks) {
  auto* signal = at<amd_signal_t>(handle.handle);
  signal->start_ts = startTicks;
  signal->end_ts = gpuTicks() + 1;
  // The owner may destroy the signal as soon as it sees the new value.
  uint64_t mailbox = signal->event_mailbox_ptr;
  uint32_t event = signal->event_id;
  __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
  if (mailbox) setEvent(event);
}

}  // namespace

bool stepAql(Queue& queue) {
  auto* slot = at<Packet>(queue.ring + queue.position * kPacketBytes % queue.ringBytes);
  uint16_t header = __atomic_load_n(&slot->dispatch.header, __ATOMIC_ACQUIRE);
  unsigned type = header & 0xff;
  if (type == HSA_PACKET_TYPE_INVALID) return false;
  Packet packet;
  memcpy(&packet, slot, sizeof packet);

  if (queue.runsEndlessKernel && (header >> HSA_PACKET_HEADER_BARRIER & 1)) return false;
  static const uint64_t endlessGrid = envNumber("SIMKFD_ENDLESS_GRID", UINT64_MAX);
  bool endless = type == HSA_PACKET_TYPE_KERNEL_DISPATCH && packet.dispatch.grid_size_x == endlessGrid;
  queue.runsEndlessKernel |= endless;

  hsa_signal_t completion = endless ? hsa_signal_t{} : packet.dispatch.completion_signal;
  uint64_t startTicks = completion.handle ? gpuTicks() : 0;
  if (!execute(type, packet)) return false;
  trace("AQL ring 0x%" PRIx64 " #%" PRIu64 " type %u header 0x%04x setup %u signal 0x%" PRIx64, queue.ring,
        queue.position, type, header, packet.dispatch.setup, completion.handle);

  __atomic_store_n(&slot->dispatch.header, uint16_t{HSA_PACKET_TYPE_INVALID}, __ATOMIC_RELAXED);
  __atomic_store_n(at<uint64_t>(queue.readPointer), ++queue.position, __ATOMIC_RELEASE);
  if (completion.handle) complete(completion, startTicks);
  return true;
}

}  // namespace simkfd
