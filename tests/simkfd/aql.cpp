// AQL packets. A kernel runs when it is launched, and is stamped and completed at once, unless it waits, is
// endless or faults.
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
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
  if (packet.format == kVendorPm4) {  // ROCr sends these to flush caches.
    forgetLoadedCode();
    return true;
  }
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

bool takesKernelsAtLaunch() {
  static const bool atLaunch = [] {
    const char* value = getenv("SIMKFD_READ_INDEX");
    const std::string_view choice = value != nullptr && *value != 0 ? value : "completion";
    if (choice != "completion" && choice != "launch")
      fatal("SIMKFD_READ_INDEX is \"%s\"; the choices are completion and launch", value);
    return choice == "launch";
  }();
  return atLaunch;
}

Packet* slotAt(const Queue& queue, uint64_t position) {
  return at<Packet>(queue.ring + position * kPacketBytes % queue.ringBytes);
}

void invalidate(const Queue& queue, uint64_t position) {
  __atomic_store_n(&slotAt(queue, position)->dispatch.header, uint16_t{HSA_PACKET_TYPE_INVALID},
                   __ATOMIC_RELAXED);
}

void advanceReadIndex(const Queue& queue, bool mayLag) {
  static const uint64_t wantedLag = envNumber("SIMKFD_READ_LAG", 0);
  const uint64_t taken =
      queue.running.empty() || takesKernelsAtLaunch() ? queue.position : queue.running.front().position;
  const uint64_t lag = mayLag ? std::min({wantedLag, taken, queue.ringBytes / kPacketBytes / 2}) : 0;
  auto* index = at<uint64_t>(queue.readPointer);
  if (taken - lag > *index) __atomic_store_n(index, taken - lag, __ATOMIC_RELEASE);
}

// Returns whether the kernel has ended. One that faults never does, and nothing more runs on its queue.
bool runToEnd(Queue& queue, RunningKernel& kernel) {
  if (!kernel.body || queue.hasFaulted) return false;
  try {
    const KernelState state = kernel.body();
    if (state == KernelState::Endless) kernel.body = {};
    return state == KernelState::Done;
  } catch (const PageFault& fault) {
    queue.hasFaulted = true;
    reportPageFault(queue.gpu, fault.address);
    return false;
  }
}

// Nothing if the kernel has ended already.
std::optional<RunningKernel> launch(Queue& queue, const hsa_kernel_dispatch_packet_t& dispatch) {
  static const uint64_t endlessGrid = envNumber("SIMKFD_ENDLESS_GRID", UINT64_MAX);
  RunningKernel kernel;
  kernel.completion = dispatch.completion_signal.handle;
  if (dispatch.grid_size_x == endlessGrid) return kernel;
  kernel.body = bodyOf(&dispatch, queue.gpu);
  if (!kernel.body || runToEnd(queue, kernel)) return std::nullopt;
  return kernel;
}

}  // namespace

bool finishKernels(Queue& queue) {
  const auto ended =
      std::ranges::find_if(queue.running, [&](RunningKernel& kernel) { return runToEnd(queue, kernel); });
  if (ended == queue.running.end()) return false;
  const RunningKernel kernel = std::move(*ended);
  queue.running.erase(ended);
  if (!takesKernelsAtLaunch()) invalidate(queue, kernel.position);
  advanceReadIndex(queue, true);
  if (kernel.completion) complete({kernel.completion}, kernel.startTicks);
  return true;
}

bool stepAql(Queue& queue) {
  // A whole lap after a kernel that is still running, the slot holds that kernel.
  if (!takesKernelsAtLaunch() && !queue.running.empty() &&
      queue.position - queue.running.front().position >= queue.ringBytes / kPacketBytes)
    return false;
  const Packet* slot = slotAt(queue, queue.position);
  uint16_t header = __atomic_load_n(&slot->dispatch.header, __ATOMIC_ACQUIRE);
  unsigned type = header & 0xff;
  if (type == HSA_PACKET_TYPE_INVALID) return false;
  Packet packet;
  memcpy(&packet, slot, sizeof packet);
  if (!queue.running.empty() && (header >> HSA_PACKET_HEADER_BARRIER & 1)) return false;

  hsa_signal_t completion = packet.dispatch.completion_signal;
  uint64_t startTicks = completion.handle ? gpuTicks() : 0;
  if (!execute(type, packet)) return false;
  trace("AQL ring 0x%" PRIx64 " #%" PRIu64 " type %u header 0x%04x setup %u signal 0x%" PRIx64, queue.ring,
        queue.position, type, header, packet.dispatch.setup, completion.handle);

  std::optional<RunningKernel> kernel =
      type == HSA_PACKET_TYPE_KERNEL_DISPATCH ? launch(queue, packet.dispatch) : std::nullopt;
  if (kernel) {
    kernel->position = queue.position;
    kernel->startTicks = startTicks;
    queue.running.push_back(*kernel);
  }
  if (!kernel || takesKernelsAtLaunch()) invalidate(queue, queue.position);
  ++queue.position;
  // ROCr waits for the read index to pass its own commands.
  advanceReadIndex(queue, type != HSA_PACKET_TYPE_VENDOR_SPECIFIC || packet.vendor.format != kVendorPm4);
  if (!kernel && completion.handle) complete(completion, startTicks);
  return true;
}

}  // namespace simkfd
