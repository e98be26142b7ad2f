// The state of a process that has stopped making progress: its threads, signals, unfinished work and
// handlers. The mock describes a live run in these terms and a reader describes a trace's end, so that one
// diagnosis serves both. All the types are plain aggregates, which are serialised field by field.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "os/process/host_thread.h"
#include "rocm/api/decoding.h"
#include "rocm/stream_values.h"
#include "trace/state/ids.h"

namespace hsareplay::protocol {

// One call of an HSA function: who made it, when, and from where.
struct CallSite {
  static constexpr Word kNoEvent = ~Word{0};

  Word event = kNoEvent;  // The call's event in the trace, or that of the call on whose behalf it was made.
  Word call = 0;          // A live run numbers its calls from 1.
  Word caller = 0;        // The return address, in a live run.
  Word passedOnAt = 0;    // The return address in the tool's wrapper that forwarded the program's call.
  std::uint32_t thread = 0;
  FunctionId function = FunctionId::None;
  trace::Origin origin = trace::Origin::Program;
  Span span{};  // The HIP call that it was made in.

  explicit operator bool() const { return function != FunctionId::None; }
};

struct HangSnapshot {
  using Awaited = AwaitedSignal;

  // A dispatch among the program's others. 0 is unknown.
  struct Launch {
    Word number = 0;    // It counts this kernel's launches from 1.
    Word dispatch = 0;  // It counts those of all kernels, as the agents' Dispatch_Id does.
    std::array<Word, 3> earlierGrid{};
    Word earlierLaunches = 0;  // How many launches in a row had that grid, just before this one.
  };

  // What the user would say of a thread or of its work, beyond its span.
  struct UserTerms {
    std::string range{};  // The innermost roctx range.
    // A thread's number and id in a trace.
    std::optional<std::uint32_t> recordedThread{};
    std::int32_t recordedTid = 0;
    Launch launch{};
  };

  struct Thread {
    HostThread host{};
    trace::Origin origin = trace::Origin::Program;  // Whose code waits.
    bool runsHandlers = false;
    bool idle = false;    // The handler thread, between handlers.
    CallSite handler{};   // The registration of the callback that the thread is running.
    bool inTool = false;  // In a trace: a tool has the thread's call, and has not forwarded it or returned.
    CallSite outer{};     // The program's call that a tool is in the middle of.

    CallSite call{};  // The call that the thread is in, or keeps making if `polls` is set.
    bool polls = false;
    std::string callText{};
    std::vector<Awaited> signals{};  // Any one of these conditions ends the wait.
    Word queue = 0;                  // The queue whose read index the thread waits for.
    bool needsHandlerThread = false;
    std::optional<std::uint32_t> needsQueueLockOf{};  // The thread that holds an intercept queue's lock.
    UserTerms terms{};
  };

  struct Signal {
    Word handle = 0;
    std::string name{};
    std::int64_t value = 0;
    bool alive = true;
    bool exposed = false;  // The program has the value's address, so plain stores can change it.
    CallSite created{};
    CallSite written{};           // The host's last write.
    bool completedSince = false;  // The device has written the signal after that write.
  };

  struct Queue {
    Word handle = 0;
    std::string name{};
    Word size = 0;
    // Only an intercept queue has the following fields.
    Word idleRetries = 0;  // Retry barriers that have completed since a packet last found room.
    bool awaitsRetry = false;
    std::optional<std::uint32_t> lockHolder{};
    // Any queue may have these.
    std::optional<Word> gpu{};  // The GPU's place among the GPUs.
    Word agentsId = 0;          // The Queue_Id in the agents' files, if it is known.
  };

  // A packet or a copy that has not completed. The work of one queue or engine is listed in its order.
  struct Work {
    enum class State : std::uint8_t {
      Running,
      Endless,      // A kernel that does not end; `detail` says why.
      Presumed,     // Nothing blocked the work in the recording, and nothing shows that it completed.
      Stopped,      // The queue is stalled, inactive or in error; `detail` says which.
      Blocked,      // Waits for the signals in `blockers`.
      AwaitsPeer,   // A running kernel that needs the kernel whose name matches `detail`.
      Behind,       // Waits for earlier work of its queue or engine.
      Unpublished,  // The doorbell was rung for the slot, but its header is invalid.
      NotRung,      // The packet is valid, but the doorbell was not rung for it.
      InHandler,    // An intercept queue's handlers have not finished with the packet.
      Parked,       // An intercept queue keeps the packet, for want of room in the hardware's ring.
      // The device is done with the packet, or never got it, and the tool that took its completion signal has
      // yet to pass the completion on. Such a packet holds up no queue.
      Withheld,
    };

    // How the detail of an Endless kernel begins, if it waits for other processes' kernels.
    static constexpr std::string_view kAwaitsMembers = "the scenario makes it a collective";

    State state = State::Running;
    Word queue = 0;              // 0 for a copy.
    Word engine = 0;             // The engine that has the copy.
    trace::PacketLabel label{};  // A copy has an origin, and an index in the order of submission.
    AqlPacket packet{};
    std::string kernel{};
    CallSite submitted{};
    Word completion = 0;
    std::vector<Word> blockers{};
    std::string detail{};
    UserTerms terms{};
    // Of a Presumed kernel: the index, in the same queue, of another kernel that could be the stuck one
    // instead. That one is listed too.
    std::optional<Word> rival{};
    // These two need the kernel's arguments, which a trace has only on request.
    std::optional<ValueWait> awaits{};   // Of HIP's kernel that waits for a value.
    std::optional<ValueWrite> writes{};  // The memory that the work would change.
  };

  // An asynchronous handler or function that is registered and has not run yet.
  struct Handler {
    Awaited awaited{};  // A plain function has no signal.
    CallSite registered{};
  };

  // A signal, or memory, that the process has exported or attached. Other processes can change it unseen.
  struct Shared {
    Word key = 0;     // Equal in all the processes that share the object, and never 0.
    Word signal = 0;  // 0 for memory.
    Word address = 0;
    Word size = 0;
    bool isOwner = false;  // This process made the object.
    Word offset = 0;       // Of `address` in the shared buffer, of which a process may have only a part.
  };

  // The signals that threads, handlers and blocked work wait for.
  std::set<Word> awaitedSignals() const;
  // The awaited signals that no packet or copy would complete.
  std::set<Word> orphanedSignals() const;
  // The kernel that `one.rival` names, or null.
  const Work* rivalOf(const Work& one) const;

  std::vector<Thread> threads;
  std::map<std::uint32_t, std::string> threadNames;  // For threads that are not just called "thread N".
  std::vector<Signal> signals;
  std::vector<Queue> queues;
  std::vector<Work> work;
  std::vector<Handler> handlers;
  std::optional<Handler> runningHandler;
  bool active = false;  // Packets or signal writes go on, though nothing that is waited for changes.
  bool mayEnd = false;  // The threads were only seen to repeat themselves, so even the hang is a guess.
  std::vector<std::pair<Word, Word>> toolCode;  // In a live run: the start and size of each code segment.
  std::vector<std::string> notes;
  Nanoseconds stuckFor = 0;  // 0 if that was not measured in real time.
  std::optional<std::uint32_t> rank;
  std::uint32_t process = 0;  // The process's number in its job. Handles and thread numbers are local to it.
  std::vector<Shared> shared;
  std::string lastKernel;  // The last one that the program launched, apart from HIP's own. It may have ended.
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
