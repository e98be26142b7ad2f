// The little that the mock offers beyond the HSA API.
#pragma once

#include <functional>
#include <optional>

#include "protocol/hang_snapshot.h"
#include "protocol/launch.h"
#include "trace/format/machine.h"

namespace hsareplay::protocol {

// A queue error or a memory fault that a recording had.
struct RecordedGpuFault {
  GpuFault gpuFault;
  Word agent = 0;
  Word queue = 0;                              // 0 if it is not known.
  std::optional<trace::PacketLabel> packet{};  // A dispatch that is being held.
};

class Control {
 public:
  // The machine to be, from the next hsa_init on.
  virtual void setMachine(const trace::Machine& machine) = 0;
  virtual void setScript(const Script& script) = 0;
  // The machine, ABI and tools that the next hsa_init will use. Null for a real runtime. No switching point.
  virtual Launch* launch() { return nullptr; }

  // From here on the run depends on its schedule. A search may have this return many times, in as many forks.
  virtual void beginSchedule() = 0;

  // Whether a tool, a test's hook or a fault can tell which calls are made. No switching point.
  virtual bool callsAreWatched() = 0;

  // The calling thread's next calls are for this event of a trace. No switching point.
  virtual void actFor(trace::EventId event, trace::Origin origin) = 0;
  // The number that the calling thread has in a snapshot.
  virtual std::uint32_t threadNumber() = 0;

  // A signal or a queue has this number in the trace, and should have it in findings too.
  virtual void number(Word handle, Word ordinal) = 0;

  // The packet at that place in a plain queue stands for one that a recorded tool wrote.
  virtual void labelPacket(Word queue, Word position, const trace::PacketLabel& label) = 0;

  // The packet will never complete. A kernel runs, and the read index passes it if it `isTaken`.
  virtual void holdPacket(Word queue, const trace::PacketLabel& packet, bool isTaken) = 0;
  // The recording leaves open whether this kernel is stuck in place of the one that its queue holds.
  virtual void markRival(Word queue, const trace::PacketLabel& packet) = 0;
  // The next copy with this completion signal will never complete.
  virtual void holdCopy(Word signal) = 0;
  // Unless a scenario says otherwise, the kernel, or the next copy with this signal, takes this long.
  virtual void timePacket(Word queue, const trace::PacketLabel& packet, Nanoseconds duration) = 0;
  virtual void timeCopy(Word signal, Nanoseconds duration) = 0;
  // The recorded call of that copy overlapped others, so the trace does not say which reached the engine
  // first. While the copy waits for a signal, those that began before its call returned may pass it.
  virtual void overlapCopy(trace::EventId entry, trace::EventId returned) = 0;
  // Raises the fault as soon as its dispatch, if it has one, is running.
  virtual void raise(const RecordedGpuFault& recorded) = 0;

  // Returns when nothing else can run, when activity leads nowhere, when there is a violation, or when
  // interrupt() is called. Among a job's processes, one that `hasNoRemedy` returns only when no other has
  // one.
  virtual void awaitStall(bool hasNoRemedy = false) = 0;
  virtual void interrupt() = 0;

  virtual HangSnapshot snapshot() = 0;
  // Nothing else happens in the runtime meanwhile.
  virtual void whileStill(const std::function<void()>& function) = 0;

  // The first violation of the run.
  virtual std::optional<Violation> violation() = 0;

  // A hash of the order and results of all that the runtime has done, without addresses or real time.
  virtual Word digest() = 0;
  virtual Word dispatches() = 0;

 protected:
  ~Control() = default;
};

// The mock exports a function of this name and type.
inline constexpr const char* kControlSymbol = "hsareplay_mock_control";
using ControlFunction = Control*();

}  // namespace hsareplay::protocol
