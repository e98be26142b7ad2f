// A real runtime can be neither told nor asked anything beyond its API.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "protocol/control.h"

namespace hsareplay::replay {

class RealControl final : public protocol::Control {
 public:
  std::uint32_t threadNumber() override { return threads_++; }
  protocol::HangSnapshot snapshot() override {
    protocol::HangSnapshot snapshot;
    snapshot.threads.resize(threads_);
    for (std::uint32_t i = 0; i < snapshot.threads.size(); ++i)
      snapshot.threads[i].host = {.number = i, .wait = HostWait::Unseen};
    return snapshot;
  }
  void whileStill(const std::function<void()>& function) override { function(); }

  void setMachine(const trace::Machine& /*machine*/) override {}
  void setScript(const protocol::Script& /*script*/) override {}
  void beginSchedule() override {}
  void actFor(trace::EventId /*event*/, trace::Origin /*origin*/) override {}
  void number(Word /*handle*/, Word /*ordinal*/) override {}
  void labelPacket(Word /*queue*/, Word /*position*/, const trace::PacketLabel& /*label*/) override {}
  void holdPacket(Word /*queue*/, const trace::PacketLabel& /*packet*/, bool /*launches*/) override {}
  void holdCopy(Word /*signal*/) override {}
  void timePacket(Word /*queue*/, const trace::PacketLabel& /*packet*/, Nanoseconds /*duration*/) override {}
  void timeCopy(Word /*signal*/, Nanoseconds /*duration*/) override {}
  void raise(const protocol::RecordedGpuFault& /*recorded*/) override {}
  void awaitStall() override {}
  void interrupt() override {}
  std::optional<protocol::Violation> violation() override { return std::nullopt; }
  bool callsAreWatched() override { return true; }
  Word digest() override { return 0; }
  Word dispatches() override { return 0; }

 private:
  std::atomic<std::uint32_t> threads_{0};
};

}  // namespace hsareplay::replay
