// Exports, imports and the signals that ranks share. An import gets the exporter's live object if that rank
// is replayed too, and otherwise a stand-in.
#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include "replay/plan/call_plan.h"
#include "replay/play/live_call.h"
#include "replay/play/player.h"
#include "rocm/stream_values.h"

namespace hsareplay::replay {
namespace {

using trace::ShareName;

std::vector<Word> agentsOfType(const ApiEntries& api, hsa_device_type_t type) {
  std::vector<Word> agents = collect(api, FunctionId::hsa_iterate_agents);
  std::erase_if(agents, [&](Word agent) {
    return api.attribute<FunctionId::hsa_agent_get_info>(agent, HSA_AGENT_INFO_DEVICE) != type;
  });
  return agents;
}

// 0 if there is none.
Word firstPoolOf(const ApiEntries& api, hsa_device_type_t type) {
  for (const Word agent : agentsOfType(api, type)) {
    for (const Word pool : collect(api, FunctionId::hsa_amd_agent_iterate_memory_pools, agent)) {
      if (api.attribute<FunctionId::hsa_amd_memory_pool_get_info>(
              pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) != 0)
        return pool;
    }
  }
  return 0;
}

// The host's memory serves, because all the peers' buffers together may not fit into a GPU.
Word makeStandInMemory(const ApiEntries& api, Word bytes, Word& address) {
  const std::vector<Word> gpus = agentsOfType(api, HSA_DEVICE_TYPE_GPU);
  const Word status = api.call<FunctionId::hsa_amd_memory_pool_allocate>(
      firstPoolOf(api, HSA_DEVICE_TYPE_CPU), std::max<Word>(bytes, 1), 0, &address);
  if (status == HSA_STATUS_SUCCESS && !gpus.empty())
    api.call<FunctionId::hsa_amd_agents_allow_access>(gpus.size(), gpus.data(), nullptr, address);
  return status;
}

// Where the runtime allows it, this is a signal that was really attached, as those have rules of their own.
Word makeStandInSignal(const ApiEntries& api, Word& signal) {
  const Word status = api.call<FunctionId::hsa_amd_signal_create>(0, 0, nullptr, HSA_AMD_SIGNAL_IPC, &signal);
  ShareName handle{};
  Word attached = 0;
  if (status == HSA_STATUS_SUCCESS &&
      api.call<FunctionId::hsa_amd_ipc_signal_create>(signal, &handle) == HSA_STATUS_SUCCESS &&
      api.call<FunctionId::hsa_amd_ipc_signal_attach>(&handle, &attached) == HSA_STATUS_SUCCESS)
    api.call<FunctionId::hsa_signal_destroy>(std::exchange(signal, attached));
  return status;
}

Word makeStandIn(ReplaySession& session, const Step& step, Object& object, Word& created) {
  const ApiEntries& api = session.backend.api;
  object.isStandIn = true;
  ++session.standIns;
  if (object.type == Type::Signal) return makeStandInSignal(api, created);
  if (object.type == Type::Address) return makeStandInMemory(api, object.size, created);
  // For a handle that is never mapped. No GPU allocates in larger granules.
  constexpr Word kGranule = Word{2} << 20;
  const auto used = session.survey.importedBytes.find(step.event);
  const Word bytes = used != session.survey.importedBytes.end() ? used->second : kGranule;
  return api.call<FunctionId::hsa_amd_vmem_handle_create>(firstPoolOf(api, HSA_DEVICE_TYPE_GPU), bytes, 0, 0,
                                                          &created);
}

// The live name of one of the mock's descriptors is its position in the file of shared buffers.
Word importByName(const ReplaySession& session, const Function& function, LiveCall& call,
                  const ShareName& name) {
  Word& argument = call.args()[function.indexOf(Usage::ShareName)];
  if (!function.sharesByDescriptor()) {
    argument = toWord(name.data());
    return call.invoke();
  }
  const File file(::open(session.survey.options.sharedBuffers.c_str(), O_RDONLY | O_CLOEXEC),
                  "shared buffers");
  ::lseek(file.descriptor(), static_cast<off_t>(name[0]), SEEK_SET);
  argument = static_cast<Word>(file.descriptor());
  return call.invoke();
}

Word playImport(ReplaySession& session, const Step& step, LiveCall& call) {
  const Function& function = describe(step.function);
  const auto binding = std::ranges::find(step.bindings, function.indexOf(Usage::Created), &Binding::param);
  if (binding == step.bindings.end()) return step.outcome.result;
  Object& object = *binding->object;
  // Replay writes what it saw into a signal without a peer, which must then have no second handle.
  const bool takesExport = !session.real && (object.type != Type::Signal || object.isPaired);
  if (const std::optional<ShareName> name =
          takesExport ? session.peers.liveNameOf(object.shareKey) : std::nullopt) {
    const Word status = importByName(session, function, call, *name);
    // In the recording, a descriptor or a rank that is not replayed may have kept the object alive.
    if (status == HSA_STATUS_SUCCESS || status == kOutOfResources) return status;
  }
  return makeStandIn(session, step, object, *toPointer<Word>(call.args()[binding->param]));
}

Word playExport(ReplaySession& session, const Step& step, LiveCall& call) {
  const Function& function = describe(step.function);
  const Word status = session.backend.api[function.id] != nullptr ? call.invoke() : Word{HSA_STATUS_ERROR};
  // On a real runtime nobody imports the object, and the driver may not offer that way of sharing.
  if (status != HSA_STATUS_SUCCESS) return session.real ? step.outcome.result : status;
  const Word output = call.args()[function.indexOf(Usage::ShareName)];
  ShareName name{};
  if (function.sharesByDescriptor()) {
    // A trace does not show when the program closed the descriptor.
    const File descriptor(*toPointer<const int>(output), "a dmabuf");
    name[0] = static_cast<Word>(::lseek(descriptor.descriptor(), 0, SEEK_CUR));
  } else {
    name = *toPointer<const ShareName>(output);
  }
  session.peers.publish(step.shareKey, name);
  return status;
}

}  // namespace

std::optional<Word> playSharing(ReplaySession& session, const Step& step, LiveCall& call) {
  const Function& function = describe(step.function);
  if (function.shares())
    return function.exports() ? playExport(session, step, call) : playImport(session, step, call);
  if (step.destroys && step.destroys->isStandIn && step.destroys->type == Type::Address)
    return session.backend.api.call<FunctionId::hsa_amd_memory_pool_free>(call.args()[0]);
  return std::nullopt;
}

void noteShares(ReplaySession& session, const Step& step) {
  const Function& function = describe(step.function);
  if (session.survey.shares.empty() || accessesSignalOrIndex(function.role) || !succeeded(step)) return;
  const ObjectPtr& subject = function.exports()                             ? objectAt(step, Usage::Exported)
                             : function.imports() && !step.bindings.empty() ? step.bindings.back().object
                             : step.function == FunctionId::hsa_amd_vmem_map
                                 ? objectAt(step, function.indexOf("memory_handle"))
                                 : step.destroys;
  const bool unmaps = step.function == FunctionId::hsa_amd_vmem_unmap;
  if (!unmaps && (!subject || subject->shareKey == 0)) return;
  const std::lock_guard lock(session.mutex);
  auto& shares = session.shares;
  if (unmaps || step.function == FunctionId::hsa_amd_vmem_map) {
    const Word address = step.patches.empty() ? 0 : session.liveValueOf(step.patches.front());
    shares.erase(shares.lower_bound({address, 0}), shares.lower_bound({address + step.args[1], 0}));
    if (!unmaps) shares[{address, 0}] = {subject, address, step.args[1], step.args[2]};
  } else if (step.destroys) {
    shares.erase(shares.lower_bound({subject->live, 0}), shares.lower_bound({subject->live + 1, 0}));
  } else if (subject->type != Type::VmemHandle) {
    shares[{subject->live, step.shareKey}] = {subject, subject->live, subject->size};
  }
}

void awaitPeersValue(ReplaySession& session, const Step& step) {
  const Access& access = step.access;
  if (!access.object || !access.object->isPaired || !access.seen) return;
  const Object& signal = *access.object;
  // A wait or a handler needs no help, unless replay may have to write the value itself.
  if (access.awaited && !signal.mayBeWrittenUnseen) return;
  const auto awaited = access.awaited.value_or(std::pair{Condition::Equal, *access.seen});
  const auto isThere = [&] { return holds(awaited.first, peekAtSignal(signal), awaited.second); };
  if (pollUntil(isThere, timeToCatchUp(session))) return;
  if (!session.peers.haveReached(step.ended) &&
      (!session.peers.awaitTime(step.ended) || pollUntil(isThere, timeToCatchUp(session))))
    return;
  if (signal.mayBeWrittenUnseen) storeUnseen(session, signal, *access.seen);
}

void storeUnseen(ReplaySession& session, const Object& signal, Value value) {
  if (__atomic_exchange_n(toPointer<Value>(valueAddressOf(signal.live)), value, __ATOMIC_ACQ_REL) != value)
    ++session.suppliedValues;
}

}  // namespace hsareplay::replay
