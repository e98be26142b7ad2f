#include "mock_hsa/checks/hip_observer.h"

#include <pthread.h>

#include "mock_hsa/checks/missing_results.h"

namespace hsareplay::mock {

HipObservations& HipObservations::ofThisProcess() {
  static auto* instance = new HipObservations;
  return *instance;
}

Word HipObservations::thisThread() { return ::pthread_self(); }

void HipObservations::keepCalls(std::function<void()> catchUp) {
  if (keepsCalls_ || hsareplay_spans_observe == nullptr) return;
  catchUp_ = std::move(catchUp);
  keepsCalls_ = true;
  hsareplay_spans_observe(observe);
}

void HipObservations::showCallsTo(MissingResults& missingResults) {
  missingResults_ = &missingResults;
  if (hsareplay_spans_observe != nullptr) hsareplay_spans_observe(observe);
}

std::vector<HipObservations::Observed> HipObservations::take() {
  const std::lock_guard guard(lock_);
  return std::exchange(waiting_, {});
}

void HipObservations::observe(const HipCall& call) {
  // Only a loop that polls an event which has long been recorded makes so many calls with no HSA call among
  // them.
  constexpr std::size_t kMostWaiting = 1 << 16;
  HipObservations& self = ofThisProcess();
  if (MissingResults* missingResults = self.missingResults_) missingResults->follow(call);
  if (!self.keepsCalls_) return;
  std::unique_lock guard(self.lock_);
  self.waiting_.push_back({call, thisThread()});
  if (self.waiting_.size() < kMostWaiting) return;
  guard.unlock();
  self.catchUp_();
}

}  // namespace hsareplay::mock
