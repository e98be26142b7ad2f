// Asynchronous copies. An engine takes its copies strictly in turn, so one that waits for a signal holds up
// those behind it. Bytes move when a copy ends, not when it is submitted.
#pragma once

#include <deque>
#include <set>

#include "mock_hsa/device/device.h"

namespace hsareplay::mock {

struct Copy {
  Word bytes() const;
  void moveBytes() const;

  std::vector<Transfer> transfers;
  bool swaps = false;  // The two sides of each transfer exchange their bytes.
  std::vector<Word> dependencies;
  Word completion = 0;
  Word originalCompletion = 0;  // The program's signal, if a tool has put another in its place.
  Word number = 0;
  bool held = false;
  Nanoseconds duration = 0;  // 0 for a duration that DeviceClock draws.
  CallSite submitted;
  Word passableUntil = 0;  // In a replay, a copy with an earlier event than this may really have come first.
  std::vector<Word> playbackTickets;
  std::size_t dependenciesMet = 0;  // They are checked one after the other.
};

class CopyEngine final : private Actor, private SignalWatcher {
 public:
  explicit CopyEngine(Device& device) : device_(device) {}
  ~CopyEngine() { halt(); }

  bool idle() const { return copies_.empty(); }
  void submit(Copy copy);
  void halt();
  void listUnfinished(std::vector<protocol::HangSnapshot::Work>& all, Word engine) const;

 private:
  void step() override;
  void signalChanged() override { context_.scheduler().wake(*this); }
  bool isReady(Copy& copy);
  bool bringReadyCopyToFront();
  void finish();

  Device& device_;
  Context& context_ = device_.context;
  std::deque<Copy> copies_;
  std::optional<Word> startTime_;
  Watch watch_{*this};
  Backoff backoff_;
};

// Every engine of the machine, made when it is first used.
class CopyEngines {
 public:
  // An agent's ordinal, and an engine's number in it.
  using Id = std::pair<Word, Word>;

  explicit CopyEngines(Device& device) : device_(device) {}

  void submit(Id engine, Copy copy);
  // ROCr gives each copy between host buffers a thread of its own.
  void submitOnHost(Copy copy);
  bool idle(Id engine) const;

  void holdNext(Word completion) { toHold_.insert(completion); }
  void timeNext(Word completion, Nanoseconds duration) { durations_[completion] = duration; }
  void overlap(Word entry, Word returned) { overlapped_[entry] = returned; }
  void halt();
  void listUnfinished(std::vector<protocol::HangSnapshot::Work>& work) const;

 private:
  Device& device_;
  std::map<Id, CopyEngine> engines_;
  std::set<Word> toHold_;
  std::map<Word, Nanoseconds> durations_;
  std::map<Word, Word> overlapped_;  // The events of the recorded calls' returns, by those of their entries.
  Word submitted_ = 0;
};

}  // namespace hsareplay::mock
