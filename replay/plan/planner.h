// Turns a trace into steps for each thread, a stretch at a time, and gives each its place in the order.
//
// A step starts only after those that had ended before it began. That keeps the program's own locking intact
// without knowing of it, and leaves what overlapped free, except as plan/turn_order.h constrains it.
#pragma once

#include "replay/plan/exposed_signals.h"
#include "replay/plan/object_map.h"
#include "replay/plan/step_stream.h"

namespace hsareplay::replay {

class PlanSink {
 public:
  // The step is the next one of its thread.
  virtual void enqueue(Step& step) = 0;
  // The step has ended in the recording, and the planner is done with it.
  virtual void rank(Step& step) = 0;

 protected:
  ~PlanSink() = default;
};

// What the planner had to leave out or make up.
struct PlanNotes {
  std::uint64_t unrepeatableCalls = 0;
  std::uint64_t unknownInPackets = 0;
  std::uint64_t deviceErrors = 0;
  std::map<std::string_view, std::uint64_t> unsupportedCalls;  // By function.
  std::uint64_t callsOnUnknownObjects = 0;
};

class Planner {
 public:
  Planner(const trace::TraceSource& source, const Survey& survey, StepPool& pool, PlanSink& sink)
      : survey_(survey), pool_(pool), sink_(sink), stream_(source, survey, pool) {}

  // Plans a little more. False once there is nothing left, after which it must not be called again.
  bool advance();

  const PlanNotes& notes() const { return notes_; }

  // A signal that can be written unseen, and a value that would release a packet or a copy waiting for it.
  struct Release {
    EventId packet;
    ObjectPtr signal;
    Value value;
  };
  // The oldest such packet that has not been released this way, if it precedes `event`.
  std::optional<Release> takeReleaseBefore(EventId event);

 private:
  // What a thread has open.
  struct Frame {
    Step* heldBack = nullptr;  // A call that must follow the packets captured inside it.
    std::uint32_t packetsToCome = 0;
    std::shared_ptr<Registration> registration{};
    Word registrationNumber = 0;
    std::vector<Step*> singleWaits{};  // The waits that stand for a wait for all.
  };

  void beginCall(Step& step);
  void endCall(Step& step);
  bool isRepeatable(const Step& step) const;
  std::vector<Step*> planSingleWaits(const Step& waitForAll);
  void enqueue(Step& step);
  void planLingering();
  void planCopy(Step& step);
  void noteRelease(const Step& step, const ObjectPtr& signal, Value value);
  void followQueues(Step& step);
  void followExposedSignals(Step& step);
  void submitWork(Step& step, const ObjectPtr& completion);
  void planRegistration(Step& step);
  void planCallback(Step& step);
  void planCallbackEnd(Step& step);
  void planPacket(Step& step);
  void planBurst(Step& step);
  void coverIndex(Step& step, const ObjectPtr& queue, Word index);
  void planFact(Step& step);
  void planQueue(Step& step, const ObjectPtr& queue, const fb::QueueInfo& info);
  void planCode(Step& step, const fb::CodeObject& code);
  void planContent(Step& step, const fb::Content& content);
  void planStuckPolls();
  void happen(Step& step);
  void rank(Step& step);

  const Survey& survey_;
  StepPool& pool_;
  PlanSink& sink_;
  StepStream stream_;
  ObjectMap objects_;
  ExposedSignals exposed_;
  trace::PerThread<std::vector<Frame>> frames_;
  std::unordered_map<Word, std::shared_ptr<Registration>> registrations_;
  std::deque<Release> releases_;
  std::uint64_t ranked_ = 0;
  int initializations_ = 0;
  ThreadId
      initializer_{};  // The thread that started the runtime. In a checkpoint, it makes all other calls too.
  bool hasLateStarts_ = false;  // Some queue's recorded start is not 0.
  bool isInCheckpoint_ = survey_.summary.header.first_event > 0;
  // The program has objects that replay does not, so an unknown or a stale handle is no mistake of its own.
  bool lacksObjects_ = survey_.summary.gaps.any();
  PlanNotes notes_;
};

}  // namespace hsareplay::replay
