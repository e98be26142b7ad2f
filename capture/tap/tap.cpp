#include "capture/tap/tap.h"

#include "capture/tap/contents/code_probe.h"
#include "capture/tap/process_header.h"

namespace hsareplay::capture {

using namespace trace;

Tap::Tap(ThreadLogs& logs, const Origins& origins, const ApiEntries& runtime, LiveSignals& signals,
         FaultWatch& faults, ContentTap& contents, const ApiEntries& wrappers, std::function<void()> unload)
    : logs_(logs),
      origins_(origins),
      runtime_(runtime),
      faults_(faults),
      contents_(contents),
      wrappers_(wrappers),
      unload_(std::move(unload)),
      recorder_(logs, runtime, signals, trace::Tap::Upper),
      queues_(next_, trace::Tap::Upper, requestedPacketMode() == fb::PacketMode::Copy,
              contents.followsWork() ? &contents : nullptr) {}

void Tap::load(const ApiEntries& next, bool overTools) {
  next_ = next;
  overTools_ = overTools;
  isSlow_ = overTools || contents_.followsWork();
  unloadsItself_ = false;
}

Word Tap::invoke(ThreadLog& log, Origin origin, const Function& function, const Args& args) {
  // In the child of a fork, the sampler may have held the queues' lock.
  if (function.destroys(Type::Queue) && !logs_.abandoned()) {
    const Probing probing(log);
    queues_.remove(log, args[0]);
  }
  if (function.id == FunctionId::hsa_shut_down && unloadsItself_ && furtherInitializations_ == 0) unload_();
  QueueTap* queue = queues_.findFor(function, args[0]);
  const Scoped<Forward> forward(log.forward,
                                {&function, args, origin, queue != nullptr ? queue->queue() : 0});
  if (queue != nullptr && function.role != Role::Store)
    return queue->writeIndex(function, args[1], args[function.arity - 1]);
  if (queue != nullptr) return queue->ring(log, function.id, args[1]), 0;
  if (!overTools_ && function.createsGpuQueue()) return faults_.createQueue(log, function, args);
  const Word result = next_.call(function, args);
  if (function.succeeded(result)) countInitializations(log, function.id);
  return result;
}

Word Tap::record(const Function& function, Args args, Word caller) {
  ThreadLog& log = logs_.current();
  const Origin origin = origins_.of(log, caller);
  // The loader extension's functions do not pass the lower tap.
  if (log.probing || (overTools_ && origin == Origin::Tool && function.table != Table::Loader)) {
    const Scoped<Origin> ofPackets(log.origin, origin);
    return invoke(log, origin, function, args);
  }
  const bool hasContents = contents_.followsWork() && origin == Origin::Program && !logs_.abandoned();
  if (hasContents) {
    const Probing probing(log);
    log.guard([&] { contents_.beforeCall(log, function, args); });
  }
  const Word result = recorder_.record(log, origin, function, args,
                                       [&](const Args& live) { return invoke(log, origin, function, live); });
  if (function.succeeded(result) && !logs_.abandoned())
    log.guard([&] { afterSuccess(log, origin, function, args); });
  if (hasContents) {
    const Probing probing(log);
    log.guard([&] { contents_.afterCall(log, function, args, result); });
  }
  return result;
}

// An hsa_init that began while the first was under way has passed the table before it was wrapped. It shows
// only as one hsa_shut_down more than there should be, and is written down inside that.
void Tap::countInitializations(ThreadLog& log, FunctionId function) {
  if (function == FunctionId::hsa_init) ++furtherInitializations_;
  if (function != FunctionId::hsa_shut_down || std::exchange(log.unloadedRuntime, false)) return;
  int count = furtherInitializations_;
  while (count > 0 && !furtherInitializations_.compare_exchange_weak(count, count - 1)) {
  }
  if (count == 0) logUnseenInit(log);
}

void Tap::afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args) {
  const Probing probing(log);
  if (function.createsGpuQueue() && origin == Origin::Program)
    logQueue(log, origin, trace::Tap::Upper, function, args,
             queues_.add(createdBy(function, args)).currentWriteIndex(next_));
  if (function.role == Role::LoadCode) logLoadedCode(runtime_, log, origin, function, args, &contents_);
  if (function.id == FunctionId::hsa_system_get_extension_table && args[0] == kLoaderExtension)
    wrapLoaderTable(toPointer<Entry>(args[3]), loaderSlotsOfMinor(args[2]), next_, wrappers_);
  if (function.id == FunctionId::hsa_system_get_major_extension_table && args[0] == kLoaderExtension)
    wrapLoaderTable(toPointer<Entry>(args[3]), args[2] / sizeof(Entry), next_, wrappers_);
}

}  // namespace hsareplay::capture
