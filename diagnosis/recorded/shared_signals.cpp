#include "diagnosis/recorded/shared_signals.h"

#include "diagnosis/recorded/recorded_state.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

// The likeliest to have completed comes first.
enum class Claim : std::uint8_t {
  Taken,
  TakenLast,  // Its queue has not gone on, so it may be what holds that up.
  Unblocked,  // A copy, or a packet that can pass the one at the front.
  AtFront,
  Blocked,
};

Claim claimOf(const RecordedState& state, const std::map<Word, QueueFront>& fronts,
              const Producer& producer) {
  const TracedQueue* queue = state.objects.queue(producer.queue);
  if (queue == nullptr) {
    const auto copy =
        state.objects.copies().find(CopyId{producer.device.value_or(producer.submitted.value_or(0))});
    const bool isBlocked =
        copy != state.objects.copies().end() &&
        (!state.blockersOf(copy->second).empty() || state.blockedCopyBefore(copy->second) != nullptr);
    return isBlocked ? Claim::Blocked : Claim::Unblocked;
  }
  std::optional<Word> position = producer.device;
  if (const Submission* owed = state.objects.submissionOwedBy(producer); owed != nullptr && owed->forwarded)
    position = owed->forwarded->position;
  if (!position) return Claim::Blocked;
  const TracedPacket* packet = queue->packetAt(*position);
  if (packet == nullptr || packet->isComplete) return Claim::Taken;
  const QueueFront& front = fronts.at(producer.queue);
  if (*position + 1 < front.position) return Claim::Taken;
  if (!state.blockersOf(*packet).empty()) return Claim::Blocked;
  if (*position < front.position)
    return front.position < queue->nextPosition ? Claim::TakenLast : Claim::Taken;
  if (*position == front.position) return Claim::AtFront;
  for (Word earlier = front.position; earlier < *position && *position >= front.launched; ++earlier) {
    const TracedPacket* before = queue->packetAt(earlier);
    const TracedPacket* next = queue->packetAt(earlier + 1);
    if (before != nullptr && !before->isComplete &&
        (next->aql.hasBarrierBit() || !state.blockersOf(*before).empty()))
      return Claim::Blocked;
  }
  return Claim::Unblocked;
}

}  // namespace

DoubtfulCompletions attributeDecrements(RecordedState& state) {
  std::map<Word, QueueFront> fronts;
  for (const auto& [handle, queue] : state.objects.queues()) fronts[handle] = frontOf(state, queue);
  // All are judged before any is marked, so that the order of the signals does not matter.
  std::map<Word, std::vector<std::size_t>> completed;
  DoubtfulCompletions doubtful;
  for (const auto& [handle, signal] : state.objects.signals()) {
    const std::size_t count = std::min<std::size_t>(signal.unattributed, signal.producers.size());
    if (count == 0) continue;
    std::vector<std::pair<Claim, std::size_t>> claims;
    claims.reserve(signal.producers.size());
    for (const Producer& producer : signal.producers)
      claims.emplace_back(claimOf(state, fronts, producer), claims.size());
    std::ranges::sort(claims);
    for (const auto& [claim, index] : std::span(claims).first(count)) completed[handle].push_back(index);
    const auto [lastClaim, last] = claims[count - 1];
    if (count < claims.size() && claims[count].first == lastClaim) doubtful[handle] = signal.producers[last];
  }
  for (auto& [handle, producers] : completed) {
    std::ranges::sort(producers, std::greater{});
    for (const std::size_t producer : producers) state.objects.attribute(handle, producer);
  }
  return doubtful;
}

}  // namespace hsareplay::diagnosis
