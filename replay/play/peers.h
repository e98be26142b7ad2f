// The other ranks with which a replayed trace shares objects, and the order between their steps and its own.
//
// Ranks synchronise through MPI, pipes and sockets, which no trace shows. So the rule for threads holds
// between ranks too: a step on a shared object starts only after all the peers' steps that had ended before
// it began, by the clock that their host shares. An import therefore finds its object exported and not yet
// freed, and no rank resets a signal before the others have seen it.
//
// Every wait here is a loop of sleeps, which cost no real time.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "replay/plan/step.h"
#include "replay/play/job_board.h"

namespace hsareplay::replay {

class Peers {
 public:
  // Waits for the other engines of the job, and tells the survey which of its signals they write. Without
  // this call there are no peers.
  void join(Survey& survey);
  // Lets the peers go on without this rank.
  void leave();
  bool exist() const { return !peers_.empty(); }

  // ---- For the step board, under its lock.

  // `oldest` is the step that ended first among those that are not done, if any is left.
  void noteProgress(const Step* oldest, std::span<const Step* const> current);

  // ---- For the players.

  // Before a step that has to keep its place among the peers' steps.
  void awaitTurn(const Step& step);
  // Waits until the peers have done the steps that ended before that time of this rank's trace. False if
  // they never will.
  bool awaitTime(Nanoseconds time, const Step* writer = nullptr);
  bool haveReached(Nanoseconds time) const;

  void publish(Word key, const trace::ShareName& liveName);
  // The latest export under that key by any rank, this one included.
  std::optional<trace::ShareName> liveNameOf(Word key);

  // ---- For the engine, at a stall. Returns whether that may have given some thread a reason to go on.
  bool stopWaiting();

 private:
  struct Peer {
    const JobBoard::Place* place = nullptr;
    // It is not waited for while it stays at this time.
    std::atomic<JobBoard::Time> givenUpAt = JobBoard::kEndOfTime;
  };

  std::vector<std::uint32_t> awaitOthers(const ReplayOptions& options);
  void findPeers(Survey& survey, const std::vector<std::uint32_t>& present);
  void holdUnseenWork(Survey& survey, const JobBoard::Entry& stuckPeers) const;
  void letPeersRead(const Step& step, const Object& signal);
  JobBoard::Time sharedTime(Nanoseconds time) const {
    return time > JobBoard::kEndOfTime - start_ ? JobBoard::kEndOfTime : start_ + time;
  }

  std::unique_ptr<JobBoard> board_;
  std::list<Peer> peers_;
  JobBoard::Time start_ = 0;
  std::atomic<int> waiting_ = 0;
  JobBoard::Time reachedAtStall_ = 0;
  int stalls_ = 0;

  std::mutex mutex_;
  std::map<Word, trace::ShareName> liveNames_;
};

// Sleeps between looks until `isOver()`, or until the patience is used up. Returns which.
bool pollUntil(const std::function<bool()>& isOver,
               std::chrono::nanoseconds patience = std::chrono::nanoseconds::max());

// Without a call, which a tool would see.
Value peekAtSignal(const Object& signal);

}  // namespace hsareplay::replay
