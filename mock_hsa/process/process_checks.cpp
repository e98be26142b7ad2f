// When the checks, and the note on missing results, begin and end.
#include "mock_hsa/checks/checks.h"
#include "mock_hsa/checks/missing_results.h"
#include "mock_hsa/process/process.h"

namespace hsareplay::mock {

void Process::startChecks() {
  const protocol::Script& script = context_.script();
  if (script.checks.any() || context_.test().isWatched())
    runtime_->device.checks = std::make_shared<Checks>(*runtime_, onFindings);
  if (script.checks.any()) {
    HipObservations::ofThisProcess().keepCalls([this] {
      const RuntimeLock lock(context_.scheduler());
      runtime_ ? runtime_->device.checks->catchUp() : void(HipObservations::ofThisProcess().take());
    });
  }
  if (launch_.replay || context_.test().isWatched() || !launch_.playback.empty()) return;
  if (!missingResults_)
    missingResults_ = std::make_shared<MissingResults>(
        script.notesMissingResults ? &context_.jobCounters().hasNotedMissingResults : nullptr);
  missingResults_->begin(*runtime_);
  runtime_->device.effects.missingResults = missingResults_.get();
  HipObservations::ofThisProcess().showCallsTo(*missingResults_);
}

// The child of a fork has its parent's objects, which are not its own to release.
void Process::finishChecks() {
  if (!runtime_ || !runtime_->device.checks || isInherited_) return;
  const bool awaitsUnloading = tools_ != nullptr && tools_->loader.hasUnloaders();
  runtime_->device.checks->finish(awaitsUnloading ? LiveObjects::Tools::AwaitUnloading
                                                  : LiveObjects::Tools::AreDone);
  leftAtShutDown_ = runtime_->device.checks->liveObjects();
}

void Process::finishChecksAtExit() {
  if (isInherited_ || !context_.scheduler().tryEnter(nullptr)) return;
  const RuntimeLock lock(context_.scheduler(), std::adopt_lock);
  finishChecks();
}

std::vector<LiveObject> Process::liveObjects() {
  const RuntimeLock lock(context_.scheduler());
  return runtime_ && runtime_->device.checks ? runtime_->device.checks->liveObjects() : leftAtShutDown_;
}

}  // namespace hsareplay::mock
