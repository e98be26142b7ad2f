#include "capture/spans/communicators.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <span>

namespace hsareplay::capture {
namespace {

// FNV-1a. Traces of different builds must agree on it.
std::uint64_t hashed(std::string_view bytes, std::uint64_t hash = 0xcbf29ce484222325) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::uint64_t hashed(std::uint64_t word, std::uint64_t hash) {
  return hashed({reinterpret_cast<const char*>(&word), sizeof word}, hash);
}

}  // namespace

CollectiveCall* Communicator::lastLike(const CollectiveCall& call) {
  if (call.span.is(SpanRole::Collective)) return &lastCollective;
  const std::int64_t peer = call.arguments.peer;
  if (call.span.is(SpanRole::Leave) || peer < 0 || peer >= size) return nullptr;
  if (lastWithPeers == nullptr)
    lastWithPeers =
        static_cast<CollectiveCall*>(std::calloc(2 * static_cast<std::size_t>(size), sizeof(CollectiveCall)));
  return lastWithPeers != nullptr ? &lastWithPeers[2 * peer + (call.span.is(SpanRole::Send) ? 1 : 0)]
                                  : nullptr;
}

std::uint64_t Communicators::idFor(std::string_view uniqueId, std::int64_t rank) {
  const std::uint64_t hash = hashed(uniqueId);
  const std::uint64_t use = hashed(static_cast<std::uint64_t>(rank), hash);
  const auto earlierUses = static_cast<std::uint64_t>(std::count(uses_.begin(), uses_.end(), use));
  uses_[useCount_++ % uses_.size()] = use;
  return hashed(earlierUses, hash) | CollectiveArguments::kAcrossProcesses;
}

std::uint64_t Communicators::idOfSplit(Communicator& parent, std::int64_t colour) {
  constexpr std::uint64_t kScope = CollectiveArguments::kAcrossProcesses;
  const std::uint64_t hash = hashed(static_cast<std::uint64_t>(colour), hashed(++parent.splits, parent.id));
  return (hash & ~kScope) | (parent.id & kScope);
}

// What a communicator had called stays known after its end, until its slot is needed again.
void Communicators::add(std::uint64_t handle, const Communicator& communicator) {
  const std::uint32_t number = numbers_.add(handle);
  Slot& slot = slots_[number % slots_.size()];
  void* memory = slot.communicator != nullptr ? slot.communicator : std::calloc(1, sizeof communicator);
  if (number == 0 || memory == nullptr) return;
  if (slot.communicator != nullptr) std::free(slot.communicator->lastWithPeers);
  slot = {number, new (memory) Communicator(communicator)};
}

Communicator* Communicators::find(std::uint64_t handle) {
  const std::uint32_t number = handle != 0 ? numbers_.knownNumberOf(handle) : 0;
  const Slot& slot = slots_[number % slots_.size()];
  return number != 0 && slot.number == number ? slot.communicator : nullptr;
}

const CollectiveCall* Communicators::callNumbered(std::uint64_t number) const {
  const CollectiveCall& call = latest_[number % latest_.size()];
  return call.span.detail == number ? &call : nullptr;
}

Communicators::OpenCall* Communicators::open(std::int32_t tid, const Span& span) {
  for (OpenCall& call : open_) {
    if (std::int32_t none = 0; !call.tid.compare_exchange_strong(none, tid)) continue;
    call.span = span;
    return &call;
  }
  return nullptr;
}

const Span* Communicators::openCallOf(std::int32_t tid) const {
  const auto found = std::ranges::find_if(open_, [&](const OpenCall& call) { return call.tid == tid; });
  return tid != 0 && found != open_.end() ? &found->span : nullptr;
}

void Communicators::visitCalls(void (*visit)(const CollectiveCall&, void*), void* context) const {
  if (calls_ == 0) return;
  const auto visitMade = [&](std::span<const CollectiveCall> calls) {
    for (const CollectiveCall& call : calls) {
      if (call.span.id != 0) visit(call, context);
    }
  };
  visitMade(latest_);
  for (const auto& [number, communicator] : slots_) {
    if (communicator == nullptr) continue;
    visitMade({&communicator->lastCollective, 1});
    if (communicator->lastWithPeers != nullptr)
      visitMade({communicator->lastWithPeers, 2 * static_cast<std::size_t>(communicator->size)});
  }
}

}  // namespace hsareplay::capture
