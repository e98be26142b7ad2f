// How far a recorded device has got in a queue, and which kernel it may be running there.
//
// AMD's GPUs leave a running kernel's header valid, at or after the read index. The HSA specification also
// lets a device take a kernel at its launch. Both kinds can show the same ring:
//
//     ...  A (invalid)  B (valid, barrier bit)  C (valid)  ...
//
// Either B is running, or A is and B waits for it. Signals, or a packet that nothing would keep waiting,
// often settle that. Where nothing does, both kernels are named.
#pragma once

#include "trace/state/trace_state.h"

namespace hsareplay::diagnosis {

class RecordedState;

struct QueueFront {
  enum class Source : std::uint8_t {
    Headers,
    ReadIndex,  // Release 0.1 sampled no headers.
    Signals,    // The ring beneath an intercept queue was not sampled.
  };

  Word position = 0;  // Of the first packet that the device is not seen to have taken.
  Word launched = 0;  // The device has launched the packets below this position.
  Source source = Source::Headers;
};

QueueFront frontOf(const RecordedState& state, const trace::TracedQueue& queue);

struct Suspects {
  // The first unfinished packet from the front on, if that is not beyond the target.
  const trace::TracedPacket* head = nullptr;
  const trace::TracedPacket* likeliest = nullptr;
  // Another kernel that the evidence allows as well. If there are several, they lie between these two.
  const trace::TracedPacket* rival = nullptr;
};

// A queue that has stood still has launched all that it could. One that a fault has stopped need not have.
enum class Standstill : std::uint8_t { Hang, Fault };

// What the device is at work on, if the packet at `target` has not completed and no barrier is shut.
Suspects suspectsIn(const trace::TracedQueue& queue, const QueueFront& front, Word target,
                    Standstill standstill);

}  // namespace hsareplay::diagnosis
