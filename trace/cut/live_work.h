// Signals' values, queues' indices, armed handlers, and the packets and copies that may not have completed.
//
// The device's progress is in no event, so work is kept until something proves it complete: its signal is
// seen to drop, or is reused; a later packet of its queue, or work that depended on it, completes; or the
// read index is far past it. A signal's value is the one before the completions that are still kept.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "rocm/aql.h"
#include "trace/cut/kept_event.h"

namespace hsareplay::trace {

class LiveWork {
 public:
  void observe(const NestedEvent& nested);

  // The index of the first packet that restate() gives.
  Word firstIndexOf(Word queue) const;
  // For objects that have just been made.
  void restate(const EventSink& sink) const;

 private:
  // A queue and an index; or 0 and a copy's event.
  using Place = std::pair<Word, Word>;

  struct Signal {
    std::int64_t initial = 0;
    std::int64_t value = initial;
    Origin origin = Origin::Program;
    EventId created{};
    EventId overwritten = created;
    EventId written = created;
    std::deque<Place> producers{};
    std::optional<Word> sample{};
  };
  struct Packet {
    Word index;
    EventId id;
    std::optional<AqlPacket> upper{};
    std::vector<KeptEvent> lower{};  // As it passed the lower tap, or what handlers made of it.
  };
  struct Queue {
    Word size = 0;
    EventId created{};
    std::array<std::optional<Origin>, 2> taps{};  // Whose it is, for each tap that has it.
    bool isRewritten = false;
    Word reserved = 0;
    Word copied = 0;
    Word read = 0;
    std::deque<Packet> packets;
    std::array<std::optional<KeptEvent>, 2> samples;
    std::array<std::map<Word, KeptEvent>, 2> slotSamples;  // That no packet has replaced.
  };
  struct Call {
    OpenCall entry;
    bool hasReturned = false;
  };

  void observeReturn(const OpenCall& call, const NestedEvent& nested);
  void observeWrite(const OpenCall& call, const NestedEvent& nested);
  void observeAction(const OpenCall& call, const NestedEvent& nested);
  void observeWaitAny(const OpenCall& call, const Event& returned);
  void observePacket(const NestedEvent& nested);
  void observeDetail(const NestedEvent& nested);
  void observeCallback(const NestedEvent& nested);
  void unloadCode(Word executable);

  Signal* signalAt(Word handle, EventId asOf);
  void addProducer(Word signal, Place place);
  void see(Word handle, std::int64_t value, EventId asOf);
  void prove(Place place);
  void proveOldest(Signal& signal);
  void noteCompletion(const AqlPacket& packet, Place place, EventId id);
  void noteCompletion(Word signal, std::span<const Word> dependencies, Place place, EventId id);

  AqlPacket stillValid(AqlPacket packet, const Queue& queue, const Packet& kept) const;
  void restateQueue(const EventSink& sink, Word handle, const Queue& queue) const;
  void restateCopy(const EventSink& sink, OpenCall call) const;

  std::unordered_map<Word, Signal> signals_;
  std::map<Word, Queue> queues_;
  std::map<Word, OpenCall> copies_;
  std::map<Word, Call> handlers_;                    // By their registration's number.
  std::multimap<Word, std::pair<Word, Word>> code_;  // By executable: start and size.
  std::vector<Place> toProve_;
  bool storesAreWrapped_ = false;
  EventId lastSweep_{};
};

}  // namespace hsareplay::trace
