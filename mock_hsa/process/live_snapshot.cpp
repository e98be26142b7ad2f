// The mock's state as a snapshot, for a diagnosis.
#include <set>

#include "mock_hsa/process/process.h"
#include "rocm/code/kernel_name.h"
#include "rocm/hip/collectives.h"

namespace hsareplay::mock {
namespace {

using protocol::HangSnapshot;

// A thread that polled once and then went to wait for something else is not polling.
void addPolls(HangSnapshot::Thread& thread, const ThreadRecord& record, Nanoseconds since) {
  const HostWait wait = thread.host.wait;
  if (!thread.host.timed && wait != HostWait::None && wait != HostWait::Kernel) return;
  for (const ThreadRecord::Poll& poll : record.polls) {
    if (poll.time < since) continue;
    thread.polls = true;
    if (!thread.call || poll.site.call > thread.call.call) thread.call = poll.site;
    if (poll.ofQueue) {
      thread.queue = poll.awaited.signal;
    } else if (std::ranges::count(thread.signals, poll.awaited.signal, &HangSnapshot::Awaited::signal) == 0) {
      thread.signals.push_back(poll.awaited);
    }
  }
}

HangSnapshot::Thread describeThread(Context& context, const HostThread& host) {
  const ThreadRecord& record = context.threadNumbered(host.number);
  HangSnapshot::Thread thread{.host = host,
                              .runsHandlers = record.runsHandlers,
                              .idle = record.sleepsBetweenHandlers,
                              .handler = record.handler,
                              .call = record.call,
                              .signals = record.awaited,
                              .queue = record.needsRoomIn,
                              .needsHandlerThread = record.needsHandlerThread,
                              .needsQueueLockOf = record.needsQueueLockOf};
  if (!record.awaited.empty()) thread.terms.range = record.range;
  // A callback may be waiting for something else inside the call.
  if (thread.signals.empty() && thread.queue == 0 && !thread.needsHandlerThread && !thread.needsQueueLockOf)
    thread.outer = std::exchange(thread.call, {});
  const Nanoseconds last = context.scheduler().lastProgress();
  const Nanoseconds stalledSince = context.isLivelocked() ? context.idleSince() : last;
  addPolls(thread, record, stalledSince + (context.scheduler().now() - stalledSince) / 2);
  if (thread.polls) thread.outer = {};
  thread.origin = thread.call ? thread.call.origin : record.origin;
  if (const Span* span =
          hsareplay_spans_rccl_call_of != nullptr ? hsareplay_spans_rccl_call_of(host.tid) : nullptr;
      span != nullptr && !thread.call.span)
    thread.call.span = *span;
  if (record.needsRoomIn != 0) thread.origin = Origin::Runtime;
  return thread;
}

void addQueues(HangSnapshot& snapshot, const Runtime& runtime) {
  std::vector<Word> gpus = runtime.topology.agents();
  std::erase_if(gpus, [&](Word agent) { return !runtime.topology.agent(agent).isGpu(); });
  for (const Word handle : runtime.queues.handles()) {
    const Queue& queue = runtime.queues.get(handle);
    HangSnapshot::Queue& described = snapshot.queues.emplace_back(queue.describe());
    if (queue.agent() != nullptr)
      described.gpu = std::ranges::find(gpus, queue.agent()->handle()) - gpus.begin();
  }
}

// A packet is not over for whoever waits for its signal, while a tool that took the signal has not passed the
// completion on.
void addWithheldCompletions(HangSnapshot& snapshot, const Runtime& runtime) {
  const std::set<Word> orphans = snapshot.orphanedSignals();
  for (const HangSnapshot::Queue& queue : snapshot.queues) {
    PacketProcessor* processor = runtime.queues.get(queue.handle).processor();
    if (processor == nullptr) continue;
    for (const Word signal : orphans) {
      if (std::optional<HangSnapshot::Work> work = processor->submitted().takerOf(signal))
        snapshot.work.push_back(std::move(*work));
    }
  }
}

void addSignals(HangSnapshot& snapshot, const Signals& signals) {
  std::set<Word> named = snapshot.awaitedSignals();
  for (const HangSnapshot::Work& work : snapshot.work) {
    named.insert({work.completion, work.label.originalCompletion});
    for (const Word signal : work.packet.dependencies()) named.insert(signal);
  }
  for (const Word handle : named) {
    if (const Signal* signal = signals.memoryOf(handle)) {
      snapshot.signals.push_back({handle, Signals::nameOf(*signal), signal->value(), signal->alive,
                                  signal->exposed, signal->created, signal->written,
                                  signal->completedSinceWrite});
    }
  }
}

std::string lastKernelOf(const Device& device) {
  for (const Word object : device.launches.latestKernels()) {
    AqlPacket dispatch;
    dispatch.words[0] = static_cast<Word>(PacketType::Dispatch);
    dispatch.words[AqlPacket::kKernelObject] = object;
    const auto* kernel = device.loader.kernelOf(dispatch);
    if (kernel != nullptr && !kernel->code.name.starts_with(kHipKernelPrefix)) return kernel->code.name;
  }
  return {};
}

}  // namespace

HangSnapshot Process::takeSnapshot() {
  HangSnapshot snapshot;
  snapshot.active = context_.isLivelocked();
  for (const HostThread& host : context_.scheduler().threads()) {
    snapshot.threads.push_back(describeThread(context_, host));
    if (snapshot.threads.back().runsHandlers) snapshot.threadNames[host.number] = "the handler thread";
  }
  if (runtime_) {
    snapshot.work = runtime_->unfinishedWork();
    addQueues(snapshot, *runtime_);
    runtime_->handlers.describe(snapshot);
    addWithheldCompletions(snapshot, *runtime_);
    addSignals(snapshot, runtime_->signals);
    runtime_->signals.listShared(snapshot.shared);
    runtime_->memory.listShared(snapshot.shared);
    runtime_->virtualMemory.listShared(snapshot.shared);
    runtime_->device.describeWrites(snapshot);
    snapshot.lastKernel = lastKernelOf(runtime_->device);
  }
  snapshot.mayEnd = !context_.scheduler().doubt().empty();
  if (snapshot.mayEnd) snapshot.notes.push_back(context_.scheduler().doubt());
  if (isInherited_ && (!snapshot.work.empty() || !snapshot.awaitedSignals().empty()))
    snapshot.notes.emplace_back(
        "this process is a fork of one that had started the runtime, and the device works only for that one");
  if (!runtime_ && shutDownBy_)
    snapshot.notes.push_back("thread " + std::to_string(shutDownBy_.thread) +
                             " had ended the runtime with hsa_shut_down");
  context_.test().describe(snapshot);
  if (tools_ != nullptr) snapshot.toolCode = tools_->callers.toolCode();
  return snapshot;
}

}  // namespace hsareplay::mock
