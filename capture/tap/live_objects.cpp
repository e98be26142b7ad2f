#include "capture/tap/live_objects.h"

#include <algorithm>

namespace hsareplay::capture {

void LiveObjects::addSignal(Word signal, Word value) {
  const std::lock_guard lock(mutex_);
  signals_[signal] = {value};
}

void LiveObjects::removeSignal(Word signal) {
  const std::lock_guard lock(mutex_);
  signals_.erase(signal);
}

void LiveObjects::addGroup(Word group, Word members) {
  const std::lock_guard lock(mutex_);
  groups_[group] = members;
}

void LiveObjects::removeGroup(Word group) {
  const std::lock_guard lock(mutex_);
  groups_.erase(group);
}

Word LiveObjects::membersOf(Word group) {
  const std::lock_guard lock(mutex_);
  const auto found = groups_.find(group);
  return found == groups_.end() ? 0 : found->second;
}

const QueueTap& LiveObjects::addQueue(hsa_queue_s* queue) {
  const std::lock_guard lock(mutex_);
  Queue& entry = queues_[trace::toWord(queue)];
  if (entry.users++ == 0) {
    entry.tap = std::make_unique<QueueTap>(next_, queue, directQueues_);
    byQueue_.insert(entry.tap->queue(), entry.tap.get());
    byDoorbell_.insert(entry.tap->doorbell(), entry.tap.get());
  }
  return *entry.tap;
}

void LiveObjects::forget(ThreadLog& log, QueueTap& tap) {
  tap.catchUp(log);
  byQueue_.erase(tap.queue());
  byDoorbell_.erase(tap.doorbell());
}

void LiveObjects::removeQueue(ThreadLog& log, Word queue) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end() || --found->second.users > 0) return;
  forget(log, *found->second.tap);
  // The thread that rang for the last packet may still be on its way out of the tap.
  found->second.tap->waitUntilIdle();
  queues_.erase(found);
}

bool LiveObjects::catchUp(ThreadLog& log) {
  const std::lock_guard lock(mutex_);
  bool published = false;
  for (auto& [handle, queue] : queues_) published = queue.tap->catchUp(log) || published;
  return published;
}

void LiveObjects::sample(ThreadLog& log, std::span<const Word> awaited) {
  const std::lock_guard lock(mutex_);
  for (auto& [handle, signal] : signals_) {
    const Word value = next_.call<FunctionId::hsa_signal_load_relaxed>(handle);
    if (value == signal.value && (signal.sampled || std::ranges::find(awaited, handle) == awaited.end()))
      continue;
    signal = {value, true};
    log.write(Kind::SignalSample, Origin::Program, FunctionId::None, std::array{handle, value});
  }
  for (auto& [handle, queue] : queues_) {
    const std::array words{handle, queue.tap->readIndex(), queue.tap->currentWriteIndex()};
    if (std::exchange(queue.lastSample, words) != words)
      log.write(Kind::QueueSample, Origin::Program, FunctionId::None, words);
  }
  log.write(Kind::Sweep, Origin::Program, FunctionId::None, {});
}

void LiveObjects::clear(ThreadLog& log) {
  const std::lock_guard lock(mutex_);
  for (auto& [handle, queue] : queues_) forget(log, *queue.tap);
  queues_.clear();
  signals_.clear();
  groups_.clear();
}

}  // namespace hsareplay::capture
