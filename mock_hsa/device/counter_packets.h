// What the mock's aqlprofile and its device agree on, in place of PM4: the packets, and the
// contents of a profile's two buffers.
#pragma once

#include <atomic>

#include "protocol/script.h"
#include "rocm/aql.h"

namespace hsareplay::mock {

struct CounterPacket {
  enum Operation : Word { Nothing, Start = 0x6873'6172'706d'6330, Read, Stop };

  // The vendor format of a PM4 buffer.
  static constexpr Word kFormat = 1;

  // Until aqlprofile has made a packet in this process, one that looks like it is from a recording, and
  // its address means nothing.
  static inline std::atomic<bool> anyMade{false};
  // The mock's function by which the library of aqlprofile sets that.
  static constexpr const char* kNoticeSymbol = "hsareplay_mock_note_counter_packet";

  Word header = kFormat << 16;
  Word commands = 0;  // The address of a CounterCommands.
  Operation operation = Start;
  std::array<Word, 5> rest{};

  static bool is(const AqlPacket& packet) {
    return packet.type() == PacketType::Vendor && packet.vendorFormat() == kFormat &&
           packet.words[2] - Start <= Stop - Start && anyMade;
  }
};

// The values that the user gave for one dispatch's counters. The output buffer starts with this, and goes on
// with the samples of one Select after another.
struct GivenCounters {
  const protocol::CounterValues* byScenario = nullptr;
  const protocol::CounterValues* byFile = nullptr;

  struct Value {
    double number;
    const char* source;
  };

  // A block's instances may be given as their sum.
  std::optional<Value> find(const std::string& counter) const {
    for (const auto& [values, source] : {std::pair{byScenario, "scenario"}, {byFile, "file"}}) {
      if (values == nullptr || protocol::followsFromDispatch(counter)) continue;
      for (const std::string& name : {counter, counter + "_sum"}) {
        if (const auto found = values->find(name); found != values->end())
          return Value{found->second, source};
      }
    }
    return std::nullopt;
  }
};

// The command buffer. A Select for each event follows.
struct CounterCommands {
  struct Select {
    std::uint32_t instance = 0;
    std::uint32_t instances = 1;  // Of that block, in one XCC.
    std::uint32_t xccs = 1;
    std::uint32_t samplesPerXcc = 1;
    Word isModelled = 0;
    std::array<char, 64> name{};  // Padded with zeros. An event without a name stays 0.

    Word samples() const { return Word{xccs} * samplesPerXcc; }
  };

  Word output = 0;
  Word count = 0;

  static Word outputBytesFor(std::span<const Select> selects) {
    Word bytes = sizeof(GivenCounters);
    for (const Select& select : selects) bytes += select.samples() * sizeof(Word);
    return bytes;
  }
};

}  // namespace hsareplay::mock
