// The part of ResultTap that holds a thread while its kernel can write host memory.
#include <hsa/hsa.h>

#include "capture/tap/results/result_tap.h"
#include "trace/results/changes.h"

namespace hsareplay::capture {

struct ResultTap::Launch {
  trace::SubmittedWork work;
  WatchedMemory::Buffers reached{};
  WatchedMemory::Buffers changed{};                         // While its thread was held.
  bool startsAtOnce = false;                                // The packets before it have ended.
  std::optional<HoldLimit::Clock::time_point> lateSince{};  // When its thread went on.
  bool mayHaveStarted = false;
  bool hasLateChanges = false;
  std::atomic<bool> hasEnded = false;
};

// AMD's GPUs keep a running kernel at the read index, with a valid header. The read index may lag.
bool ResultTap::haveEarlierPacketsEnded(Word queue, Word index) const {
  const hsa_queue_t& ring = *toPointer<const hsa_queue_t>(queue);
  const Word* before = static_cast<const Word*>(ring.base_address) + (index - 1) % ring.size * kPacketWords;
  return runtime_.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue) >= index ||
         !AqlPacket().loadFrom(before);
}

// The host may be about to release a barrier. What has changed while no kernel could start is its own.
void ResultTap::acceptWritesBeforeRelease() {
  const std::lock_guard lock(mutex_);
  WatchedMemory::Buffers waiting;
  WatchedMemory::Buffers running;
  for (const std::shared_ptr<Launch>& late : lateLaunches_) {
    late->mayHaveStarted =
        late->mayHaveStarted || haveEarlierPacketsEnded(late->work.form.queue, late->work.form.index);
    (late->mayHaveStarted ? running : waiting).insert(late->reached.begin(), late->reached.end());
  }
  WatchedMemory::Buffers reached;
  for (const Word buffer : waiting) {
    if (!running.contains(buffer)) watched_.acceptContents(buffer, reached);
  }
}

void ResultTap::forgetQueue(Word queue) {
  queues_[queue].awaitingSignal.clear();
  queues_[queue].reservations.clear();
  lateLaunches_.remove_if(
      [&](const std::shared_ptr<Launch>& late) { return late->work.form.queue == queue; });
}

bool ResultTap::awaitEarlierPackets(Queue& queue, const Packet& packet) {
  const auto readIndex = [&] {
    return runtime_.call<FunctionId::hsa_queue_load_read_index_scacquire>(packet.queue);
  };
  const auto isDrained = [&] { return haveEarlierPacketsEnded(packet.queue, packet.index); };
  // A queue that moves is not waiting for this thread, so the limit is for each of its packets.
  for (Word read = readIndex(); !isDrained(); read = readIndex()) {
    if (!queue.drainLimit.waitUntil([&] { return readIndex() != read || isDrained(); })) return false;
  }
  return true;
}

void ResultTap::writeChanges(ThreadLog& log, Launch& launch, Word buffer) {
  const bool isLate = launch.lateSince || !launch.startsAtOnce;
  // A late kernel may have written over what a copy before it brought.
  watched_.findChanges(buffer, isLate ? std::list<AddressRange>() : copyDestinations_,
                       [&](Word number, Word offset, std::vector<Word> changes) {
                         trace::forEachChange(changes, [&](const trace::ChangedRun& run) {
                           reader_.kernelWrites().note(number, offset + run.first * sizeof(Word), run.before,
                                                       run.now);
                         });
                         fb::ContentT content;
                         content.form = isLate ? fb::ResultForm::LateChanges : fb::ResultForm::Changes;
                         content.work = launch.work.form.number;
                         content.buffer = number;
                         content.offset = offset;
                         launch.hasLateChanges = launch.hasLateChanges || isLate;
                         if (!isLate) launch.changed.insert(number);
                         writeResult(log, std::move(content), changes, changes.size() * sizeof(Word));
                       });
}

ResultTap::Following ResultTap::beginLaunch(ThreadLog& log, const Packet& packet, trace::SubmittedWork work,
                                            const Submitter& submitter, WatchedMemory::Buffers reached) {
  const auto launch = std::make_shared<Launch>();
  launch->work = std::move(work);
  const bool isHeld = packet.isHeldBack && (packet.canChange || packet.words.completion() != 0);
  std::unique_lock lock(mutex_);
  Queue& queue = queues_[packet.queue];
  const WatchedMemory::Users users = watched_.addUser(reached, submitter.thread);
  lock.unlock();
  launch->startsAtOnce = isHeld && awaitEarlierPackets(queue, packet);
  // Without the barrier bit, a kernel may start beside the one before it.
  launch->mayHaveStarted = !isHeld || launch->startsAtOnce || !packet.words.hasBarrierBit();
  if (isHeld) gate_.close(users.threads, users.mayGrow);
  watch_.look(log);

  lock.lock();
  bool isSettled = launch->startsAtOnce && copyDestinations_.empty();
  while (!reached.empty()) {
    const Word buffer = reached.extract(reached.begin()).value();
    if (!launch->reached.insert(buffer).second) continue;
    const auto running =
        std::ranges::find_if(lateLaunches_, [&](const auto& late) { return late->reached.contains(buffer); });
    if (running != lateLaunches_.end()) writeChanges(log, **running, buffer);
    isSettled = isSettled && running == lateLaunches_.end();
    watched_.acceptContents(buffer, reached);
  }
  if (isSettled) launch->work.form.inputs = reader_.hashOfInputs(launch->work.form);
  writeWork(log, launch->work, submitter);
  Following following{[this, launch](ThreadLog& observer) { endLaunch(observer, *launch); }, {}};
  if (isHeld) {
    following.afterDoorbell = [this, launch](ThreadLog& own) { holdFor(own, launch); };
  } else {
    launch->lateSince = HoldLimit::Clock::now();
    lateLaunches_.push_back(launch);
    warnOnce(warnedOfLateness_, "--with results: this program's queues do not let the recording wait for ",
             *launch->work.kernel,
             ", so the host's writes to memory that a running kernel can reach count as results");
  }
  return following;
}

void ResultTap::endLaunch(ThreadLog& log, Launch& launch) {
  const std::lock_guard lock(mutex_);
  for (const Word buffer : launch.reached) writeChanges(log, launch, buffer);
  watched_.noteEnd(launch.work.form, launch.changed);
  if (launch.lateSince && launch.hasLateChanges) {
    fb::WorkUpdateT update;
    update.work = launch.work.form.number;
    update.nanoseconds =
        static_cast<Word>(std::chrono::nanoseconds(HoldLimit::Clock::now() - *launch.lateSince).count());
    log.writeDetail(Origin::Program, update);
  }
  launch.hasEnded = true;
  lateLaunches_.remove_if([&](const std::shared_ptr<Launch>& late) { return late.get() == &launch; });
}

void ResultTap::holdFor(ThreadLog& log, const std::shared_ptr<Launch>& launch) {
  std::unique_lock lock(mutex_);
  HoldLimit& limit = kernelLimits_[launch->work.form.kernel_hash];
  lock.unlock();
  const auto hasEnded = [&] {
    watch_.look(log);
    return launch->hasEnded.load();
  };
  limit.waitUntil(hasEnded, launch->startsAtOnce ? HoldLimit::kLongest : HoldLimit::kShortest);
  lock.lock();
  if (!launch->hasEnded) {
    for (const Word buffer : launch->reached) writeChanges(log, *launch, buffer);
    launch->lateSince = HoldLimit::Clock::now();
    lateLaunches_.push_back(launch);
    warnOnce(
        warnedOfLateness_, "--with results: the program goes on while the kernel ", *launch->work.kernel,
        " has yet to end. Until it ends, the host's writes to memory that it can reach count as results");
  }
  lock.unlock();
  gate_.open();
}

}  // namespace hsareplay::capture
