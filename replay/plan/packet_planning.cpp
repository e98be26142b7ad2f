// The part of Planner that plans packets and bursts.
#include <fmt/core.h>

#include "replay/plan/planner.h"
#include "replay/plan/queue_indices.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

Value valueReleasing(const AqlPacket& packet) {
  switch (packet.condition()) {
    case Condition::NotEqual: return ~packet.operand();
    case Condition::Less: return 0;
    default: return packet.operand();
  }
}

}  // namespace

// A program that moves the write index by itself makes no call that would move it in replay.
void Planner::coverIndex(Step& step, const ObjectPtr& queue, Word index) {
  if (index < asWord(queue->model.value) || !queue->model.unplaced.empty()) return;
  step.access.object = queue;
  step.access.role = Role::StoreWriteIndex;
  step.access.operand = asSigned(index + 1);
}

void Planner::planPacket(Step& step) {
  const ObjectPtr& queue = objects_.find(Type::Queue, step.args[0]);
  step.skipped = step.skipped || !queue || queue->size == 0;
  if (!step.skipped) {
    refer(step, 0, queue);
    coverIndex(step, queue, step.args[1]);
    if (step.label) step.originalCompletion = objects_.find(Type::Signal, step.label->originalCompletion);

    const AqlPacket packet = packetOf(step);
    const auto referToSignal = [&](std::size_t word) -> const ObjectPtr& {
      const ObjectPtr& signal = objects_.find(Type::Signal, packet.words[word]);
      if (signal) refer(step, kPacketAt + word, signal);
      // A packet that was copied late may have long completed.
      if (const ObjectPtr& gone = signal ? kNoObject : objects_.lastNamed(Type::Signal, packet.words[word]);
          gone && survey_.options.checksProtocol && !lacksObjects_ && !queue->hasLatePackets &&
          survey_.summary.header.packet_mode == fb::PacketMode::Exact && survey_.summary.missedPackets == 0)
        noteUseAfterDestroy(step, *gone, FunctionId::hsa_signal_store_screlease,
                            fmt::format("is named by packet {} of a queue", step.args[1]));
      if (!signal && std::exchange(step.args[kPacketAt + word], 0) != 0) ++notes_.unknownInPackets;
      return signal;
    };
    if (const ObjectPtr& signal = referToSignal(AqlPacket::kCompletion)) submitWork(step, signal);
    for (std::size_t i = 0; i < packet.dependencies().size(); ++i) {
      const ObjectPtr& signal = referToSignal(packet.firstDependency() + i);
      if (signal) {
        signal->barrierQueue = queue;
        signal->barrierIndex = step.args[1];
        noteRelease(step, signal, valueReleasing(packet));
      }
    }
    if (packet.isDispatch()) {
      referToMemory(step, objects_, kPacketAt + AqlPacket::kKernelObject,
                    packet.words[AqlPacket::kKernelObject], kDescriptorBytes);
      referToMemory(step, objects_, kPacketAt + AqlPacket::kKernarg, packet.words[AqlPacket::kKernarg], 1);
    }
  }

  std::vector<Frame>& frames = frames_[step.thread];
  Step* const call = frames.empty() || frames.back().packetsToCome == 0 ? nullptr : frames.back().heldBack;
  const ObjectPtr& doorbell = call != nullptr ? objectAt(*call, 0) : nullptr;
  step.rings = !doorbell || doorbell->queue != queue;
  if (call != nullptr && !step.rings && !survey_.unrungPackets.contains(step.event))
    call->lastPacket = step.args[1];
  if (const auto unseen = survey_.unseenPackets.find(step.event); unseen != survey_.unseenPackets.end())
    step.rings = unseen->second;
  happen(step);
  if (call == nullptr || --frames.back().packetsToCome > 0 || call->function == FunctionId::hsa_shut_down)
    return;
  frames.back().heldBack = nullptr;
  enqueue(*call);
}

// In the order of turns, all of a burst's reservations count as one.
void Planner::planBurst(Step& step) {
  const BurstCall& first = step.burst.calls.front();
  step.event = first.entry;
  step.function = first.function;
  step.args[1] = first.operand;
  step.outcome = {true, first.end, first.result, {}};
  const ObjectPtr queue = resolveArguments(step, objects_) ? objectAt(step, 0) : nullptr;
  if (!survey_.options.checksProtocol) step.violation.reset();
  if (!queue || queue->size == 0) {
    step.impossible = "it uses a handle that the program did not create, or had destroyed";
    return happen(step);
  }
  Word reserved = 0;
  Word seen = queue->seenReadIndex;
  for (const BurstCall& call : step.burst.calls) {
    if (call.role == Role::AddWriteIndex) reserved += call.operand;
    if (call.role == Role::LoadReadIndex) seen = std::max(seen, call.result);
  }
  queue->seenReadIndex = seen;
  step.access.object = queue;
  step.access.role = Role::AddWriteIndex;
  step.access.operand = asSigned(reserved);
  step.access.seen = asSigned(first.result);

  std::array<std::uint32_t, 2> last{};
  for (auto& [event, packet, patches] : step.burst.dispatches) {
    for (const std::size_t i : {0, 1}) {
      Word& address = packet.words.at(AqlPacket::kKernelObject + i);
      if (address == 0) continue;
      const Word bytes = i == 0 ? kDescriptorBytes : 1;
      const Object* memory = last.at(i) != 0 ? step.patches[last.at(i)].object.get() : nullptr;
      if (memory == nullptr || !liesWithin(address, bytes, memory->recorded, memory->size)) {
        const ObjectPtr& found = objects_.findMemory(address, bytes);
        memory = found.get();
        last.at(i) = static_cast<std::uint32_t>(step.patches.size());
        refer(step, 1, found, found ? 0 : bytes);
      }
      patches.at(i) = last.at(i);
      address = memory != nullptr ? address - memory->recorded : 0;
    }
  }
  happen(step);
}

std::optional<Planner::Release> Planner::takeReleaseBefore(EventId event) {
  if (releases_.empty() || releases_.front().packet > event) return std::nullopt;
  Release release = std::move(releases_.front());
  releases_.pop_front();
  return release;
}

}  // namespace hsareplay::replay
