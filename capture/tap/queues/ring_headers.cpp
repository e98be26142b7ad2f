#include "capture/tap/queues/ring_headers.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include "os/process/own_memory.h"

namespace hsareplay::capture {
namespace {

// The links that lead to the hardware queue are among the first members of ROCr's queue objects.
constexpr std::size_t kLeadingMembers = 16;
// The longest amd_queue_t, and the pointer that follows it, fit into a page.
constexpr std::size_t kWordsAfterQueue = (4096 - sizeof(amd_queue_t)) / sizeof(Word);

// What cannot be read is zero.
template <class T>
T peekAt(Word address) {
  std::array<std::uint8_t, sizeof(T)> bytes{};
  if (address != 0 && address % sizeof(Word) == 0) readOwnMemory(address, bytes, DeviceMemory::Unreadable);
  return std::bit_cast<T>(bytes);
}

using LeadingMembers = std::array<Word, kLeadingMembers>;

bool isHardwareQueueOf(const hsa_queue_t& proxy, Word address) {
  const auto queue = peekAt<hsa_queue_t>(address);
  return queue.id == proxy.id && queue.size == proxy.size && queue.base_address != proxy.base_address &&
         peekAt<Word>(queue.doorbell_signal.handle + offsetof(amd_signal_t, queue_ptr)) == address;
}

// An amd_queue_t is followed by a pointer to ROCr's object for the queue, which points back. An intercept
// queue's object also points to the object of the queue that it wraps.
Word findHardwareQueue(Word proxy) {
  for (const Word object : peekAt<std::array<Word, kWordsAfterQueue>>(proxy + sizeof(amd_queue_t))) {
    const auto members = peekAt<LeadingMembers>(object);
    if (std::ranges::count(members, proxy) == 0) continue;
    for (const Word wrapped : members) {
      for (const Word queue : peekAt<LeadingMembers>(wrapped)) {
        if (isHardwareQueueOf(*toPointer<const hsa_queue_t>(proxy), queue)) return queue;
      }
    }
    return 0;
  }
  return 0;
}

}  // namespace

trace::HeaderSample sampleHeaders(const Word* slots, Word size, Word read, Word end) {
  // A ring in VRAM takes about a microsecond for each read.
  constexpr Word kMostAfterFirstValid = 1024;
  const auto headerAt = [&](Word index) {
    const auto* header = reinterpret_cast<const std::uint16_t*>(slots + (index & (size - 1)) * kPacketWords);
    return AqlPacket{{__atomic_load_n(header, __ATOMIC_ACQUIRE)}};
  };
  end = std::min(end, read + size);
  Word first = read;
  while (first < end && headerAt(first).type() == PacketType::Invalid) ++first;
  trace::HeaderSample sample{first, first};
  for (Word index = first + 1; index < std::min(end, first + kMostAfterFirstValid); ++index) {
    const AqlPacket header = headerAt(index);
    if (header.type() == PacketType::Invalid) {
      sample.takenEnd = index + 1;
    } else if (header.hasBarrierBit()) {
      break;  // It waits for the first, and nothing can pass it.
    }
  }
  return sample;
}

std::optional<trace::HeaderSample> RingBeneath::sample() {
  if (!hardware_) hardware_ = findHardwareQueue(proxy_);
  if (*hardware_ == 0) return std::nullopt;
  const amd_queue_t& queue = *toPointer<const amd_queue_t>(*hardware_);
  const auto* slots = static_cast<const Word*>(queue.hsa_queue.base_address);
  const Word size = queue.hsa_queue.size;
  const Word read = __atomic_load_n(&queue.read_dispatch_id, __ATOMIC_ACQUIRE);
  trace::HeaderSample::Beneath beneath{__atomic_load_n(&queue.write_dispatch_id, __ATOMIC_ACQUIRE)};
  trace::HeaderSample headers = sampleHeaders(slots, size, read, beneath.writeIndex);
  // A packet that the device has taken meanwhile is left to the next sample.
  if (headers.firstValid < beneath.writeIndex &&
      !beneath.packet.loadFrom(slots + (headers.firstValid & (size - 1)) * kPacketWords))
    return std::nullopt;
  headers.beneath = beneath;
  return headers;
}

}  // namespace hsareplay::capture
