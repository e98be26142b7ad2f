#include "replay/plan/shared_objects.h"

#include "replay/plan/call_plan.h"

namespace hsareplay::replay {
namespace {

bool isCompletion(const Step& step, const Patch& patch) {
  if (step.kind == StepKind::Packet) return patch.param == kPacketAt + AqlPacket::kCompletion;
  return step.kind == StepKind::Call && patch.param == describe(step.function).indexOf(Usage::Completion);
}

}  // namespace

// Replay closes each descriptor at once. Why an export or an import failed lies outside the trace.
bool isSharingLeftOut(const Step& step) {
  using enum FunctionId;
  const Function& function = describe(step.function);
  if (step.function == hsa_amd_portable_close_dmabuf) return true;
  if (function.exports() && !objectAt(step, Usage::Exported)) return true;
  if (isOneOf<hsa_amd_ipc_memory_detach, hsa_amd_interop_unmap_buffer>(step.function))
    return !step.destroys || step.destroys->shareKey == 0;
  return function.shares() && !succeeded(step);
}

void markShared(Step& step, const Survey& survey) {
  const Function& function = describe(step.function);
  const ObjectPtr& object = function.exports()      ? objectAt(step, Usage::Exported)
                            : step.bindings.empty() ? kNoObject
                                                    : step.bindings.back().object;
  if (!object) return;
  step.shareKey = survey.shareKeys.at(step.event);
  if (object->shareKey != 0) return;
  object->shareKey = step.shareKey;
  object->isImported = function.imports();
  if (object->type != Type::Signal) return;
  const Survey::ShareUse& use = survey.shares.at(step.shareKey);
  object->isPaired = use.isPaired;
  object->mayBeWrittenUnseen = use.mayBeWrittenUnseen;
  object->exposed = !use.isPaired;
}

void orderAmongPeers(Step& step, const Survey& survey) {
  if (!survey.hasPeers) return;
  const bool isCall = step.kind == StepKind::Call;
  const bool submits =
      step.kind == StepKind::Packet || (isCall && describe(step.function).role == Role::Copy);
  // A rank may have learnt from a peer that its own work is over, and then frees or reuses what that work
  // used.
  const bool reliesOnEndOfWork =
      step.destroys || !step.endsQueues.empty() || step.function == FunctionId::hsa_shut_down ||
      step.function == FunctionId::hsa_amd_vmem_unmap ||
      (survey.hasPairedSignals && step.access.object && writesSignal(step.access.role));
  // Only recorded kernels act on what shared memory holds.
  step.followsPeers = step.stuck || step.shareKey != 0 || reliesOnEndOfWork ||
                      (submits && survey.options.recordedKernels) ||
                      (step.access.object && step.access.object->isPaired);
  for (const Patch& patch : step.patches) {
    if (!patch.object || patch.object->shareKey == 0) continue;
    step.followsPeers = step.followsPeers || patch.object->type != Type::Address;
    if (!patch.object->isPaired) continue;
    if (isCompletion(step, patch) || (isCall && writesSignal(describe(step.function).role))) {
      step.changesPairedSignal = patch.object;
    } else if (submits || step.registration) {
      step.watchesPairedSignal = true;
    }
  }
  // The wait in which the recording ends is made once the peers have given its signals their last values.
  if (step.stuck && step.kind != StepKind::Callback) step.began = survey.summary.duration;
}

std::vector<ObjectPtr> dependenciesOfCopy(const Step& step) {
  std::vector<ObjectPtr> signals;
  for (const Patch& patch : step.patches) {
    if (patch.object && patch.param == describe(step.function).indexOf(Usage::Dependencies))
      signals.push_back(patch.object);
  }
  return signals;
}

}  // namespace hsareplay::replay
