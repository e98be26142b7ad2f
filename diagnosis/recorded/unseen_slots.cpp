#include "diagnosis/recorded/unseen_slots.h"

#include "trace/format/detail.h"

namespace hsareplay::diagnosis {

using namespace trace;

void UnseenSlots::observe(const NestedEvent& nested) {
  const Event& event = nested.event;
  if (event.kind == Kind::SlotSample) {
    rings_[{event.words[0], event.tap}][event.words[1]] = {nested.id, event.words[0], event.words[1],
                                                           event.origin, packetOf(event)};
  } else if (rings_.empty()) {
    return;
  } else if (event.kind == Kind::Packet) {
    forgetBelow({event.words[0], event.tap}, event.words[1] + 1);
  } else if (event.kind == Kind::Enter && event.function == FunctionId::hsa_queue_destroy) {
    for (const Tap tap : {Tap::Upper, Tap::Lower}) rings_.erase({event.words[0], tap});
  } else if (const auto* missed = factOf<fb::MissedPackets>(event)) {
    forgetBelow({missed->queue(), event.tap}, missed->first() + missed->count());
  } else if (const auto* entity = factOf<fb::Entity>(event); entity != nullptr && entity->domain() == 0) {
    rings_.clear();
  }
}

void UnseenSlots::forgetBelow(Ring ring, Word end) {
  const auto found = rings_.find(ring);
  if (found == rings_.end()) return;
  found->second.erase(found->second.begin(), found->second.lower_bound(end));
  if (found->second.empty()) rings_.erase(found);
}

std::vector<UnseenSlots::Slot> UnseenSlots::slots() const {
  using State = protocol::HangSnapshot::Work::State;
  std::vector<Slot> all;
  for (const auto& [ring, slots] : rings_) {
    State ifFilled = State::NotRung;
    for (const auto& [index, slot] : slots) {
      const bool isFilled = slot.packet.type() != PacketType::Invalid;
      all.emplace_back(slot).state = isFilled ? ifFilled : State::Unpublished;
      if (!isFilled) ifFilled = State::Behind;
    }
  }
  return all;
}

}  // namespace hsareplay::diagnosis
