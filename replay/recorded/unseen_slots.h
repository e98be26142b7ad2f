// The slots that hold a packet which the device cannot see, or that keep it from seeing one. Only samples
// show these: a Packet event is written when its packet becomes visible, and then takes the sample's place.
#pragma once

#include <map>
#include <vector>

#include "trace/aql.h"
#include "trace/call_stacks.h"
#include "trace/scene.h"

namespace hsareplay::replay {

class UnseenSlots {
 public:
  struct Slot {
    trace::EventId event{};
    trace::Word queue = 0;
    trace::Word index = 0;
    trace::Origin origin{};
    trace::AqlPacket packet{};
    trace::Scene::Work::State state{};  // Unpublished, Behind such a slot, or NotRung.
  };

  // Takes every event of both taps.
  void observe(const trace::NestedEvent& nested);

  // Each queue's are in order.
  std::vector<Slot> slots() const;

 private:
  using Ring = std::pair<trace::Word, trace::Tap>;

  void forgetBelow(Ring ring, trace::Word end);

  std::map<Ring, std::map<trace::Word, Slot>> rings_;
};

}  // namespace hsareplay::replay
