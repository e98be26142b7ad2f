// The events of a view as steps, in recorded order, with each call already knowing how it will end.
#pragma once

#include <deque>

#include "replay/plan/step.h"

namespace hsareplay::replay {

// A call has two moments, and any other step has one.
struct Moment {
  Step* step;
  bool endsCall = false;
};

class StepStream {
 public:
  StepStream(const trace::TraceSource& source, const Survey& survey, StepPool& pool)
      : reader_(source),
        events_(reader_),
        view_(survey.view()),
        survey_(survey),
        nextLong_(survey.longCalls.begin()),
        pool_(pool) {
    // Only the order among ranks needs times.
    if (survey.shares.empty()) reader_.skipTimes();
  }

  // Nothing at the end. Whatever was still open by then has been ended, innermost first.
  std::optional<Moment> next();

 private:
  void readEvent();
  bool startsBurst(const trace::NestedEvent& nested);
  void readBurst();
  void take(const trace::NestedEvent& recorded);
  void takeSingly(const trace::NestedEvent& nested);
  Step& add(StepKind kind, const trace::NestedEvent& nested);
  void begin(const trace::NestedEvent& nested);
  void end(const trace::NestedEvent& nested);
  void addDetail(const trace::NestedEvent& nested);
  void finish();

  trace::TraceReader reader_;
  trace::NestedEventReader events_;
  trace::TraceView view_;
  trace::TraceState state_{view_.tracking()};
  BurstFolder folder_;
  const Survey& survey_;
  std::map<EventId, Outcome>::const_iterator nextLong_;
  StepPool& pool_;
  std::deque<Moment> moments_;
  // Each thread's open calls, with null for a callback.
  trace::PerThread<std::vector<Step*>> open_;
  bool isFolding_ = false;
  bool exhausted_ = false;
};

}  // namespace hsareplay::replay
