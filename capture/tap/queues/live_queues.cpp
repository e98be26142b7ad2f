#include "capture/tap/queues/live_queues.h"

#include <hsa/hsa.h>

#include "capture/tap/calls/call_recorder.h"
#include "rocm/api/batches.h"
#include "rocm/api/decoding.h"

namespace hsareplay::capture {

namespace {

bool isSet(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && (std::string_view(value) == "1" || std::string_view(value) == "true");
}

bool hasDirectDoorbells() { return isSet("DEBUG_CLR_DIRECT_DOORBELL"); }

// Holding packets back takes reading them reliably, which a ring in write-combined VRAM does not allow, and a
// doorbell that is rung through the API.
bool allowsHoldingBack(const Function& creator, const Args& args) {
  const bool isInVram = (ApiCall::live(creator, args).value(Usage::QueueOptions) & kRingInVram) != 0;
  return !isInVram && !isSet("HSA_ALLOCATE_QUEUE_DEV_MEM") && !hasDirectDoorbells();
}

}  // namespace

fb::QueueInfoT describeQueue(const Function& creator, const Args& args) {
  fb::QueueInfoT info;
  info.queue = createdBy(creator, args);
  const hsa_queue_t& queue = *toPointer<const hsa_queue_t>(info.queue);
  info.agent = creator.argument(args, Usage::Agent);
  info.doorbell = queue.doorbell_signal.handle;
  info.id = queue.id;
  info.size = queue.size;
  info.intercept = creator.queueKind == QueueKind::Intercept;
  // An intercept queue takes every valid packet, whatever the doorbell's value.
  info.follows_doorbell = !info.intercept;
  return info;
}

// The doorbell comes first, in case the second insertion throws: a queue whose write index is kept here
// while its doorbell is not would never get its packets.
void LiveQueues::index(QueueTap& tap) {
  byDoorbell_.insert(tap.doorbell(), &tap);
  byQueue_.insert(tap.queue(), &tap);
}

void LiveQueues::unindex(const QueueTap& tap) {
  byQueue_.erase(tap.queue());
  byDoorbell_.erase(tap.doorbell());
}

void LiveQueues::add(ThreadLog& log, Origin origin, const Function& creator, const Args& args,
                     bool isAdopted) {
  fb::QueueInfoT info = describeQueue(creator, args);
  const std::lock_guard lock(mutex_);
  auto found = queues_.find(info.queue);
  if (found != queues_.end() && found->second.isAdopted) {
    if (!found->second.isSuspended) unindex(*found->second.tap);
    retired_.push_back(std::move(found->second.tap));
    queues_.erase(std::exchange(found, queues_.end()));
  }
  if (found == queues_.end()) {
    const bool isDirect = direct_ || isAdopted || !allowsHoldingBack(creator, args);
    auto tap =
        std::make_unique<QueueTap>(next_, tap_, toPointer<hsa_queue_t>(info.queue), isDirect, contents_);
    if (hasDirectDoorbells()) tap->expectDirectDoorbell();
    found = queues_.emplace(info.queue, Queue{.tap = std::move(tap), .isAdopted = isAdopted}).first;
  } else {
    // A tool may have used a cooperative queue on its way to this further user.
    found->second.tap->recordOtherProducer(log);
  }
  QueueTap& tap = *found->second.tap;
  info.write_index = tap.currentWriteIndex(next_);
  info.copy_mode = tap.isDirect();
  info.adopted = isAdopted;
  if (isAdopted) {
    info.first_index = info.write_index;
    hasAdopted_ = true;
  }
  // Other threads may be using an adopted queue already, so its description has to precede its first packet.
  log.writeDetail(origin, info, tap_);
  if (found->second.users++ == 0) index(tap);
}

void LiveQueues::addIntercepted(Word queue) {
  const std::lock_guard lock(mutex_);
  intercepted_.insert_or_assign(queue, Intercepted{RingBeneath(queue)});
}

void LiveQueues::suspendAdopted() {
  if (!hasAdopted_) return;
  const std::lock_guard lock(mutex_);
  for (auto& [handle, queue] : queues_) {
    if (queue.isAdopted && !std::exchange(queue.isSuspended, true)) unindex(*queue.tap);
  }
}

bool LiveQueues::resume(Word queue) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end() || !found->second.tap->isOf(*toPointer<const hsa_queue_t>(queue))) return false;
  if (std::exchange(found->second.isSuspended, false)) index(*found->second.tap);
  return true;
}

void LiveQueues::removeIfAdopted(ThreadLog& log, Word queue) {
  if (!hasAdopted_) return;
  const std::lock_guard lock(mutex_);
  if (const auto found = queues_.find(queue); found != queues_.end() && found->second.isAdopted)
    remove(log, queue);
}

void LiveQueues::forget(ThreadLog& log, const Queue& queue) {
  if (queue.isSuspended) return;
  queue.tap->catchUp(log, false);
  unindex(*queue.tap);
}

void LiveQueues::remove(ThreadLog& log, Word queue) {
  const std::lock_guard lock(mutex_);
  intercepted_.erase(queue);
  const auto found = queues_.find(queue);
  if (found == queues_.end() || --found->second.users > 0) return;
  forget(log, found->second);
  // The thread that rang for the last packet may still be on its way out of the tap.
  found->second.tap->waitUntilIdle();
  queues_.erase(found);
}

bool LiveQueues::catchUp(ThreadLog& log, bool onlyIfRung) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  bool published = false;
  for (auto& [handle, queue] : queues_)
    published = (!queue.isSuspended && queue.tap->catchUp(log, onlyIfRung)) || published;
  return published;
}

void LiveQueues::sample(ThreadLog& log, const ApiEntries& runtime) {
  // The lock's holder may be the thread that is stuck.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (auto& [handle, queue] : queues_) {
    if (queue.isSuspended) continue;
    const std::array words{handle, runtime.call<FunctionId::hsa_queue_load_read_index_scacquire>(handle),
                           queue.tap->currentWriteIndex(runtime)};
    const std::optional<trace::HeaderSample> headers = queue.tap->headersFrom(words[1]);
    logIfChanged(log, queue.lastSample, {words, headers ? headers->words() : queue.lastSample.headers});
    queue.tap->sampleSlots(log, words[1], words[2]);
  }
  sampleIntercepted(log, runtime);
}

void LiveQueues::logIfChanged(ThreadLog& log, Sample& last, Sample now) const {
  if (now == last) return;
  last = std::move(now);
  log.write(Kind::QueueSample, Origin::Program, FunctionId::None, last.words, bytesOf<Word>(last.headers),
            tap_);
}

void LiveQueues::sampleIntercepted(ThreadLog& log, const ApiEntries& runtime) {
  for (auto& [handle, queue] : intercepted_) {
    const std::array words{handle, runtime.call<FunctionId::hsa_queue_load_read_index_scacquire>(handle),
                           runtime.call<FunctionId::hsa_queue_load_write_index_scacquire>(handle)};
    const std::optional<trace::HeaderSample> headers = queue.ring.sample();
    if (!headers || !headers->beneath) continue;
    // A sample counts as progress. ROCr may send retry barriers through an empty ring for ever, which is
    // none.
    const auto& [writeIndex, packet] = *headers->beneath;
    const bool isIdle = writeIndex - headers->firstValid <= 1 && !packet.isDispatch() &&
                        std::ranges::all_of(packet.dependencies(), [](Word signal) { return signal == 0; });
    if (std::exchange(queue.wasIdle, isIdle) && isIdle && words == queue.lastSample.words) continue;
    logIfChanged(log, queue.lastSample, {words, headers->words()});
  }
}

void LiveQueues::clear(ThreadLog& log) {
  const std::lock_guard lock(mutex_);
  for (auto& [handle, queue] : queues_) forget(log, queue);
  queues_.clear();
  intercepted_.clear();
}

}  // namespace hsareplay::capture
