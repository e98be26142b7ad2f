// Lets one kernel at a time run on each GPU, since its counters count everything.
//
//     [barrier -> arrivals]  [-> bell]  [barrier on a gate]  ...the session...  [-> ends]  [-> bell]
//
// A kernel starts to wait for its turn only when its queue has reached it. Giving turns in the order of
// submission would deadlock: the kernel that has the turn may be behind a barrier which a kernel on another
// queue has to release.
//
// A queue needs four signals, however many sessions it holds. Two count down, and the two gates alternate, so
// that the next one can be shut while this one is open.
#pragma once

#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

// Every method is called with the agent's lock held.
class Serializer {
 public:
  enum class Outcome : std::uint8_t {
    Completed,
    TimedOut,
    Disturbed,  // A session that had timed out ended during this one, and stopped the counters.
    Unfinished,
  };

  struct Session {
    Packet dispatch;
    bool isReported = false;  // Also true for a session that is not to be reported.
  };

  struct Barriers {
    std::array<AqlPacket, 3> before;
    Word ends;  // For the session's last packet to complete.
    AqlPacket after;
  };

  // Called once for each session, before the next one on its queue can start.
  using Listener = std::function<void(const Packet& dispatch, Outcome outcome)>;

  Serializer(const ApiEntries& api, DispatchTimer& timer, Nanoseconds timeout, Listener listener)
      : api_(api),
        timer_(timer),
        pool_(api, SignalPool::Use::Awaited),
        timeout_(timeout),
        listener_(std::move(listener)) {}

  // Nothing if the runtime has no signals left. Otherwise add() must follow. The barriers ring `bell`
  // whenever there is something for advance() to do.
  std::optional<Barriers> prepare(const Queue& queue, Word bell);
  // Returns whether the queue had no session before.
  bool add(Session session);

  // Moves sessions on as far as they have got. Returns whether any did.
  bool advance(Nanoseconds now);
  bool hasSessions() const;
  // Nothing unless a session is running.
  std::optional<Nanoseconds> nextDeadline() const;

  // Sessions that the listener is still to be told of, on all queues or on one.
  std::size_t unreported(const Queue* only = nullptr) const;
  // Reports the pending sessions as unfinished. They still run one at a time.
  void reportUnfinished();

  void forget(const Queue& destroyed);
  // Lets all kernels run. It does not throw.
  void clear();

 private:
  enum class Phase : std::uint8_t { NotReached, Waiting, Running, TimedOut };

  // One queue's sessions. The phase is that of the first.
  struct QueueState {
    Word gpu = 0;
    Word arrivals = 0;
    Word ends = 0;
    std::array<Word, 2> gates{};
    Word added = 0;
    std::deque<Session> sessions{};
    Phase phase = Phase::NotReached;
    Nanoseconds deadline = 0;
    bool isDisturbed = false;

    Word first() const { return added - sessions.size(); }
    // `arrivals` and `ends` fall below this when the first session has arrived and ended.
    std::int64_t bound() const { return kFirstCount - static_cast<std::int64_t>(first()); }
  };

  static constexpr std::int64_t kFirstCount = std::int64_t{1} << 40;

  bool advance(QueueState& state, Nanoseconds now);
  bool hasEnded(const QueueState& state) const { return pool_.valueOf(state.ends) < state.bound(); }
  void report(Session& session, Outcome outcome);
  void release(const QueueState& state);

  const ApiEntries& api_;
  DispatchTimer& timer_;
  SignalPool pool_;
  const Nanoseconds timeout_;
  Listener listener_;
  std::map<Word, QueueState> queues_;                // By the queue's number.
  std::map<Word, std::deque<QueueState*>> waiting_;  // By GPU. The first has the turn.
};

}  // namespace hsareplay::agents
