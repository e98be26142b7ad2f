// The packets that have been handed to the device, from the doorbell until the read index passes them. They
// are checked as they come in, and their signals are claimed, so that a misuse shows at the call that
// commits it, however far the device has got by then.
#pragma once

#include <deque>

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

 private:
  std::string nameOf(const LedgerEntry& entry) const;
  void check(const LedgerEntry& entry) const;

  Device& device_;
  const Ring& ring_;
  const Word queue_;
  Word first_ = 0;
  std::deque<LedgerEntry> entries_;
  std::map<Word, trace::PacketLabel> labels_;
};

}  // namespace hsareplay::mock
