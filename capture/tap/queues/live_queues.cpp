#include "capture/tap/queues/live_queues.h"

#include <hsa/hsa.h>

#include "capture/tap/calls/call_recorder.h"

namespace hsareplay::capture {

void logQueue(ThreadLog& log, Origin origin, trace::Tap tap, const Function& creator, const Args& args,
              Word writeIndex) {
  fb::QueueInfoT info;
  info.queue = createdBy(creator, args);
  const hsa_queue_t& queue = *toPointer<const hsa_queue_t>(info.queue);
  info.agent = creator.argument(args, Usage::Agent);
  info.doorbell = queue.doorbell_signal.handle;
  info.id = queue.id;
  info.size = queue.size;
  info.write_index = writeIndex;
  info.intercept = creator.queueKind == QueueKind::Intercept;
  log.writeDetail(origin, info, tap);
}

const QueueTap& LiveQueues::add(Word queue) {
  const std::lock_guard lock(mutex_);
  auto found = queues_.find(queue);
  if (found == queues_.end()) {
    auto tap = std::make_unique<QueueTap>(next_, tap_, toPointer<hsa_queue_t>(queue), direct_, contents_);
    found = queues_.emplace(queue, Queue{std::move(tap)}).first;
  }
  QueueTap& tap = *found->second.tap;
  if (found->second.users++ > 0) return tap;
  // The doorbell comes first, in case the second insertion throws: a queue whose write index is kept here
  // while its doorbell is not would never get its packets.
  byDoorbell_.insert(tap.doorbell(), &tap);
  byQueue_.insert(tap.queue(), &tap);
  return tap;
}

void LiveQueues::forget(ThreadLog& log, QueueTap& tap) {
  tap.catchUp(log, false);
  byQueue_.erase(tap.queue());
  byDoorbell_.erase(tap.doorbell());
}

void LiveQueues::remove(ThreadLog& log, Word queue) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end() || --found->second.users > 0) return;
  forget(log, *found->second.tap);
  // The thread that rang for the last packet may still be on its way out of the tap.
  found->second.tap->waitUntilIdle();
  queues_.erase(found);
}

bool LiveQueues::catchUp(ThreadLog& log, bool onlyIfRung) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  bool published = false;
  for (auto& [handle, queue] : queues_) published = queue.tap->catchUp(log, onlyIfRung) || published;
  return published;
}

void LiveQueues::sample(ThreadLog& log, const ApiEntries& runtime) {
  // The lock's holder may be the thread that is stuck.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (auto& [handle, queue] : queues_) {
    const std::array words{handle, runtime.call<FunctionId::hsa_queue_load_read_index_scacquire>(handle),
                           queue.tap->currentWriteIndex(runtime)};
    if (std::exchange(queue.lastSample, words) != words)
      log.write(Kind::QueueSample, Origin::Program, FunctionId::None, words, {}, tap_);
    queue.tap->sampleSlots(log, words[1], words[2]);
  }
}

void LiveQueues::clear(ThreadLog& log) {
  const std::lock_guard lock(mutex_);
  for (auto& [handle, queue] : queues_) forget(log, *queue.tap);
  queues_.clear();
}

}  // namespace hsareplay::capture
