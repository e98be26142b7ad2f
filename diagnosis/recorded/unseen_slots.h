// The slots that hold a packet which the device cannot see, or that keep it from seeing one. Only samples
// show these: a Packet event is written when its packet becomes visible, and then takes the sample's place.
#pragma once

#include <map>
#include <vector>

#include "protocol/hang_snapshot.h"
#include "rocm/aql.h"
#include "trace/format/nested_events.h"

namespace hsareplay::diagnosis {

class UnseenSlots {
 public:
  struct Slot {
    trace::EventId event{};
    Word queue = 0;
    Word index = 0;
    trace::Origin origin{};
    AqlPacket packet{};
    protocol::HangSnapshot::Work::State state{};  // Unpublished, Behind such a slot, or NotRung.
  };

  // Takes every event of both taps.
  void observe(const trace::NestedEvent& nested);

  // Each queue's are in order.
  std::vector<Slot> slots() const;

 private:
  using Ring = std::pair<Word, trace::Tap>;

  void forgetBelow(Ring ring, Word end);

  std::map<Ring, std::map<Word, Slot>> rings_;
};

}  // namespace hsareplay::diagnosis
