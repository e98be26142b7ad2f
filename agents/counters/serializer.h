// Lets one kernel at a time run on each GPU, since its counters count everything.
//
//     [barrier -> arrivals]  [barrier on a gate]  ...the session...  [-> ends]
//
// A kernel joins the line only when its queue has arrived at it. Giving the turn in the order of submission
// would deadlock: the kernel that has it may be behind a barrier which a kernel on another queue has to open.
//
// A queue needs four signals, however many sessions it holds. Two count down, and the two gates alternate, so
// that the next one can be shut while this one is open.
#pragma once

#include "agents/hsa/hsa_agent.h"
#include "agents/hsa/watcher.h"

namespace hsareplay::agents {

// Every method is called with the agent's lock held.
class Serializer {
 public:
  enum class Outcome : std::uint8_t {
    Completed,
    TimedOut,
    Disturbed,  // One that had timed out ended meanwhile, and stopped the counters.
    Unfinished,
  };

  struct Session {
    Packet dispatch;
    bool isReported = false;  // Or is not to be.
  };

  struct Brackets {
    std::array<AqlPacket, 2> before;
    Word ends;  // For the session's last packet to complete.
  };

  // Told once of each session, before the next one on its queue can start.
  using Listener = std::function<void(const Packet& dispatch, Outcome outcome)>;

  Serializer(const ApiEntries& api, DispatchTimer& timer, Nanoseconds timeout, Listener listener)
      : api_(api),
        timer_(timer),
        pool_(api, SignalPool::Use::Awaited),
        timeout_(timeout),
        listener_(std::move(listener)) {}

  // Nothing if there are no signals to be had. Otherwise add() must follow.
  std::optional<Brackets> prepare(const Queue& queue);
  // Returns whether there is a new signal to watch.
  bool add(Session session);

  // Moves sessions on as far as they have got. Returns whether any did.
  bool advance(Nanoseconds now);
  Watcher::Interest interest() const;
  // Nothing unless a session is running.
  std::optional<Nanoseconds> nextDeadline() const;

  // Sessions that the listener is still to be told of.
  std::size_t unreported() const;
  std::size_t unreported(const Queue& queue) const;
  // They go on being serialised.
  void reportUnfinished();

  void forget(const Queue& destroyed);
  // Lets all kernels run.
  void clear();

 private:
  enum class State : std::uint8_t { OnItsWay, InLine, Running, TimedOut };

  // One queue's sessions. The state is the first one's.
  struct Lane {
    Word gpu = 0;
    Word arrivals = 0;
    Word ends = 0;
    std::array<Word, 2> gates{};
    Word added = 0;
    std::deque<Session> sessions{};
    State state = State::OnItsWay;
    Nanoseconds deadline = 0;
    bool isDisturbed = false;

    Word first() const { return added - sessions.size(); }
    // What a signal that counts sessions is below, once the first has been counted.
    std::int64_t bound() const { return kFirstCount - static_cast<std::int64_t>(first()); }
  };

  static constexpr std::int64_t kFirstCount = std::int64_t{1} << 40;

  bool advance(Lane& lane, Nanoseconds now);
  bool hasEnded(const Lane& lane) const { return pool_.valueOf(lane.ends) < lane.bound(); }
  void report(Session& session, Outcome outcome);
  void release(const Lane& lane);

  const ApiEntries& api_;
  DispatchTimer& timer_;
  SignalPool pool_;
  const Nanoseconds timeout_;
  Listener listener_;
  std::map<Word, Lane> lanes_;               // By the queue's number.
  std::map<Word, std::deque<Lane*>> lines_;  // By GPU. The first has the turn.
};

}  // namespace hsareplay::agents
