#include "mock_hsa/checks/hsa_order.h"

namespace hsareplay::mock {

bool HsaOrder::isOpen(Word signal) const {
  const Signal* memory = signals_.memoryOf(signal);
  return memory != nullptr && (memory->exposed || memory->isShared);
}

void HsaOrder::submit(const WorkId& id, CheckedWork work) {
  const WorkOrder now = relation_.now();
  if (pending_.emplace(id, Pending{std::move(work), now}).second) relation_.expect(now.hostTime);
}

void HsaOrder::start(const WorkId& id, std::span<const Word> dependencies, bool hasBarrierBit) {
  const auto found = pending_.find(id);
  if (found == pending_.end()) return;
  auto& [work, order, hasStarted] = found->second;
  const Word submitted = order.hostTime;
  for (const Word signal : dependencies) {
    if (const auto known = signalOrders_.find(signal); known != signalOrders_.end())
      relation_.join(order, known->second.order);
    if (isOpen(signal)) relation_.join(order, relation_.now());
  }
  if (id.first != 0) {
    QueueOrder& queue = queues_[id.first];
    relation_.join(order, queue.started);
    if (hasBarrierBit) relation_.join(order, queue.completed);
    queue.started = order;
  }
  races_.start(std::move(work), order);
  hasStarted = true;
  relation_.stopExpecting(submitted);
}

void HsaOrder::complete(const WorkId& id, Word signal) {
  const auto ended = pending_.extract(id);
  if (!ended) return;
  const WorkOrder& order = ended.mapped().order;
  if (id.first != 0) relation_.join(queues_[id.first].completed, order);
  if (signal == 0) return;
  SignalOrder& completion = signalOrders_[signal];
  relation_.join(completion.order, order);
  if (completion.isWatched || isOpen(signal)) relation_.learn(completion.order);
}

void HsaOrder::runOnHost(CheckedWork work) {
  WorkOrder order = relation_.now();
  races_.start(std::move(work), order);
  relation_.learn(order);
}

void HsaOrder::hostReads(Word signal) {
  if (const auto known = signalOrders_.find(signal); known != signalOrders_.end())
    relation_.learn(known->second.order);
}

void HsaOrder::hostWrites(Word signal, bool replacesValue) {
  WorkOrder& order = signalOrders_[signal].order;
  if (replacesValue) order = {};
  relation_.join(order, relation_.now());
}

void HsaOrder::hostWatches(Word signal) {
  signalOrders_[signal].isWatched = true;
  hostReads(signal);
}

// None of a queue's work outlasts it.
void HsaOrder::endQueue(Word queue) {
  for (auto entry = pending_.lower_bound({queue, 0}); entry != pending_.end() && entry->first.first == queue;
       entry = pending_.erase(entry)) {
    const Pending& pending = entry->second;
    pending.hasStarted ? relation_.learn(pending.order) : relation_.stopExpecting(pending.order.hostTime);
  }
  if (const auto ended = queues_.extract(queue)) relation_.learn(ended.mapped().completed);
}

}  // namespace hsareplay::mock
