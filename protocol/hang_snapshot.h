// The state of a run that has stopped making progress: its threads, signals, unfinished work and handlers.
// The mock describes a live run in these terms and a reader describes a trace's end, so that one diagnosis
// serves both.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "os/process/host_thread.h"
#include "trace/state/packet_label.h"

namespace hsareplay::protocol {

// A call that somebody made.
struct CallSite {
  static constexpr Word kNoEvent = ~Word{0};

  Word event = kNoEvent;  // In the trace, if it is a recorded call or was made on behalf of one.
  Word call = 0;          // A live run numbers its calls from 1.
  Word caller = 0;        // In a live run, the address that it came from.
  Word passedOnAt = 0;    // Likewise of the tool's code that a call of the program's came through.
  std::uint32_t thread = 0;
  FunctionId function = FunctionId::None;
  trace::Origin origin = trace::Origin::Program;

  explicit operator bool() const { return function != FunctionId::None; }
};

struct HangSnapshot {
  struct Awaited {
    Word signal = 0;
    Condition condition = Condition::Equal;
    std::int64_t operand = 0;
  };

  struct Thread {
    HostThread host{};
    trace::Origin origin = trace::Origin::Program;  // Of the code that waits.
    bool runsHandlers = false;
    bool idle = false;    // The handler thread, between handlers.
    CallSite handler{};   // The registration of the callback that it is in.
    bool inTool = false;  // In a trace: a tool has its call, and has not passed it on or not returned.
    CallSite outer{};     // The call of the program's that a tool is in the middle of.

    // The call that it is in, or that it keeps making.
    CallSite call{};
    bool polls = false;
    std::string callText{};
    std::vector<Awaited> signals{};  // Any of them ends the wait.
    Word queue = 0;                  // Whose read index it waits for.
    bool needsHandlerThread = false;
    std::optional<std::uint32_t> needsQueueLockOf{};
  };

  struct Signal {
    Word handle = 0;
    std::string name{};
    std::int64_t value = 0;
    bool alive = true;
    bool exposed = false;  // Plain stores can change it.
    CallSite created{};
    CallSite written{};  // The last time by the host.
    bool completedSince = false;
  };

  struct Queue {
    Word handle = 0;
    std::string name{};
    Word size = 0;
    // Of an intercept queue.
    Word idleRetries = 0;  // Retry barriers that have completed since a packet last found room.
    bool awaitsRetry = false;
    std::optional<std::uint32_t> lockHolder{};
  };

  // A packet or a copy that has not completed. Those of one queue or engine are in their order.
  struct Work {
    enum class State : std::uint8_t {
      Running,
      Endless,      // A kernel that does not end; `detail` says why.
      Presumed,     // Nothing blocked it in the recording, and nothing shows that it completed.
      Stopped,      // Its queue is stalled, inactive or in error; `detail` says which.
      Blocked,      // By the signals in `blockers`.
      AwaitsPeer,   // A running kernel that needs the kernel whose name matches `detail`.
      Behind,       // Earlier work of its queue or engine.
      Unpublished,  // The doorbell was rung for it, but its header is invalid.
      NotRung,
      InHandler,  // Rung for on an intercept queue, whose handlers have not finished with it.
      Parked,     // By an intercept queue, for want of room in the hardware's ring.
      // The device is done with it, or never got it, and the tool that took its completion signal has yet to
      // pass the completion on. It holds up no queue.
      Withheld,
    };

    State state = State::Running;
    Word queue = 0;   // 0 for a copy.
    Word engine = 0;  // Of a copy.
    // The index that the program knows, which a tool's packets share with the one that they came with.
    // Copies are numbered in the order of submission.
    Word index = 0;
    std::uint32_t part = 0;  // Among the packets that a tool wrote for one of the program's.
    AqlPacket packet{};
    std::string kernel{};
    trace::Origin origin = trace::Origin::Program;
    bool rewritten = false;  // The program's packet, in which a tool has put its own completion signal.
    Word originalCompletion = 0;
    CallSite submitted{};
    Word completion = 0;
    std::vector<Word> blockers{};
    std::string detail{};
  };

  // Registered, and not yet run.
  struct Handler {
    Awaited awaited{};  // No signal for a plain function.
    CallSite registered{};
  };

  // By threads, handlers and blocked work.
  std::set<Word> awaitedSignals() const;
  // Those of them that none of the work would complete.
  std::set<Word> orphanedSignals() const;

  std::vector<Thread> threads;
  std::map<std::uint32_t, std::string> threadNames;  // Of those that are not just "thread" and their number.
  std::vector<Signal> signals;
  std::vector<Queue> queues;
  std::vector<Work> work;
  std::vector<Handler> handlers;
  bool active = false;  // Packets or signal writes go on, though nothing that is waited for changes.
  std::vector<std::pair<Word, Word>> toolCode;  // In a live run: the start and size of each piece.
  std::vector<std::string> notes;
};

// queue#0[3] (kernel "scale(float*)"), queue#0[3.1] (the tool's barrier_and), copy#2
std::string nameOf(const HangSnapshot::Work& work, std::string_view queue);

// A misuse of the runtime that no status code reports.
struct Violation {
  struct Step {
    std::string what;  // "destroyed by"
    CallSite site;
  };

  std::string rule;
  std::string message;
  std::vector<Step> steps;  // Oldest first.
};

}  // namespace hsareplay::protocol
