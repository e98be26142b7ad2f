#include "trace/cut/checkpoint.h"

#include <algorithm>
#include <array>
#include <vector>

#include "trace/cut/restated_work.h"

namespace hsareplay::trace {
namespace {

// In events: more than other threads make while one is descheduled.
constexpr std::uint64_t kLongestBriefCall = 1 << 18;

constexpr auto kIsBrief = [] {
  std::array<bool, kFunctionIdLimit> isBrief{};
  for (const Function& function : kFunctions) {
    const bool iterates = function.callbackParam != Param::kNone &&
                          isIterator(function.storage[function.callbackParam].callback);
    isBrief[indexOf(function.id)] = writesIndex(function.role) || iterates ||
                                    function.id == FunctionId::hsa_shut_down ||
                                    (function.arity > 0 && function.storage[0].usage == Usage::Destroyed);
  }
  return isBrief;
}();

}  // namespace

void Checkpointer::observe(const Event& event) {
  const NestedEvent nested = nesting_.see(event, EventId{++events_});
  state_.observe(nested);
  objects_.observe(nested, state_);
  if (kIsBrief[indexOf(event.function)])
    briefCalls_ += event.kind == Kind::Enter ? 1 : event.kind == Kind::Return ? -1 : 0;
  if (briefCalls_ == 0) lastQuiet_ = events_;
}

bool Checkpointer::allowsCut() const { return briefCalls_ == 0 || events_ - lastQuiet_ > kLongestBriefCall; }

void Checkpointer::write(TraceWriter& writer) const {
  const auto withDetail = [&](Event event, const auto& fact) {
    const Buffer detail = packDetail(fact);
    event.data = detail;
    writer.append(event);
  };
  objects_.restate([&](const Event& event) {
    const auto* info = factOf<fb::QueueInfo>(event);
    if (info == nullptr) return writer.append(event);
    fb::QueueInfoT queue = unpack(*info);
    const TracedQueue* traced = state_.queue(queue.queue);
    queue.first_index = traced != nullptr ? firstRestatedIndex(*traced) : 0;
    withDetail(event, queue);
  });
  if (objects_.hasRuntime()) restateWork(state_, [&](const Event& event) { writer.append(event); });

  fb::CheckpointT checkpoint;
  checkpoint.events = writer.events();
  withDetail({Kind::Detail}, checkpoint);
  std::vector<OpenCall> open = nesting_.open();
  std::ranges::sort(open, {}, &OpenCall::id);
  for (const OpenCall& call : open) writer.append(call.entry());
}

}  // namespace hsareplay::trace
