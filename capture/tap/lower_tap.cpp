#include "capture/tap/lower_tap.h"

#include <hsa/hsa.h>

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/contents/code_probe.h"
#include "rocm/api/batches.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

// Of one intercept queue, whose lock ROCr holds around its handlers.
struct RewriteLog {
  ThreadLogs* logs;
  Word queue;
  bool getsBatches;
  Word first = ~Word{0};  // The index that the handler was last called with.
  Word index = 0;         // Of the program's packet that the rewrites belong to.
  Word position = 0;
  bool hasSeenOriginal = false;

  // A newer ROCr hands over every packet that is ready, with the first one's index, and they stay in the
  // program's ring meanwhile. What a tool adds between two of them is counted to the earlier one.
  void advanceTo(const AqlPacket& packet) {
    const hsa_queue_t& ring = *toPointer<const hsa_queue_t>(queue);
    const auto isRewriteOf = [&](Word at) {
      AqlPacket original;
      return at - first < ring.size &&
             original.loadFrom(static_cast<const Word*>(ring.base_address) + at % ring.size * kPacketWords) &&
             packet.isRewriteOf(original);
    };
    if (!hasSeenOriginal && isRewriteOf(index)) {
      hasSeenOriginal = true;
    } else if (isRewriteOf(index + 1) && (hasSeenOriginal || packet.isDispatch())) {
      ++index;
      position = 0;
      hasSeenOriginal = true;
    }
  }
};

void logRewrites(const Word* packets, Word count, Word index, RewriteLog* state,
                 void (*write)(const void*, Word)) {
  if (state->first != index) *state = {state->logs, state->queue, state->getsBatches, index, index};
  ThreadLog& log = state->logs->current();
  for (Word i = 0; i < count; ++i) {
    AqlPacket packet;
    std::copy_n(packets + i * kPacketWords, kPacketWords, packet.words.begin());
    if (state->getsBatches) state->advanceTo(packet);
    std::array<Word, 3 + kPacketWords> words{state->queue, state->index, state->position++};
    std::ranges::copy(packet.words, words.begin() + 3);
    log.write(Kind::Rewrite, Origin::Tool, FunctionId::None, words, {}, trace::Tap::Lower);
  }
  write(packets, count);
}

bool submitsPackets(const Function& function) {
  return writesIndex(function.role) || function.role == Role::Store;
}

bool isPassedOn(const Forward& forward, const Function& function, const Args& args) {
  if (forward.function == nullptr) return false;
  // The upper tap turns a doorbell into other calls on the same queue.
  if (forward.queue != 0 && function.arity > 0 && (args[0] == forward.queue || args[0] == forward.args[0]) &&
      (submitsPackets(function) || isPoll(function.role)))
    return true;
  if (forward.function->id != function.id) return false;
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.keepsValue() && narrowed(param.type, forward.args[i] ^ args[i]) != 0) return false;
  }
  return true;
}

}  // namespace

fb::WrappedT LowerTap::learnOfTools(const std::vector<FunctionId>& wrapped) {
  // A tool that wraps one function that submits packets can change what all of them mean.
  const bool submits =
      std::ranges::any_of(wrapped, [](FunctionId id) { return submitsPackets(describe(id)); });
  fb::WrappedT fact;
  for (const Function& function : kFunctions) {
    const bool seenOnce = isPoll(function.role) || function.id == FunctionId::hsa_init ||
                          function.id == FunctionId::hsa_shut_down;
    const bool isWrapped =
        std::ranges::count(wrapped, function.id) > 0 || (submits && submitsPackets(function));
    wrapped_[indexOf(function.id)] = isWrapped && !seenOnce;
    if (isWrapped && !seenOnce) fact.functions.push_back(static_cast<std::uint16_t>(function.id));
  }
  return fact;
}

Word LowerTap::invoke(ThreadLog& log, const Function& function, const Args& args) {
  if (function.destroys(Type::Queue) && !context_.logs.abandoned()) {
    context_.lowerQueues.remove(log, args[0]);
    const Probing probing(log);
    context_.upperQueues.removeIfAdopted(log, args[0]);
  }
  if (function.createsGpuQueue()) return context_.faults.createQueue(log, function, args);
  QueueTap* queue = context_.lowerQueues.findFor(function, args[0]);
  if (queue == nullptr) return context_.runtime.call(function, args);
  // This is how the upper tap learns of a program that moves the index without a call.
  if (function.role == Role::LoadWriteIndex) queue->noticeOtherProducer();
  if (function.role != Role::Store) return queue->writeIndex(function, args[1], args[function.arity - 1]);
  queue->ring(log, function.id, args[1]);
  return 0;
}

Word LowerTap::record(const Function& function, Args args, Word caller) {
  ThreadLog& log = context_.logs.current();
  if (log.isWriting) [[unlikely]] {
    const ThreadLogs::InSignalHandler inHandler(context_.logs, log);
    return record(function, args, caller);
  }
  if ((log.probing && !submitsPackets(function)) ||
      (queriesSymbol(function.id) && log.foldsQuery(trace::Tap::Lower)))
    return invoke(log, function, args);
  const bool passedOn = isPassedOn(log.forward, function, args);
  const bool byRuntime = log.insideRuntime && context_.origins.isRuntime(caller);
  const Origin origin = passedOn ? log.forward.origin : byRuntime ? Origin::Runtime : Origin::Tool;
  const auto below = [&](const Args& live) {
    const Scoped<bool> inside(log.insideRuntime, true);
    const Scoped<Forward> nothingPending(log.forward, {});
    return invoke(log, function, live);
  };
  const bool isLifetime = function.id == FunctionId::hsa_init || function.id == FunctionId::hsa_shut_down;
  if (passedOn && (isLifetime || (origin != Origin::Tool && !wrapped_[indexOf(function.id)])))
    return below(args);

  const Word result = recordCall(context_, trace::Tap::Lower, log, origin, function, args, below);
  if (function.succeeded(result) && origin != Origin::Runtime && log.isRecording())
    log.guard([&] { afterSuccess(log, origin, function, args); });
  return result;
}

Word LowerTap::recordBatch(const Function& function, const Args& arguments, Word caller) {
  return splitOrPassOn(function, arguments, context_.runtime,
                       [&](const Args& args) { return record(function, args, caller); });
}

void LowerTap::afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args) {
  const Probing probing(log);
  if (function.queueKind == QueueKind::Intercept) {
    const Word queue = createdBy(function, args);
    // No query tells whether ROCr hands over batches. One that lacks this function is known not to.
    const bool getsBatches =
        context_.runtime[FunctionId::hsa_amd_memory_get_preferred_copy_engine] != nullptr;
    // The runtime may call the handler for as long as it likes.
    context_.runtime.call<FunctionId::hsa_amd_queue_intercept_register>(
        queue, logRewrites, new RewriteLog{&context_.logs, queue, getsBatches});
    log.writeDetail(origin, describeQueue(function, args), trace::Tap::Lower);
    context_.lowerQueues.addIntercepted(queue);
  } else if (function.queueKind == QueueKind::Hardware) {
    // A tool that sees a queue's creation can put packets into it.
    if (origin == Origin::Tool || wrapped_[indexOf(function.id)] ||
        wrapped_[indexOf(FunctionId::hsa_signal_store_screlease)])
      context_.lowerQueues.add(log, origin, function, args);
  } else if (function.role == Role::LoadCode && origin == Origin::Tool) {
    logLoadedCode(context_.runtime, log, origin, function, args, nullptr);
  }
}

}  // namespace hsareplay::capture
