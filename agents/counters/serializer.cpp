#include "agents/counters/serializer.h"

namespace hsareplay::agents {

std::optional<Serializer::Brackets> Serializer::prepare(const Queue& queue) {
  if (!lanes_.contains(queue.number)) {
    const Lane fresh{queue.device.handle,
                     pool_.take(kFirstCount),
                     pool_.take(kFirstCount),
                     {pool_.take(1), pool_.take(1)}};
    if (fresh.arrivals == 0 || fresh.ends == 0 || fresh.gates[0] == 0 || fresh.gates[1] == 0) {
      release(fresh);
      return std::nullopt;
    }
    lanes_.emplace(queue.number, fresh);
  }
  const Lane& lane = lanes_.at(queue.number);
  return Brackets{{barrierPacket(0, lane.arrivals, AqlPacket::kBarrierBit),
                   barrierPacket(lane.gates.at(lane.added % 2), 0)},
                  lane.ends};
}

bool Serializer::add(Session session) {
  Lane& lane = lanes_.at(session.dispatch.queue->number);
  lane.sessions.push_back(std::move(session));
  ++lane.added;
  return lane.sessions.size() == 1;
}

void Serializer::report(Session& session, Outcome outcome) {
  if (!std::exchange(session.isReported, true)) listener_(session.dispatch, outcome);
}

bool Serializer::advance(Lane& lane, Nanoseconds now) {
  if (lane.sessions.empty()) return false;
  std::deque<Lane*>& line = lines_[lane.gpu];
  Session& session = lane.sessions.front();
  if (lane.state == State::OnItsWay) {
    if (pool_.valueOf(lane.arrivals) >= lane.bound()) return false;
    line.push_back(&lane);
    lane.state = State::InLine;
    return true;
  }
  if (lane.state == State::InLine) {
    if (line.front() != &lane) return false;
    api_.call<FunctionId::hsa_signal_store_screlease>(lane.gates.at((lane.first() + 1) % 2), 1);
    api_.call<FunctionId::hsa_signal_store_screlease>(lane.gates.at(lane.first() % 2), 0);
    lane.state = State::Running;
    lane.deadline = now + timeout_;
    lane.isDisturbed = false;
    return true;
  }

  const bool ended = hasEnded(lane);
  if (!ended && (lane.state == State::TimedOut || now < lane.deadline)) return false;
  if (ended && session.dispatch.timing) timer_.poll(*session.dispatch.timing);
  if (lane.state == State::TimedOut) {
    if (!line.empty()) line.front()->isDisturbed = true;
  } else {
    const bool disturbed = lane.isDisturbed || std::ranges::any_of(lanes_, [&](const auto& other) {
                             return other.second.gpu == lane.gpu && other.second.state == State::TimedOut &&
                                    hasEnded(other.second);
                           });
    report(session, !ended ? Outcome::TimedOut : disturbed ? Outcome::Disturbed : Outcome::Completed);
    line.pop_front();
  }
  lane.state = ended ? State::OnItsWay : State::TimedOut;
  if (ended) lane.sessions.pop_front();
  return true;
}

bool Serializer::advance(Nanoseconds now) {
  bool any = false;
  for (bool again = true; std::exchange(again, false);) {
    for (auto& [number, lane] : lanes_) {
      if (advance(lane, now)) any = again = true;
    }
  }
  return any;
}

Watcher::Interest Serializer::interest() const {
  Watcher::Interest interest;
  for (const auto& [number, lane] : lanes_) {
    if (!lane.sessions.empty() && lane.state != State::InLine)
      interest.add(lane.state == State::OnItsWay ? lane.arrivals : lane.ends, lane.bound());
  }
  return interest;
}

std::optional<Nanoseconds> Serializer::nextDeadline() const {
  std::optional<Nanoseconds> next;
  for (const auto& [number, lane] : lanes_) {
    if (lane.state == State::Running) next = std::min(next.value_or(lane.deadline), lane.deadline);
  }
  return next;
}

std::size_t Serializer::unreported(const Queue& queue) const {
  const auto lane = lanes_.find(queue.number);
  return lane != lanes_.end() ? std::ranges::count(lane->second.sessions, false, &Session::isReported) : 0;
}

std::size_t Serializer::unreported() const {
  std::size_t count = 0;
  for (const auto& [number, lane] : lanes_)
    count += std::ranges::count(lane.sessions, false, &Session::isReported);
  return count;
}

void Serializer::reportUnfinished() {
  for (auto& [number, lane] : lanes_) {
    for (Session& session : lane.sessions) report(session, Outcome::Unfinished);
  }
}

void Serializer::release(const Lane& lane) {
  for (const Word signal : {lane.arrivals, lane.ends, lane.gates[0], lane.gates[1]}) pool_.giveBack(signal);
}

void Serializer::forget(const Queue& destroyed) {
  const auto found = lanes_.find(destroyed.number);
  if (found == lanes_.end()) return;
  Lane& lane = found->second;
  for (Session& session : lane.sessions) {
    report(session, Outcome::Unfinished);
    if (session.dispatch.timing) timer_.abandon(*session.dispatch.timing);
  }
  std::erase(lines_[lane.gpu], &lane);
  release(lane);
  lanes_.erase(found);
}

void Serializer::clear() {
  for (const auto& [number, lane] : lanes_) {
    for (const Word gate : lane.gates) api_.call<FunctionId::hsa_signal_store_screlease>(gate, 0);
  }
  lanes_.clear();
  lines_.clear();
  pool_.clear();
}

}  // namespace hsareplay::agents
