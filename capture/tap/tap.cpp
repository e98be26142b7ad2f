#include "capture/tap/tap.h"

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/calls/unknown_calls.h"
#include "capture/tap/contents/code_probe.h"
#include "rocm/api/batches.h"

namespace hsareplay::capture {

using namespace trace;

void Tap::load(const ApiEntries& next, bool overTools) {
  context_.next = next;
  overTools_ = overTools;
  isSlow_ = overTools || context_.contents.followsWork();
  unloadsItself_ = false;
}

Word Tap::invoke(ThreadLog& log, Origin origin, const Function& function, const Args& args) {
  // In the child of a fork, the sampler may have held the queues' lock.
  if (function.destroys(Type::Queue) && !context_.logs.abandoned()) {
    const Probing probing(log);
    context_.upperQueues.remove(log, args[0]);
    context_.adoption.forget(args[0]);
  }
  if (function.id == FunctionId::hsa_amd_counted_queue_release && !context_.logs.abandoned())
    context_.upperQueues.suspendAdopted();
  if (function.id == FunctionId::hsa_shut_down && unloadsItself_ && furtherInitializations_ == 0) unload_();
  QueueTap* queue = context_.upperQueues.findFor(function, args[0]);
  const Scoped<Forward> forward(log.forward,
                                {&function, args, origin, queue != nullptr ? queue->queue() : 0});
  if (queue != nullptr && function.role != Role::Store)
    return queue->writeIndex(function, args[1], args[function.arity - 1]);
  if (queue != nullptr) return queue->ring(log, function.id, args[1]), 0;
  if (!overTools_ && function.createsGpuQueue()) return context_.faults.createQueue(log, function, args);
  const Word result = context_.next.call(function, args);
  if (function.succeeded(result)) countInitializations(log, function.id);
  return result;
}

Word Tap::record(const Function& function, Args args, Word caller) {
  ThreadLog& log = context_.logs.current();
  if (context_.origins.interrupts(log, caller)) [[unlikely]] {
    const ThreadLogs::InSignalHandler inHandler(context_.logs, log);
    return record(function, args, caller);
  }
  // Tools call ROCr's exports too, as rocprofiler-sdk does through aqlprofile.
  const Origin origin = context_.origins.of(log, overTools_ ? context_.origins.behindExport(caller) : caller);
  // Adopting a queue and following contents take locks, which an interrupted call may hold.
  const bool mayLock = origin == Origin::Program && log.interrupted == nullptr;
  // The loader extension's functions do not pass the lower tap.
  if (log.probing || (overTools_ && origin == Origin::Tool && function.table != Table::Loader)) {
    const Scoped<Origin> ofPackets(log.origin, origin);
    return invoke(log, origin, function, args);
  }
  if (LiveQueues::usesWriteIndex(function.role) && mayLock && log.isRecording() &&
      context_.upperQueues.findFor(function, args[0]) == nullptr)
    log.guard([&] { context_.adoption.consider(log, args[0]); });
  const bool hasContents = context_.contents.followsWork() && mayLock && !context_.logs.abandoned();
  if (hasContents) {
    const Probing probing(log);
    log.guard([&] { context_.contents.beforeCall(log, function, args); });
  }
  const auto below = [&](const Args& live) { return invoke(log, origin, function, live); };
  const Word result = recordCall(context_, trace::Tap::Upper, log, origin, function, args, below);
  if (function.succeeded(result) && !context_.logs.abandoned())
    log.guard([&] { afterSuccess(log, origin, function, args); });
  if (hasContents) {
    const Probing probing(log);
    log.guard([&] { context_.contents.afterCall(log, function, args, result); });
  }
  return result;
}

Word Tap::recordBatch(const Function& function, const Args& arguments, Word caller) {
  return splitBatch(
      function, arguments, [&](const Args& args) { return record(function, args, caller); },
      [&](const Args& rest, Unsplit /*why*/) {
        return recordUnknownCall(context_, function.table, function.slot, caller,
                                 [&] { return callUnsplit(context_.next[function.id], rest); });
      });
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
  if (function.createsGpuQueue() && origin == Origin::Program) {
    context_.adoption.forget(createdBy(function, args));
    context_.upperQueues.add(log, origin, function, args);
  } else if (function.creates(Type::Queue)) {
    context_.adoption.ignore(createdBy(function, args));
  }
  if (function.role == Role::LoadCode)
    logLoadedCode(context_.runtime, log, origin, function, args, &context_.contents);
  if (function.id == FunctionId::hsa_system_get_extension_table && args[0] == kLoaderExtension)
    wrapLoaderTable(toPointer<Entry>(args[3]), loaderSlotsOfMinor(args[2]), context_.next, wrappers_);
  if (function.id == FunctionId::hsa_system_get_major_extension_table && args[0] == kLoaderExtension)
    wrapLoaderTable(toPointer<Entry>(args[3]), args[2] / sizeof(Entry), context_.next, wrappers_);
}

}  // namespace hsareplay::capture
