#include "trace/state/collective_log.h"

#include <algorithm>
#include <cstring>

namespace hsareplay::trace {

std::optional<CollectiveCall> collectiveOf(const Event& event) {
  if (event.kind != Kind::SpanEnter || event.data.size() < sizeof(CollectiveArguments)) return std::nullopt;
  CollectiveCall call{spanOf(event)};
  if (!call.span.isRccls()) return std::nullopt;
  std::memcpy(static_cast<void*>(&call.arguments), event.data.data(), sizeof call.arguments);
  return call;
}

void CollectiveLog::add(const CollectiveCall& call) {
  latest_.push_back(call);
  if (latest_.size() <= kept_) return;
  const auto& [span, arguments] = latest_.front();
  const SpanRole role = span.is(SpanRole::Join) ? SpanRole::Collective : span.function()->role;
  const bool hasPeer = role == SpanRole::Send || role == SpanRole::Receive;
  lastOfOlder_[{arguments.communicator, arguments.rank, role, hasPeer ? arguments.peer : 0}] =
      latest_.front();
  // A program that keeps making communicators must not fill the memory.
  if (role == SpanRole::Leave && lastOfOlder_.size() > kKeptCollectives)
    lastOfOlder_.erase(lastOfOlder_.lower_bound({arguments.communicator, arguments.rank, {}, INT64_MIN}),
                       lastOfOlder_.upper_bound({arguments.communicator, arguments.rank, role, 0}));
  latest_.pop_front();
}

std::vector<CollectiveCall> CollectiveLog::calls() const {
  std::vector<CollectiveCall> all;
  all.reserve(lastOfOlder_.size() + latest_.size());
  for (const auto& [count, call] : lastOfOlder_) all.push_back(call);
  all.insert(all.end(), latest_.begin(), latest_.end());
  putInOrder(all);
  return all;
}

void putInOrder(std::vector<CollectiveCall>& calls) {
  const auto numberOf = [](const CollectiveCall& call) { return call.span.detail; };
  if (!std::ranges::is_sorted(calls, {}, numberOf)) std::ranges::sort(calls, {}, numberOf);
  calls.erase(std::ranges::unique(calls, {}, numberOf).begin(), calls.end());
}

}  // namespace hsareplay::trace
