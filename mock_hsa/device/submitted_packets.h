// The packets that have been handed to the device, from the doorbell until the read index passes them. They
// are checked as they come in, and their signals are claimed, so that a misuse shows at the call that
// commits it, however far the device has got by then.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "mock_hsa/device/device.h"
#include "mock_hsa/device/ring.h"

namespace hsareplay::mock {

struct SubmittedPacket {
  AqlPacket packet{};
  trace::PacketLabel label{};
  CallSite submitted{};
  // Of a live program's dispatch. A replay's are known from its trace.
  std::shared_ptr<const protocol::HangSnapshot::UserTerms> terms{};
};

// Why a GPU could not run the packet; empty if it could. Its signals are not looked at.
std::string malformationOf(const AqlPacket& packet, const Loader& loader);

class SubmittedPackets {
 public:
  SubmittedPackets(Device& device, const Ring& ring, Word queue)
      : device_(device), ring_(ring), queue_(queue) {}

  Word first() const { return first_; }
  Word end() const { return first_ + entries_.size(); }
  const SubmittedPacket& operator[](Word index) const { return entries_[index - first_]; }

  void add(const SubmittedPacket& entry);
  // Adds the valid packets that follow in the ring, below `end`.
  void addFromRing(Word end, const CallSite& doorbell);
  // Labels a packet that has not been read from the ring yet.
  void label(Word position, const trace::PacketLabel& label) { labels_[position] = label; }
  // Frees the slots below `end`.
  void retire(Word end);

  protocol::HangSnapshot::Work describe(const SubmittedPacket& entry,
                                        protocol::HangSnapshot::Work::State state) const;

  // Records that a tool replaced the packet's completion signal.
  void noteSwappedSignal(const SubmittedPacket& entry);
  // The packet in which a tool replaced this completion signal, unless the signal has changed since.
  std::optional<protocol::HangSnapshot::Work> takerOf(Word signal) const;

 private:
  struct SwappedSignal {
    SubmittedPacket entry;
    Word serial = 0;
    Word lastWrite = 0;
    Value value = 0;
  };

  std::string nameOf(const SubmittedPacket& entry) const;
  void check(const SubmittedPacket& entry) const;

  Device& device_;
  const Ring& ring_;
  const Word queue_;
  Word first_ = 0;
  std::deque<SubmittedPacket> entries_;
  std::map<Word, trace::PacketLabel> labels_;
  std::unordered_map<Word, SwappedSignal> swappedSignals_;  // By signal.
};

}  // namespace hsareplay::mock
