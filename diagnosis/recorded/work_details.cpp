#include "diagnosis/recorded/work_details.h"

#include "trace/format/recorded_call.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;
using SnapshotWork = protocol::HangSnapshot::Work;

bool describes(const SnapshotWork& work, Word queue, const TracedPacket& packet) {
  return work.queue == queue && work.label.index == packet.label.index &&
         work.label.part == packet.label.part;
}

void addRival(std::vector<SnapshotWork>& all, const TraceState& objects, Word queue, const TracedPacket& held,
              const Holds::Rival& rival) {
  const auto stuck =
      std::ranges::find_if(all, [&](const SnapshotWork& one) { return describes(one, queue, held); });
  if (stuck == all.end()) return;
  if (rival.queue != queue) {
    stuck->detail = nameOfPacket(objects, rival.queue, rival.packet);
    return;
  }
  stuck->rival = rival.packet.label.index;
  if (std::ranges::any_of(all, [&](const SnapshotWork& one) { return describes(one, queue, rival.packet); }))
    return;
  // The rival is taken to have finished, so it completes no signal.
  const std::string* kernel = objects.kernelOf(rival.packet.aql);
  SnapshotWork listed{.state = SnapshotWork::State::Behind,
                      .queue = queue,
                      .label = rival.packet.label,
                      .packet = rival.packet.aql,
                      .kernel = kernel != nullptr ? *kernel : ""};
  listed.label.originalCompletion = 0;
  all.insert(rival.packet.position < held.position ? stuck : stuck + 1, std::move(listed));
}

void addValues(SnapshotWork& work, const RecordedState& state) {
  const TracedQueue* queue = state.objects.queue(work.queue);
  const std::optional<StreamArguments> arguments =
      queue != nullptr ? state.streamArguments.of(*queue, work.label) : std::nullopt;
  if (arguments && work.kernel == kStreamWaitKernel) work.awaits = ValueWait::of(*arguments);
  if (arguments && work.kernel == kStreamWriteKernel) work.writes = ValueWrite::of(*arguments);
}

void addCopyDetails(SnapshotWork& work, const RecordedState& state, const TracedCopy& copy) {
  const AddressRange written =
      copiedMemory(recordedCall(describe(copy.call.function), copy.call.args, copy.call.inputs), 0)
          .destination;
  work.writes = ValueWrite{written.address, written.size};
  const TracedCopy* before = work.blockers.empty() ? state.blockedCopyBefore(copy) : nullptr;
  if (before == nullptr) return;
  work.state = SnapshotWork::State::Behind;
  work.engine = before->ordinal.value_or(0);
  work.detail = "copies between the same two agents share an engine";
}

}  // namespace

void addWorkDetails(std::vector<SnapshotWork>& work, const RecordedState& state, const Holds& holds) {
  for (const auto& [handle, queue] : state.objects.queues()) {
    for (const TracedPacket& packet : queue.packets) {
      if (const auto rival = holds.rivals.find(packet.event); rival != holds.rivals.end())
        addRival(work, state.objects, handle, packet, rival->second);
    }
  }
  for (SnapshotWork& one : work) {
    if (one.queue != 0) {
      addValues(one, state);
    } else if (const auto copy = state.objects.copies().find(CopyId{one.submitted.event});
               copy != state.objects.copies().end()) {
      addCopyDetails(one, state, copy->second);
    }
  }
}

}  // namespace hsareplay::diagnosis
