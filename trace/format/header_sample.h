// The data of a QueueSample event: what the packets' headers say, from the read index on.
//
// A device invalidates a header when it takes the packet. It may do so when a kernel is launched or, as AMD's
// GPUs do, when the kernel has ended, and its read index may lag behind either.
//
//     read index      firstValid          takenEnd
//     |               |                   |
//     invalid ...     valid ... invalid   valid ...
#pragma once

#include <optional>
#include <vector>

#include "trace/format/event.h"

namespace hsareplay::trace {

struct HeaderSample {
  static constexpr std::size_t kIndexWords = 2;

  // The hardware's ring beneath an intercept queue has indices of its own, and packets of the runtime's that
  // no trace shows. These two tell which of the recorded packets is at `firstValid`.
  struct Beneath {
    Word writeIndex = 0;
    AqlPacket packet{};  // All zero if no header is valid.
  };

  Word firstValid = 0;  // If no header is valid, the index after the last packet that the device was given.
  Word takenEnd = 0;    // The index after the last invalid header, and at least `firstValid`.
  std::optional<Beneath> beneath{};

  // Nothing for a sample without headers, as release 0.1 wrote them.
  static std::optional<HeaderSample> of(const Event& sample) {
    const auto word = [&](std::size_t index) { return elementOf(sample.data, Type::U64, index); };
    const std::size_t count = sample.data.size() / sizeof(Word);
    if (count < kIndexWords) return std::nullopt;
    HeaderSample headers{word(0), std::max(word(0), word(1))};
    if (count <= kIndexWords + kPacketWords) return headers;
    Beneath beneath{word(kIndexWords)};
    for (std::size_t i = 0; i < kPacketWords; ++i) beneath.packet.words.at(i) = word(kIndexWords + 1 + i);
    headers.beneath = beneath;
    return headers;
  }

  std::vector<Word> words() const {
    std::vector<Word> all(beneath ? kIndexWords + 1 + kPacketWords : kIndexWords);
    all[0] = firstValid;
    all[1] = takenEnd;
    if (!beneath) return all;
    all[kIndexWords] = beneath->writeIndex;
    std::ranges::copy(beneath->packet.words, all.begin() + kIndexWords + 1);
    return all;
  }
};

}  // namespace hsareplay::trace
