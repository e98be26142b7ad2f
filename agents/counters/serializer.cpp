#include "agents/counters/serializer.h"

namespace hsareplay::agents {

std::optional<Serializer::Barriers> Serializer::prepare(const Queue& queue, Word bell) {
  if (bell == 0) return std::nullopt;
  if (!queues_.contains(queue.number)) {
    const QueueState fresh{queue.device.handle,
                           pool_.take(kFirstCount),
                           pool_.take(kFirstCount),
                           {pool_.take(1), pool_.take(1)}};
    if (fresh.arrivals == 0 || fresh.ends == 0 || fresh.gates[0] == 0 || fresh.gates[1] == 0) {
      release(fresh);
      return std::nullopt;
    }
    queues_.emplace(queue.number, fresh);
  }
  const QueueState& state = queues_.at(queue.number);
  return Barriers{
      {barrierPacket(0, state.arrivals, AqlPacket::kBarrierBit),
       barrierPacket(0, bell, AqlPacket::kBarrierBit), barrierPacket(state.gates.at(state.added % 2), 0)},
      state.ends,
      barrierPacket(0, bell, AqlPacket::kBarrierBit)};
}

bool Serializer::add(Session session) {
  QueueState& state = queues_.at(session.dispatch.queue->number);
  state.sessions.push_back(std::move(session));
  ++state.added;
  return state.sessions.size() == 1;
}

void Serializer::report(Session& session, Outcome outcome) {
  if (!std::exchange(session.isReported, true)) listener_(session.dispatch, outcome);
}

bool Serializer::advance(QueueState& state, Nanoseconds now) {
  if (state.sessions.empty()) return false;
  std::deque<QueueState*>& waiting = waiting_[state.gpu];
  Session& session = state.sessions.front();
  if (state.phase == Phase::NotReached) {
    if (pool_.valueOf(state.arrivals) >= state.bound()) return false;
    waiting.push_back(&state);
    state.phase = Phase::Waiting;
    return true;
  }
  if (state.phase == Phase::Waiting) {
    if (waiting.front() != &state) return false;
    api_.call<FunctionId::hsa_signal_store_screlease>(state.gates.at((state.first() + 1) % 2), 1);
    api_.call<FunctionId::hsa_signal_store_screlease>(state.gates.at(state.first() % 2), 0);
    state.phase = Phase::Running;
    state.deadline = now + timeout_;
    state.isDisturbed = false;
    return true;
  }

  const bool ended = hasEnded(state);
  if (!ended && (state.phase == Phase::TimedOut || now < state.deadline)) return false;
  if (ended && session.dispatch.timing) timer_.poll(*session.dispatch.timing);
  if (state.phase == Phase::TimedOut) {
    if (!waiting.empty()) waiting.front()->isDisturbed = true;
  } else {
    const bool disturbed = state.isDisturbed || std::ranges::any_of(queues_, [&](const auto& other) {
                             return other.second.gpu == state.gpu && other.second.phase == Phase::TimedOut &&
                                    hasEnded(other.second);
                           });
    report(session, !ended ? Outcome::TimedOut : disturbed ? Outcome::Disturbed : Outcome::Completed);
    waiting.pop_front();
  }
  state.phase = ended ? Phase::NotReached : Phase::TimedOut;
  if (ended) state.sessions.pop_front();
  return true;
}

bool Serializer::advance(Nanoseconds now) {
  bool any = false;
  for (bool again = true; std::exchange(again, false);) {
    for (auto& [number, state] : queues_) {
      if (advance(state, now)) any = again = true;
    }
  }
  return any;
}

bool Serializer::hasSessions() const {
  return std::ranges::any_of(queues_, [](const auto& entry) { return !entry.second.sessions.empty(); });
}

std::optional<Nanoseconds> Serializer::nextDeadline() const {
  std::optional<Nanoseconds> next;
  for (const auto& [number, state] : queues_) {
    if (state.phase == Phase::Running) next = std::min(next.value_or(state.deadline), state.deadline);
  }
  return next;
}

std::size_t Serializer::unreported(const Queue* only) const {
  std::size_t count = 0;
  for (const auto& [number, state] : queues_) {
    if (only == nullptr || only->number == number)
      count += std::ranges::count(state.sessions, false, &Session::isReported);
  }
  return count;
}

void Serializer::reportUnfinished() {
  for (auto& [number, state] : queues_) {
    for (Session& session : state.sessions) report(session, Outcome::Unfinished);
  }
}

void Serializer::release(const QueueState& state) {
  for (const Word signal : {state.arrivals, state.ends, state.gates[0], state.gates[1]})
    pool_.giveBack(signal);
}

void Serializer::forget(const Queue& destroyed) {
  const auto found = queues_.find(destroyed.number);
  if (found == queues_.end()) return;
  QueueState& state = found->second;
  for (Session& session : state.sessions) {
    report(session, Outcome::Unfinished);
    if (session.dispatch.timing) timer_.abandon(*session.dispatch.timing);
  }
  std::erase(waiting_[state.gpu], &state);
  release(state);
  queues_.erase(found);
}

void Serializer::clear() {
  for (const auto& [number, state] : queues_) {
    for (const Word gate : state.gates) api_.call<FunctionId::hsa_signal_store_screlease>(gate, 0);
  }
  queues_.clear();
  waiting_.clear();
  pool_.clear();
}

}  // namespace hsareplay::agents
