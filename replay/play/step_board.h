// Where planned steps wait for their turn, and where the engine's threads wait for steps.
//
// It uses the standard mutex and condition variable, which the controlled scheduler interposes like any
// program's. Only a window of the trace is planned at a time, by whichever thread finds it running low.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "replay/plan/planner.h"
#include "replay/play/peers.h"

namespace hsareplay::replay {

class StepBoard final : private PlanSink {
 public:
  struct Lane {
    ThreadId thread{};
    std::deque<Step*> steps;
    std::vector<Step*> playing;  // Outermost first.
    bool waiting = false;
    std::condition_variable wake;
  };

  // `startThread` must arrange for a new thread to take the lane's steps.
  StepBoard(const trace::TraceSource& source, const Survey& survey, Peers& peers,
            std::function<void(Lane&)> startThread)
      : peers_(peers), startThread_(std::move(startThread)), planner_(source, survey, pool_, *this) {}

  void start();

  // For a lane's thread. Marks `finished` as done, if any, and waits for the next step's turn. Null when the
  // lane has ended, after which it must not be used.
  Step* next(Lane& lane, Step* finished);
  // Waits for its turn, as next() would.
  bool nextIs(Lane& lane, StepKind kind);
  void finish(Lane& lane, Step& step);
  void awaitFiring(const Step& callback);

  // For the runtime's handler thread.
  void fire(Registration& registration);

  // For the supervisor, while nothing else can run.

  struct Standstill {
    std::uint64_t stepsDone = 0;
    bool finished = false;
    bool orderHoldsSomeone = false;
    std::vector<const Step*> blockedInRuntime{};  // Oldest first.
    const Step* oldestUnstarted = nullptr;
    PlanNotes notes{};
  };
  Standstill standstill();

  // Each of these returns whether it gave some thread a reason to go on.
  bool planFurther();
  bool dropOneInference();
  std::optional<Planner::Release> takeReleaseBefore(EventId event);

  // To see whether a stall is the order's doing. The run means nothing afterwards.
  void liftOrder();
  bool orderIsLifted() const { return lifted_; }

 private:
  // In steps that have ended in the recording and are not yet done. A step that is needed but ended later
  // still, because its thread was descheduled, is reached by widening the window at a stall.
  static constexpr std::size_t kWindow = 2048;
  static constexpr std::size_t kWidestWindow = std::size_t{1} << 17;

  // Twice as many as there are rings, since a lane outlasts its thread by a window.
  static constexpr std::size_t kMostThreads = 4096;

  void enqueue(Step& step) override;
  void rank(Step& step) override;

  void plan(std::size_t window);
  void awaitTurn(Lane& lane, std::unique_lock<std::mutex>& lock);
  void markDone(Lane& lane, Step& step);
  bool isInOrder(const Step& step) const { return doneInOrder_ >= step.after; }
  bool mayGoOn(const Lane& lane) const;
  void wakeLanes();
  void tellPeers();

  std::mutex mutex_;
  std::condition_variable fired_;
  Peers& peers_;
  std::function<void(Lane&)> startThread_;
  StepPool pool_;
  Planner planner_;
  bool planned_ = false;
  std::map<ThreadId, Lane*> currentLanes_;
  std::list<Lane> lanes_;
  std::deque<Step*> ranked_;
  std::size_t weight_ = 0;  // Of the steps in `ranked_`.
  std::uint64_t doneInOrder_ = 0;
  std::uint64_t stepsDone_ = 0;
  std::atomic<bool> lifted_ = false;
};

}  // namespace hsareplay::replay
