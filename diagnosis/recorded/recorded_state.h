// The signals, queues, copies and handlers that a recorded process had when its trace ends, as the runtime
// saw them. Values are the last samples', so they are to be trusted only if the trace ends with sweeps.
#pragma once

#include <functional>
#include <map>

#include "diagnosis/recorded/unseen_slots.h"
#include "trace/state/summary.h"
#include "trace/state/trace_view.h"

namespace hsareplay::diagnosis {

class RecordedState {
 public:
  // A packet or a copy that would decrement a signal.
  struct Producer {
    trace::EventId event{};
    Word queue = 0;     // 0 for a copy.
    Word position = 0;  // In its ring, or among all copies.
    // Of a copy.
    std::vector<Word> dependencies{};
    protocol::CallSite submitted{};
    bool isUnseen = false;  // The device has not been shown it, and so is not to blame.
  };
  struct Packet {
    trace::EventId event;
    Word position;
    AqlPacket aql;
    trace::PacketLabel label;
    std::optional<trace::EventId> original;  // The program's event, if a handler passed it on.
  };
  struct Signal {
    std::int64_t value = 0;  // As the sampler last saw it, which a sweep without a sample confirms.
    bool exposed = false;
    protocol::CallSite created{};
    protocol::CallSite written{};
    std::deque<Producer> producers{};  // Since the last store.
                                       // The last packet that a tool took it out of, after its queue.
    std::optional<std::pair<Word, Packet>> replacedIn{};

    // Signals count down to 0, and work mostly completes in order: a value of n leaves the last n.
    std::ptrdiff_t unfinished() const { return std::clamp<std::int64_t>(value, 0, std::ssize(producers)); }
  };
  struct Queue {
    Word size = 0;
    Word agent = 0;
    Word read = 0;
    bool isRewritten = false;
    std::deque<Packet> packets;
  };
  struct Handler {
    protocol::HangSnapshot::Handler handler;
    bool running = false;
  };
  struct Thread {
    std::int32_t tid = 0;
    bool called = false;
    bool runsHandlers = false;
    bool samples = false;          // It is the capture library's own.
    protocol::CallSite handler{};  // The registration of the callback that it is in.
  };

  // Gets the state as it was at each device error.
  using ErrorObserver = std::function<void(const RecordedState&, trace::EventId, const fb::DeviceError&)>;

  // Throws Error.
  explicit RecordedState(const trace::TraceSource& source, const ErrorObserver& onError = {});

  // Null unless it is alive.
  const Signal* signal(Word handle) const;
  // Null unless it is the one that the packet named, as handles are reused.
  const Signal* signalOf(const Packet& packet, Word handle) const;

  bool isProvedComplete(const Packet& packet) const;
  // The dependencies that keep a barrier shut.
  std::vector<Word> blockersOf(const Packet& packet) const;
  std::vector<Word> blockersOf(const Producer& copy) const;
  // The signals that a wait or a load looks at.
  std::vector<protocol::HangSnapshot::Awaited> awaitedBy(const trace::OpenCall& call) const;

  trace::TraceView view{trace::TraceView::Of::Runtime};
  std::unordered_map<Word, Signal> signals;
  std::map<Word, Queue> queues;
  std::map<Word, Handler> handlers;  // By their registration's number.
  std::map<trace::ThreadId, Thread> threads;
  std::vector<std::pair<Word, Word>> toolCode;
  std::vector<UnseenSlots::Slot> unseen;

 private:
  void observe(const trace::NestedEvent& nested);
  void observeDetail(const trace::Event& event);
  void observePacket(const trace::NestedEvent& nested);
  void observeEntry(const trace::NestedEvent& nested);
  void observeCallback(const trace::NestedEvent& nested);
  void observeSuccess(const trace::OpenCall& call, Bytes outputs);
  void addProducer(Word signal, Producer producer);
  void deriveReadIndices();
  Word deriveReadIndex(const Queue& queue) const;

  std::unordered_map<Word, std::vector<Word>> groups_;
  Word copies_ = 0;
};

protocol::CallSite callSiteOf(const trace::OpenCall& call);

}  // namespace hsareplay::diagnosis
