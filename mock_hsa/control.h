// The little that the mock offers beyond the HSA API.
#pragma once

#include <optional>

#include "trace/aql.h"
#include "trace/machine.h"

namespace hsareplay::mock {

using trace::Word;

// A packet or a copy that has not completed.
struct PendingWork {
  enum class State : std::uint8_t {
    Running,
    Held,         // By holdPacket or holdCopy.
    Blocked,      // By the signals in `blockers`.
    Behind,       // Earlier work of its queue or engine.
    Unpublished,  // The doorbell was rung for it, but its header is invalid.
    NotRung,
  };

  State state = State::Running;
  Word queue = 0;  // 0 for a copy.
  Word index = 0;  // In its queue; copies are numbered in the order of submission.
  trace::AqlPacket packet{};
  Word completion = 0;
  std::vector<Word> blockers{};
};

class Control {
 public:
  // The machine to be, from the next hsa_init on.
  virtual void setMachine(const trace::Machine& machine) = 0;

  // That packet will never complete; unless it `launches`, the device will not even take it.
  virtual void holdPacket(Word queue, Word index, bool launches) = 0;
  // Nor will the next copy with this completion signal.
  virtual void holdCopy(Word signal) = 0;

  // Returns when nothing else can run, when there is a violation, or when interrupt() is called.
  virtual void awaitStall() = 0;
  virtual void interrupt() = 0;

  virtual std::vector<PendingWork> pendingWork() = 0;
  // Nothing if there is no such signal.
  virtual std::optional<std::int64_t> signalValue(Word signal) = 0;

  // The first misuse that no status code could report.
  virtual std::optional<std::string> violation() = 0;

  // A hash of the order and results of all that the runtime has done, without addresses or real time.
  virtual Word digest() = 0;
  virtual Word dispatches() = 0;

 protected:
  ~Control() = default;
};

// The mock exports a function of this name and type.
inline constexpr const char* kControlSymbol = "hsareplay_mock_control";
using ControlFunction = Control*();

}  // namespace hsareplay::mock
