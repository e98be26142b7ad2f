// What a process on the mock tells its supervisor. A new field needs no other code to get there.
#pragma once

#include "protocol/hang_snapshot.h"
#include "rocm/hip/collectives.h"

namespace hsareplay::protocol {

// Where replay's results differ from the recorded ones, or where a live program departs from its recording.
struct Divergence {
  trace::EventId event{};
  trace::ThreadId thread{};
  std::string function;
  std::string call;  // With its arguments.
  std::string field;
  std::string recorded;
  std::string replayed;
  // In playback, `function` is the kernel or the kind of copy, `call` the live work and `recordedCall` the
  // recorded work. Either is empty if there is none. `field` says what differs, with its values in `recorded`
  // and `replayed`.
  bool isPlayback = false;
  std::string recordedCall{};
  CallSite site{};        // Of the live work.
  Word recordedSite = 0;  // An address in the trace's Places.
  std::string trace{};
};

enum class Verdict : std::uint8_t { Ok, Diverged, Hang, Violation, Crash, Failed };

// Where a process was when a signal ended it. It is sent as it lies in memory.
struct Crash {
  int signal = 0;
  std::int32_t tid = 0;
  std::uint32_t thread = 0;
  std::optional<std::uint32_t> handlerThread{};
  CallSite callback{};                   // The registration of the callback that the thread was in.
  std::array<CallSite, 4> otherCalls{};  // The calls that other threads were in.
  CallSite call{};  // The thread's latest call, which it is still in if `caller` is on its stack.
  std::array<std::array<Word, 2>, 16> toolCode{};  // The start and size of each code segment.
  bool inheritedRuntime = false;  // The process is a fork of one that had started the runtime.
};

struct ProcessResult {
  Verdict verdict = Verdict::Ok;
  std::optional<HangSnapshot> snapshot{};
  std::optional<Violation> violation{};
  std::optional<Divergence> divergence{};
  std::optional<Crash> crash{};
  std::string message{};
  std::vector<std::string> notes{};
  // In a hang of several processes: how many of them report it. None of them ends before all have been heard.
  Word hungProcesses = 1;
  bool lostControl = false;
  bool badInput = false;  // It has printed what is wrong with a tool or a setting, and exits.
  // From a replay.
  bool endsReplay = false;
  bool complete = true;
  Word digest = 0;
  Word dispatches = 0;
  std::vector<std::string> gaps{};  // What the trace does not show.
  // The latest calls of RCCL. A process that has made any also sends an Ok result with them when it exits.
  std::vector<CollectiveCall> collectives{};
  std::vector<Violation> findings{};  // Of --check. The process runs on after it has told of them.
};

}  // namespace hsareplay::protocol
