#include "mock_hsa/device/submitted_packets.h"

#include <fmt/core.h>

#include "mock_hsa/checks/checks.h"

namespace hsareplay::mock {
namespace {

constexpr Word kLargestWorkGroup = 1024;

std::string malformationOfDispatch(const AqlPacket& packet, const Loader& loader) {
  if (packet.dimensions() == 0) return "it has 0 dimensions";
  const DispatchSizes sizes = DispatchSizes::of(packet);
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (sizes.group.at(axis) == 0) return fmt::format("its work-group size in {} is 0", "xyz"[axis]);
    if (sizes.grid.at(axis) == 0) return fmt::format("its grid size in {} is 0", "xyz"[axis]);
  }
  const Word items = sizes.itemsInGroup();
  if (items > kLargestWorkGroup)
    return fmt::format("its work-groups have {} items, of at most {}", items, kLargestWorkGroup);
  // Some programs load descriptors themselves.
  const Word object = packet.words[AqlPacket::kKernelObject];
  if (loader.kernelOf(packet) == nullptr && !isMapped(object))
    return fmt::format("its kernel object, {:#x}, is no kernel that is loaded", object);
  return {};
}

}  // namespace

std::string malformationOf(const AqlPacket& packet, const Loader& loader) {
  if (packet.type() > PacketType::BarrierOr) return fmt::format("its type is {}", packet.header() & 0xff);
  if (packet.type() == PacketType::AgentDispatch) return "a GPU takes no agent dispatch";
  for (const unsigned scope :
       {HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
    if ((packet.header() >> scope & 3) > HSA_FENCE_SCOPE_SYSTEM) return "one of its fence scopes is 3";
  }
  if (packet.condition() > Condition::GreaterOrEqual)
    return fmt::format("its condition is {}", static_cast<std::uint32_t>(packet.condition()));
  return packet.isDispatch() ? malformationOfDispatch(packet, loader) : std::string();
}

protocol::HangSnapshot::Work SubmittedPackets::describe(const SubmittedPacket& entry,
                                                        protocol::HangSnapshot::Work::State state) const {
  const Symbol* kernel = device_.loader.kernelOf(entry.packet);
  return {.state = state,
          .queue = queue_,
          .label = entry.label,
          .packet = entry.packet,
          .kernel = kernel != nullptr ? std::string(kernelNameOf(kernel->code.name)) : "",
          .submitted = entry.submitted,
          .completion = entry.packet.completion(),
          .terms = entry.terms ? *entry.terms : protocol::HangSnapshot::UserTerms()};
}

std::string SubmittedPackets::nameOf(const SubmittedPacket& entry) const {
  return protocol::nameOf(describe(entry, protocol::HangSnapshot::Work::State::Behind), ring_.name());
}

void SubmittedPackets::check(const SubmittedPacket& entry) const {
  std::string problem = malformationOf(entry.packet, device_.loader);
  const auto checkSignal = [&](Word handle, const char* role) {
    const Signal* signal = device_.signals.memoryOf(handle);
    if (handle == 0 || !problem.empty()) return;
    if (signal == nullptr) {
      problem = fmt::format("its {}, {:#x}, is no signal", role, handle);
    } else if (!signal->alive) {
      device_.signals.reportUseAfterDestroy(*signal, fmt::format("is the {} of {}", role, nameOf(entry)),
                                            entry.submitted);
    }
  };
  checkSignal(entry.packet.completion(), "completion signal");
  for (const Word signal : entry.packet.dependencies()) checkSignal(signal, "dependency");
  if (problem.empty()) return;
  device_.context.reportViolation({rule::kMalformedPacket,
                                   fmt::format("{} is malformed: {}", nameOf(entry), problem),
                                   {{"submitted", entry.submitted}}});
}

void SubmittedPackets::add(const SubmittedPacket& entry) {
  entries_.push_back(entry);
  if (entry.packet.isDispatch() && entry.label.origin == Origin::Program &&
      entry.submitted.event == CallSite::kNoEvent) {
    entries_.back().terms =
        std::make_shared<protocol::HangSnapshot::UserTerms>(protocol::HangSnapshot::UserTerms{
            .range = device_.context.threadNumbered(entry.submitted.thread).range,
            .launch = device_.launches.count(entry.packet)});
  }
  if (device_.context.checksProtocol()) check(entry);
  if (device_.checks) device_.checks->submitPacket({queue_, end() - 1}, entry);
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
    add({packet, label, doorbell});
    if (label.rewritten) noteSwappedSignal(entries_.back());
  }
}

void SubmittedPackets::noteSwappedSignal(const SubmittedPacket& entry) {
  if (const Signal* signal = device_.signals.memoryOf(entry.label.originalCompletion))
    swappedSignals_[entry.label.originalCompletion] = {entry, signal->serial, signal->written.call,
                                                       signal->value()};
}

std::optional<protocol::HangSnapshot::Work> SubmittedPackets::takerOf(Word signal) const {
  const auto found = swappedSignals_.find(signal);
  if (found == swappedSignals_.end()) return std::nullopt;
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
