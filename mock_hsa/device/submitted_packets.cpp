#include "mock_hsa/device/submitted_packets.h"

#include <fmt/core.h>

#include "mock_hsa/runtime/handle_history.h"

namespace hsareplay::mock {
namespace {

constexpr Word kLargestWorkGroup = 1024;

std::string flawOfDispatch(const AqlPacket& packet, const Loader& loader) {
  const auto dispatch = std::bit_cast<hsa_kernel_dispatch_packet_t>(packet.words);
  const unsigned dimensions = dispatch.setup & 3;
  if (dimensions == 0) return "it has 0 dimensions";
  const std::array<Word, 3> group{dispatch.workgroup_size_x, dispatch.workgroup_size_y,
                                  dispatch.workgroup_size_z};
  const std::array<Word, 3> grid{dispatch.grid_size_x, dispatch.grid_size_y, dispatch.grid_size_z};
  Word items = 1;
  for (unsigned axis = 0; axis < dimensions; ++axis) {
    if (group.at(axis) == 0) return fmt::format("its work-group size in {} is 0", "xyz"[axis]);
    if (grid.at(axis) == 0) return fmt::format("its grid size in {} is 0", "xyz"[axis]);
    items *= group.at(axis);
  }
  if (items > kLargestWorkGroup)
    return fmt::format("its work-groups have {} items, of at most {}", items, kLargestWorkGroup);
  // Some programs load descriptors themselves.
  if (loader.kernelAt(dispatch.kernel_object) == nullptr && !isMapped(dispatch.kernel_object))
    return fmt::format("its kernel object, {:#x}, is no kernel that is loaded", dispatch.kernel_object);
  return {};
}

}  // namespace

std::string flawOf(const AqlPacket& packet, const Loader& loader) {
  if (packet.type() > PacketType::BarrierOr) return fmt::format("its type is {}", packet.header() & 0xff);
  if (packet.type() == PacketType::AgentDispatch) return "a GPU takes no agent dispatch";
  for (const unsigned scope :
       {HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
    if ((packet.header() >> scope & 3) > HSA_FENCE_SCOPE_SYSTEM) return "one of its fence scopes is 3";
  }
  if (packet.condition() > Condition::GreaterOrEqual)
    return fmt::format("its condition is {}", static_cast<std::uint32_t>(packet.condition()));
  return packet.isDispatch() ? flawOfDispatch(packet, loader) : std::string();
}

protocol::HangSnapshot::Work SubmittedPackets::describe(const SubmittedPacket& entry,
                                                        protocol::HangSnapshot::Work::State state) const {
  const Symbol* kernel = entry.packet.isDispatch()
                             ? device_.loader.kernelAt(entry.packet.words[AqlPacket::kKernelObject])
                             : nullptr;
  return {.state = state,
          .queue = queue_,
          .label = {entry.index, entry.part, entry.origin, entry.rewritten, entry.originalCompletion},
          .packet = entry.packet,
          .kernel = kernel != nullptr ? std::string(kernelNameOf(kernel->code.name)) : "",
          .submitted = entry.submitted,
          .completion = entry.packet.completion()};
}

std::string SubmittedPackets::nameOf(const SubmittedPacket& entry) const {
  return protocol::nameOf(describe(entry, protocol::HangSnapshot::Work::State::Behind), ring_.name());
}

void SubmittedPackets::check(const SubmittedPacket& entry) const {
  std::string flaw = flawOf(entry.packet, device_.loader);
  const auto checkSignal = [&](Word handle, const char* role) {
    const Signal* signal = device_.signals.memoryOf(handle);
    if (handle == 0 || !flaw.empty()) return;
    if (signal == nullptr) {
      flaw = fmt::format("its {}, {:#x}, is no signal", role, handle);
    } else if (!signal->alive) {
      device_.signals.reportUseAfterDestroy(*signal, fmt::format("is the {} of {}", role, nameOf(entry)),
                                            entry.submitted);
    }
  };
  checkSignal(entry.packet.completion(), "completion signal");
  for (const Word signal : entry.packet.dependencies()) checkSignal(signal, "dependency");
  if (flaw.empty()) return;
  device_.context.reportViolation({rule::kMalformedPacket,
                                   fmt::format("{} is malformed: {}", nameOf(entry), flaw),
                                   {{"submitted", entry.submitted}}});
}

void SubmittedPackets::add(const SubmittedPacket& entry) {
  entries_.push_back(entry);
  if (device_.context.checksProtocol()) check(entry);
  device_.signals.claim(entry.packet.completion());
  for (const Word signal : entry.packet.dependencies()) device_.signals.claim(signal);
}

void SubmittedPackets::addFromRing(Word end, const CallSite& doorbell) {
  // A slot that has not been retired still holds the packet of the lap before.
  for (AqlPacket packet;
       this->end() < std::min(end, first_ + ring_.size) && packet.loadFrom(ring_.slot(this->end()));) {
    const auto known = labels_.extract(this->end());
    const trace::PacketLabel label =
        known ? known.mapped() : trace::PacketLabel{.index = this->end(), .origin = doorbell.origin};
    add({packet, label.index, label.part, label.origin, label.rewritten, label.originalCompletion, doorbell});
    if (label.rewritten) noteTaking(entries_.back());
  }
}

void SubmittedPackets::noteTaking(const SubmittedPacket& entry) {
  if (const Signal* signal = device_.signals.memoryOf(entry.originalCompletion))
    takings_[entry.originalCompletion] = {entry, signal->serial, signal->written.call, signal->value()};
}

std::optional<protocol::HangSnapshot::Work> SubmittedPackets::takerOf(Word signal) const {
  const auto found = takings_.find(signal);
  if (found == takings_.end()) return std::nullopt;
  const auto& [entry, serial, lastWrite, value] = found->second;
  const Signal& now = *device_.signals.memoryOf(signal);
  if (!now.alive || now.serial != serial || now.written.call != lastWrite || now.value() != value)
    return std::nullopt;
  protocol::HangSnapshot::Work work = describe(entry, protocol::HangSnapshot::Work::State::Withheld);
  if (!std::exchange(work.label.rewritten, true)) work.completion = 0;
  return work;
}

void SubmittedPackets::retire(Word end) {
  for (; first_ < end; ++first_, entries_.pop_front()) {
    const SubmittedPacket& entry = entries_.front();
    if (device_.context.checksProtocol() &&
        std::memcmp(ring_.slot(first_), entry.packet.words.data(), sizeof entry.packet.words) != 0) {
      device_.context.reportViolation(
          {rule::kRingOverrun,
           fmt::format("the slot of {} was written to again before the read index had passed it",
                       nameOf(entry)),
           {{"submitted", entry.submitted}}});
    }
    ring_.invalidate(first_);
  }
}

}  // namespace hsareplay::mock
