#include "diagnosis/recorded/queue_front.h"

#include "diagnosis/recorded/recorded_state.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

// The sampled packet is as far from the last recorded one as from the hardware's write index, except that
// ROCr may have added retry barriers or parked packets. So this takes the nearest packet that looks the same.
std::optional<Word> positionBeneath(const TracedQueue& queue, const HeaderSample& headers) {
  if (!headers.beneath) return std::nullopt;
  const auto& [writeIndex, sampled] = *headers.beneath;
  if (headers.firstValid >= writeIndex) return queue.nextPosition;
  const Word expected = queue.nextPosition - std::min(queue.nextPosition, writeIndex - headers.firstValid);
  const auto distance = [&](Word position) {
    return std::max(position, expected) - std::min(position, expected);
  };
  std::optional<Word> nearest;
  for (const TracedPacket& packet : queue.packets) {
    if (sampled.isRewriteOf(packet.aql) && (!nearest || distance(packet.position) < distance(*nearest)))
      nearest = packet.position;
  }
  return nearest;
}

// Kernels without a signal are taken to have been launched.
Word positionBySignals(const RecordedState& state, const TracedQueue& queue) {
  const auto lastComplete =
      std::ranges::find_if(queue.packets.rbegin(), queue.packets.rend(), &TracedPacket::isComplete);
  bool kernelRuns = false;
  for (auto packet = queue.packets.begin(); packet != queue.packets.end(); ++packet) {
    const bool isPending = static_cast<bool>(packet->completion);
    const bool isLaunched = packet < lastComplete.base() || packet->position < queue.started;
    if (!isLaunched && (!state.blockersOf(*packet).empty() || (kernelRuns && packet->aql.hasBarrierBit()) ||
                        (isPending && !packet->aql.isDispatch())))
      return packet->position;
    kernelRuns = kernelRuns || isPending;
  }
  return queue.nextPosition;
}

// The kernels that the device has taken, and that nothing shows to have ended.
struct TakenKernels {
  const TracedPacket* oldest = nullptr;
  const TracedPacket* newest = nullptr;
  const TracedPacket* signalled = nullptr;  // The oldest whose own signal shows that it is running.

  void add(const TracedPacket& kernel) {
    if (oldest == nullptr) oldest = &kernel;
    if (signalled == nullptr && kernel.completion) signalled = &kernel;
    newest = &kernel;
  }
};

Suspects choose(const TakenKernels& taken, const TracedPacket* head, const QueueFront& front,
                Standstill standstill) {
  if (taken.signalled != nullptr) return {head, taken.signalled};
  if (taken.oldest == nullptr) return {head, head};
  const Suspects takenOnes{head, taken.oldest, taken.newest != taken.oldest ? taken.newest : nullptr};
  if (head == nullptr) return takenOnes;
  // A device that takes kernels at their launch would have taken this packet too.
  if (head->position < front.launched || (standstill == Standstill::Hang && !head->aql.hasBarrierBit()))
    return {head, head};
  if (!head->aql.isDispatch()) return takenOnes;
  // Release 0.1 named the kernel before the read index, and its traces keep that order.
  if (front.source != QueueFront::Source::Headers) return {head, taken.oldest, head};
  return {head, head, taken.oldest};
}

}  // namespace

QueueFront frontOf(const RecordedState& state, const TracedQueue& queue) {
  const std::optional<HeaderSample>& headers = queue.headers;
  if (!queue.isRewritten) {
    if (!headers) return {queue.readIndex, queue.started, QueueFront::Source::ReadIndex};
    return {std::max(queue.readIndex, headers->firstValid), queue.started};
  }
  if (const std::optional<Word> position = headers ? positionBeneath(queue, *headers) : std::nullopt;
      position && headers)
    return {*position, std::max(queue.started, *position + (headers->takenEnd - headers->firstValid))};
  return {positionBySignals(state, queue), queue.started, QueueFront::Source::Signals};
}

Suspects suspectsIn(const TracedQueue& queue, const QueueFront& front, Word target, Standstill standstill) {
  TakenKernels taken;
  const TracedPacket* head = nullptr;
  const TracedPacket* oldestUnproven = nullptr;
  for (const TracedPacket& packet : queue.packets) {
    if (packet.position > target) break;
    if (packet.position >= front.position) {
      if (packet.isComplete) continue;
      head = &packet;
      break;
    }
    // A device may take a barrier that it is still waiting at. Past any other barrier bit, nothing runs.
    const bool isKernel = packet.aql.isDispatch();
    if (packet.aql.hasBarrierBit() && (isKernel || !packet.completion)) taken = {};
    if (!isKernel || packet.isComplete) continue;
    taken.add(packet);
    if (oldestUnproven == nullptr) oldestUnproven = &packet;
  }
  Suspects suspects = choose(taken, head, front, standstill);
  if (const TracedPacket* awaited = target < front.position ? queue.packetAt(target) : nullptr;
      awaited != nullptr && (awaited->aql.isDispatch() || suspects.likeliest == nullptr))
    suspects = {nullptr, awaited};
  if (front.source == QueueFront::Source::Signals && suspects.likeliest != nullptr &&
      oldestUnproven != nullptr && oldestUnproven->position < suspects.likeliest->position)
    suspects.rival = oldestUnproven;
  return suspects;
}

}  // namespace hsareplay::diagnosis
