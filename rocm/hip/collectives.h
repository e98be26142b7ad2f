// What a span of RCCL says beyond its function, place and stream.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "rocm/hip/spans.h"

namespace hsareplay::inline rocm {

// A trace has these words as the data of the span's entry.
struct CollectiveArguments {
  static constexpr std::int64_t kNone = -1;
  // Set in the id of a communicator that was made from a unique id. Every rank has the same id for it. Any
  // other id means something only in its own process, and 0 is a communicator whose making was not seen.
  static constexpr std::uint64_t kAcrossProcesses = std::uint64_t{1} << 63;

  std::uint64_t communicator = 0;
  std::int64_t rank = kNone;  // In the communicator.
  std::int64_t size = 0;
  // From 1. A communicator counts its collectives, its sends to each peer and its receives from each peer.
  // Joining it is collective 0.
  std::uint64_t sequence = 0;
  std::uint64_t count = 0;
  std::int64_t type = kNone;       // An ncclDataType_t.
  std::int64_t reduction = kNone;  // An ncclRedOp_t.
  std::int64_t peer = kNone;       // Or the root.
  // The number of the first call of the call's group, or of the call itself outside a group.
  std::uint64_t group = 0;

  bool operator==(const CollectiveArguments&) const = default;
};

// The span's detail numbers the process's calls of RCCL from 1.
struct CollectiveCall {
  Span span{};
  CollectiveArguments arguments{};
};

// How many of a process's latest calls are compared with other ranks'. A host runs ahead of its GPU by at
// most a ring of packets, and 1,024 ranks of these take 200 MB.
inline constexpr std::size_t kKeptCollectives = 2048;

struct RcclType {
  std::string_view name;
  std::uint64_t bytes;
};

// By ncclDataType_t.
inline constexpr std::array<RcclType, 12> kRcclTypes{{{"int8", 1},
                                                      {"uint8", 1},
                                                      {"int32", 4},
                                                      {"uint32", 4},
                                                      {"int64", 8},
                                                      {"uint64", 8},
                                                      {"float16", 2},
                                                      {"float32", 4},
                                                      {"float64", 8},
                                                      {"bfloat16", 2},
                                                      {"float8e4m3", 1},
                                                      {"float8e5m2", 1}}};
// By ncclRedOp_t. Higher values are operators that the program made, and differ between ranks.
inline constexpr std::array<std::string_view, 5> kRcclReductions{"sum", "prod", "max", "min", "avg"};

// Whether a kernel is one of RCCL's, which run until the other ranks have done their part.
constexpr bool isRcclKernel(std::string_view name) {
  for (const std::string_view part : {"ncclKernel", "ncclDevKernel", "rccl_main_kernel", "mscclKernel"}) {
    if (name.find(part) != std::string_view::npos) return true;
  }
  return false;
}

// NOLINTBEGIN(readability-identifier-naming): the span library exports these. They are null without it.
// Gives the latest calls of the process, and the last one of each count that a communicator keeps, in no
// order and perhaps twice.
extern "C" [[gnu::weak, gnu::visibility("default")]] void hsareplay_spans_collectives(
    void (*visit)(const CollectiveCall& call, void* context), void* context);
// The call of RCCL that a thread of this process is in, or null.
extern "C" [[gnu::weak, gnu::visibility("default")]] const Span* hsareplay_spans_rccl_call_of(
    std::int32_t tid);
// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::inline rocm
