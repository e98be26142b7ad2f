#include "rocm/rgp/markers.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "rocm/code/kernel_name.h"

namespace hsareplay::rgp {
namespace {

constexpr U32 kCommandBufferMask = 0xfffff;
constexpr U32 kTopBit = 1U << 31;
constexpr unsigned kStalls = 5;

// 0 if it cannot be told.
std::size_t lengthOfFirst(std::span<const U32> words) {
  switch (words.front() & 15) {
    case Marker::Event: return (words.front() & kTopBit) != 0 ? 6 : 3;
    case Marker::BarrierStart:
    case Marker::BarrierEnd: return 2;
    case Marker::Bind: return 3;
    case Marker::UserEvent:
      if (static_cast<Marker::UserType>(words.front() >> 12 & 0xff) == Marker::UserType::Pop) return 1;
      return words.size() > 1 ? 2 + (std::size_t{words[1]} + 3) / 4 : 0;
    default: return 0;
  }
}

}  // namespace

EventType eventTypeOf(std::string_view kernel) {
  using enum EventType;
  constexpr std::pair<std::string_view, EventType> kOwn[] = {{"copyImage", CopyImage},
                                                             {"copyImage1DA", CopyImage},
                                                             {"copyImageToBuffer", CopyImageToBuffer},
                                                             {"copyBufferToImage", CopyBufferToImage},
                                                             {"copyBufferRect", CopyBuffer},
                                                             {"copyBufferRectAligned", CopyBuffer},
                                                             {"copyBuffer", CopyBuffer},
                                                             {"copyBufferAligned", CopyBuffer},
                                                             {"fillBufferAligned", FillBuffer},
                                                             {"fillImage", FillImage},
                                                             {"scheduler", Scheduler}};
  for (const auto& [name, type] : kOwn) {
    if (kernel.starts_with(kHipKernelPrefix) && kernel.substr(kHipKernelPrefix.size()) == name) return type;
  }
  return Kernel;
}

Marker Marker::bind(U32 commandBuffer, U64 codeHash) {
  constexpr U32 kCompute = 1 << 7;
  return {{Bind | kCompute | (commandBuffer & kCommandBufferMask) << 8, static_cast<U32>(codeHash),
           static_cast<U32>(codeHash >> 32)}};
}

Marker Marker::userEvent(UserType type, std::string_view text) {
  Marker marker{{UserEvent | static_cast<U32>(type) << 12}};
  if (type == UserType::Pop) return marker;
  // A long one is cut between two characters.
  std::size_t size = std::min(text.size(), kLongestText);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  marker.words.push_back(static_cast<U32>(size));
  marker.words.resize(2 + (size + 3) / 4);
  text.copy(reinterpret_cast<char*>(marker.words.data() + 2), size);
  return marker;
}

Marker Marker::dispatch(U32 commandBuffer, U32 command, EventType type, const std::array<U32, 3>& groups) {
  return {{Event | static_cast<U32>(type) << 7 | kTopBit, commandBuffer & kCommandBufferMask, command,
           groups[0], groups[1], groups[2]}};
}

// The top bit says that the driver added it, and not the application.
Marker Marker::barrierStart(U32 commandBuffer, BarrierReason reason) {
  return {{BarrierStart | (commandBuffer & kCommandBufferMask) << 7, static_cast<U32>(reason) | kTopBit}};
}

Marker Marker::barrierEnd(U32 commandBuffer, U32 operations) {
  return {{BarrierEnd | (commandBuffer & kCommandBufferMask) << 7 | operations << (32 - kStalls),
           operations >> kStalls}};
}

std::vector<Marker> Marker::split(std::span<const U32> words) {
  std::vector<Marker> markers;
  while (!words.empty()) {
    const std::size_t length = lengthOfFirst(words);
    const std::span<const U32> own = length != 0 && length <= words.size() ? words.first(length) : words;
    markers.push_back({{own.begin(), own.end()}});
    words = words.subspan(own.size());
  }
  return markers;
}

bool Marker::isWhole() const { return lengthOfFirst(words) == words.size(); }

U32 Marker::commandBuffer() const {
  return (kind() == Event ? words[1] : words[0] >> (kind() == Bind ? 8 : 7)) & kCommandBufferMask;
}

std::string Marker::text() const {
  return words.size() > 1 ? std::string(reinterpret_cast<const char*>(words.data() + 2), words[1]) : "";
}

std::string Marker::eventName() const {
  constexpr const char* kNames[] = {"NDRangeKernel",     "Scheduler",         "CopyBuffer",
                                    "CopyImageToBuffer", "CopyBufferToImage", "FillBuffer",
                                    "CopyImage",         "FillImage",         "PipelineBarrier"};
  const U32 type = (words[0] & ~kTopBit) >> 7;
  return type < std::size(kNames) ? kNames[type] : std::to_string(type);
}

std::string Marker::reasonName() const {
  switch (static_cast<BarrierReason>(words[1] | kTopBit)) {
    case BarrierReason::MemoryDependency: return "memory_dependency";
    case BarrierReason::SignalSubmit: return "signal_submit";
    case BarrierReason::Unknown: return "unknown";
  }
  return fmt::format("{:#x}", words[1]);
}

std::vector<std::string_view> Marker::operationNames() const {
  constexpr std::string_view kNames[] = {
      "wait_on_eop", "vs_partial_flush", "ps_partial_flush", "cs_partial_flush", "pfp_sync",
      "cp_dma_sync", "inval_tcp",        "inval_sq_i",       "inval_sq_k",       "flush_tcc",
      "inval_tcc",   "flush_cb",         "inval_cb",         "flush_db",         "inval_db"};
  const U32 operations = words[0] >> (32 - kStalls) | words[1] << kStalls;
  std::vector<std::string_view> names;
  for (std::size_t bit = 0; bit < std::size(kNames); ++bit) {
    if ((operations >> bit & 1) != 0) names.push_back(kNames[bit]);
  }
  return names;
}

}  // namespace hsareplay::rgp
