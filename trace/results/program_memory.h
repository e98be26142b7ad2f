// The buffers that a live program has: its allocations, registered ranges and variables.
//
// Recording and playback follow them in the same way, so that both can speak of "buffer 3 plus 16" where the
// addresses differ.
#pragma once

#include <map>
#include <set>
#include <string>

#include "rocm/api/decoding.h"
#include "rocm/hip/spans.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::trace {

struct ProgramBuffer {
  enum class Place : std::uint8_t {
    Device,
    Aperture,  // The device's memory, which the program asked to share with the CPU.
    Host,
    Registered,  // Memory of the program's own, which it may unmap without a call.
  };

  Word number = 0;
  Word address = 0;  // The GPU's.
  Word hostAddress = 0;
  Word size = 0;
  Place place = Place::Device;
  std::string name{};
  Word executable = 0;  // Of a variable.
  bool isPooled = false;
  bool isRuntimes = false;

  bool isOnDevice() const { return place == Place::Device || place == Place::Aperture; }
  bool isHostVisible() const { return place != Place::Device; }
  // A registered range has two addresses.
  Word offsetOf(Word either) const { return either - (either - address < size ? address : hostAddress); }
  fb::MemoryBufferT description() const;
};

class ProgramMemory {
 public:
  // The handles of the machine's CPUs, and of its regions and pools.
  struct Parts {
    void addPool(Word pool, bool isOfCpu, Word globalFlags);

    std::set<Word> cpus;
    std::set<Word> hostPools;
    std::set<Word> fineGrainedPools;
  };

  // Forgets every buffer. Numbers are not used again.
  void restart(Parts parts);

  // For a call that has succeeded. Returns the buffer that it made or opened to the CPU, or null.
  const ProgramBuffer* afterCall(const ApiCall& call, const Span& span);
  const ProgramBuffer& addVariable(Word executable, std::string name, AddressRange range);
  // The buffers that a call is about to end.
  std::vector<const ProgramBuffer*> endedBy(const Function& function, std::span<const Word> args) const;
  void remove(const ProgramBuffer& buffer);

  // A quick test, for data that is searched for addresses. It is true of each buffer's end too.
  bool mayHold(Word word) const { return word >= lowest_ && word <= highest_; }
  // Each gives null if there is no such buffer.
  const ProgramBuffer* find(Word address) const;
  const ProgramBuffer* numbered(Word number) const;

  Word toHost(Word address) const;
  // Never faults. Returns how many bytes could be read.
  std::size_t read(Word address, std::span<std::uint8_t> into) const;

 private:
  const ProgramBuffer& add(ProgramBuffer buffer, const Span& span);
  ProgramBuffer::Place placeIn(Word pool, Word flags, const Span& span) const;
  const ProgramBuffer* openToCpu(Word address);

  Parts parts_;
  std::map<Word, ProgramBuffer> byNumber_;
  std::map<Word, ProgramBuffer*> allocated_;
  std::multimap<Word, ProgramBuffer*>
      registered_;  // They may overlap. Each is here under both its addresses.
  Word longestRegistered_ = 0;
  Word count_ = 0;
  // Smaller numbers are too common in data to be taken for addresses, although a buffer can lie there.
  static constexpr Word kLowestInData = Word{1} << 32;
  Word lowest_ = ~Word{0};
  Word highest_ = 0;
};

}  // namespace hsareplay::trace
