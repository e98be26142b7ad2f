// Which work the device never finished, in a recording that ends stuck or has a device error.
//
// The mock finishes whatever can finish, so a kernel that ran for ever has to be held back. HIP's dispatches
// carry no signal, so the kernel can only be inferred. From each call in flight, this follows signals
// to the packets and copies that would have changed them, and barriers on to their signals, using the last
// samples. Where that ends at a signal that nothing will change, the hang explains itself. Where it ends at
// work that had all it needed, what the device is at work on there is held (queue_front.h).
#pragma once

#include <map>
#include <set>

#include "diagnosis/recorded/recorded_state.h"

namespace hsareplay::diagnosis {

struct Holds {
  struct Rival {
    Word queue = 0;
    trace::TracedPacket packet;
  };

  // By the Packet or Rewrite event, or the copy's entry. For a packet: whether the device had taken it.
  std::map<trace::EventId, bool> byEvent;
  // By the Packet event of a barrier that stayed shut: the last values of its dependencies. A program that
  // has a signal's address may have stored one of them unseen.
  std::map<trace::EventId, std::vector<std::int64_t>> shutBarriers;
  // By the event of a held kernel: another that could be the stuck one instead.
  std::map<trace::EventId, Rival> rivals;
  // The Packet and Rewrite events of the rivals that are in the queues of their held kernels.
  std::set<trace::EventId> rivalPackets;
};

Holds inferHolds(const RecordedState& state, const trace::Summary& summary);

// queue#0[3] (kernel "scale(float*)")
std::string nameOfPacket(const trace::TraceState& objects, Word queue, const trace::TracedPacket& packet);

struct FaultedDispatch {
  Word queue = 0;
  trace::TracedPacket packet;
  std::string doubt{};  // A sentence that names both, if another dispatch of the queue could be the one.
};

// Which dispatch a recorded memory fault or queue error came from. ROCr names only the GPU or the queue, so
// this is inferred from the samples that precede the error. Of several queues, one that was certainly still
// at work comes first, and otherwise the latest dispatch.
std::optional<FaultedDispatch> inferFaultedDispatch(const RecordedState& state, const fb::DeviceError& error);

}  // namespace hsareplay::diagnosis
