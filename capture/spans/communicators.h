// The process's RCCL communicators, which number their calls, and the latest of those calls. It takes no
// lock: RCCL lets one thread at a time use a communicator.
#pragma once

#include <array>
#include <atomic>

#include "capture/spans/handle_numbers.h"
#include "rocm/hip/collectives.h"

namespace hsareplay::capture {

struct Communicator {
  std::uint64_t id = 0;
  std::int64_t rank = CollectiveArguments::kNone;
  std::int64_t size = 0;  // 0 until it is known.
  std::uint64_t splits = 0;
  CollectiveCall lastCollective{};
  CollectiveCall* lastWithPeers =
      nullptr;  // A send and a receive for each rank, from the first of either on.

  // The last call that is counted together with this one. Null for a call that is not counted.
  CollectiveCall* lastLike(const CollectiveCall& call);
};

class Communicators {
 public:
  struct OpenCall {
    std::atomic<std::int32_t> tid = 0;  // 0 once the call has returned.
    Span span;
  };

  // Every rank gets the same id. NCCL_COMM_ID makes all unique ids equal, so their uses are counted.
  std::uint64_t idFor(std::string_view uniqueId, std::int64_t rank);
  std::uint64_t newLocalId() { return ++localIds_; }
  static std::uint64_t idOfSplit(Communicator& parent, std::int64_t colour);

  void add(std::uint64_t handle, const Communicator& communicator);
  // Null for one whose making was not seen.
  Communicator* find(std::uint64_t handle);
  void remove(std::uint64_t handle) { numbers_.remove(handle); }

  std::uint64_t nextCallNumber() { return ++calls_; }
  void keep(const CollectiveCall& call) { latest_[call.span.detail % latest_.size()] = call; }
  // Null if later calls have taken its place.
  const CollectiveCall* callNumbered(std::uint64_t number) const;
  std::uint64_t lastCallNumber() const { return calls_; }

  // Null if too many threads are in RCCL.
  OpenCall* open(std::int32_t tid, const Span& span);
  const Span* openCallOf(std::int32_t tid) const;

  void visitCalls(void (*visit)(const CollectiveCall&, void*), void* context) const;

 private:
  static constexpr std::size_t kMostCommunicators = 4096;

  struct Slot {
    std::uint32_t number = 0;
    Communicator* communicator = nullptr;
  };

  HandleNumbers numbers_;
  std::array<Slot, kMostCommunicators> slots_{};  // By number. The oldest communicator makes way.
  std::array<std::atomic<std::uint64_t>, kMostCommunicators> uses_{};  // Hashes of a unique id and a rank.
  std::atomic<std::size_t> useCount_ = 0;
  std::atomic<std::uint64_t> localIds_ = 0;
  std::atomic<std::uint64_t> calls_ = 0;
  std::array<CollectiveCall, kKeptCollectives> latest_{};
  std::array<OpenCall, 64> open_{};
};

}  // namespace hsareplay::capture
