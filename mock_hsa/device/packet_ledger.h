// The packets that have been handed to the device, from the doorbell until the read index passes them. They
// are checked as they come in, and their signals are claimed, so that a misuse shows at the call that
// commits it, however far the device has got by then.
#pragma once

#include <deque>
#include <unordered_map>

#include "mock_hsa/device/device.h"
#include "mock_hsa/device/ring.h"

namespace hsareplay::mock {

// The fields are those of trace::Scene::Work.
struct LedgerEntry {
  trace::AqlPacket packet{};
  Word index = 0;
  std::uint32_t part = 0;
  Origin origin = Origin::Program;
  bool rewritten = false;
  Word originalCompletion = 0;
  Deed submitted{};
};

// Why a GPU could not run the packet; empty if it could. Its signals are not looked at.
std::string flawOf(const trace::AqlPacket& packet, const Loader& loader);

class PacketLedger {
 public:
  PacketLedger(Device& device, const Ring& ring, Word queue) : device_(device), ring_(ring), queue_(queue) {}

  Word first() const { return first_; }
  Word end() const { return first_ + entries_.size(); }
  const LedgerEntry& operator[](Word index) const { return entries_[index - first_]; }

  void add(const LedgerEntry& entry);
  // Adds the valid packets that follow in the ring, below `end`.
  void addFromRing(Word end, const Deed& doorbell);
  // For a packet that is still to come from the ring.
  void label(Word position, const trace::PacketLabel& label) { labels_[position] = label; }
  // Frees the slots below `end`.
  void retire(Word end);

  trace::Scene::Work describe(const LedgerEntry& entry, trace::Scene::Work::State state) const;

  // A tool has taken the entry's original completion signal out of it.
  void noteTaking(const LedgerEntry& entry);
  // The packet that the signal was taken from, if nothing has happened to the signal since.
  std::optional<trace::Scene::Work> takerOf(Word signal) const;

 private:
  struct Taking {
    LedgerEntry entry;
    Word serial = 0;
    Word lastWrite = 0;
    Value value = 0;
  };

  std::string nameOf(const LedgerEntry& entry) const;
  void check(const LedgerEntry& entry) const;

  Device& device_;
  const Ring& ring_;
  const Word queue_;
  Word first_ = 0;
  std::deque<LedgerEntry> entries_;
  std::map<Word, trace::PacketLabel> labels_;
  std::unordered_map<Word, Taking> takings_;  // By signal.
};

}  // namespace hsareplay::mock
