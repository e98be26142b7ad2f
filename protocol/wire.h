// The form in which a script reaches a process on the mock, and its findings come back. Both sides are of
// one installation, so nothing here is stored or versioned. CBOR carries names that are not UTF-8.
#pragma once

#include "protocol/hang_snapshot.h"
#include "protocol/script.h"

namespace hsareplay::protocol {

// Where replay's results differ from the recorded ones.
struct Divergence {
  trace::EventId event{};
  trace::ThreadId thread{};
  std::string function;
  std::string call;  // With its arguments.
  std::string field;
  std::string recorded;
  std::string replayed;
};

enum class Verdict : std::uint8_t { Ok, Diverged, Hang, Violation, Crash, Failed };

// Where a seeded process was when a signal ended it. It is sent as it lies in memory.
struct Crash {
  static constexpr std::uint8_t kMark = 0xff;  // No CBOR begins so.

  std::uint8_t mark = kMark;
  int signal = 0;
  std::int32_t tid = 0;
  std::uint32_t thread = 0;
  std::optional<std::uint32_t> handlerThread{};
  CallSite callback{};                   // The registration of the one that it was in.
  std::array<CallSite, 4> otherCalls{};  // That other threads were in.
};

// What a process tells its supervisor. It then waits until the supervisor has had a look at it.
struct ProcessResult {
  Verdict verdict = Verdict::Ok;
  std::optional<HangSnapshot> snapshot{};
  std::optional<Violation> violation{};
  std::optional<Divergence> divergence{};
  std::optional<Crash> crash{};
  std::string message{};
  std::vector<std::string> notes{};
  bool lostControl = false;
  // From a replay.
  bool endsReplay = false;
  bool complete = true;
  Word digest = 0;
  Word dispatches = 0;
};

Buffer toWire(const Script& script);
Buffer toWire(const ProcessResult& notice);

// Both throw std::exception.
Script scriptFromWire(Bytes bytes);
ProcessResult resultFromWire(Bytes bytes);

}  // namespace hsareplay::protocol
