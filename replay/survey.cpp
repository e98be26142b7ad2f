#include "replay/survey.h"

#include "replay/recorded/trace_scene.h"
#include "trace/pointees.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

class Surveyor {
 public:
  Surveyor(const TraceSource& source, const ReplayOptions& options) : source_(source) {
    survey_.options = options;
  }

  Survey run() && {
    Summarizer summarizer(source_);
    TraceView view = survey_.view();
    while (const std::optional<NestedEvent> nested = summarizer.next()) {
      if (const std::optional<NestedEvent> seen = view.see(*nested)) observe(*seen);
    }
    survey_.summary = std::move(summarizer).finish();
    for (const CallInFlight& open : survey_.summary.inFlight) {
      if (!open.pollResult) survey_.longCalls[open.call.id].packets = packetsIn(open.call);
    }
    if (survey_.summary.isStuck()) surveyEnd(RecordedState(source_));
    return std::move(survey_);
  }

 private:
  struct PacketCount {
    EventId call{};
    std::uint32_t packets = 0;
  };

  void surveyEnd(const RecordedState& state) {
    survey_.holds = inferHolds(state, survey_.summary);
    if (!survey_.options.recordedTool) return;
    for (const auto& [handle, queue] : state.queues) {
      if (queue.isRewritten) survey_.rewrittenQueues.insert(handle);
    }
    std::ranges::copy_if(stuckThreads(state, survey_.summary), std::back_inserter(survey_.threadsInTool),
                         [](const Scene::Thread& thread) { return thread.inTool; });
  }

  std::uint32_t packetsIn(const OpenCall& call) {
    const PacketCount& count = packetCounts_[call.thread];
    return count.call == call.id ? count.packets : 0;
  }

  void observe(const NestedEvent& nested) {
    const Event& event = nested.event;
    if (event.kind == Kind::Return && nested.entry != nullptr) {
      if (number(nested.id) - number(nested.entry->id) >= Survey::kLookAhead)
        survey_.longCalls[nested.entry->id] = {true,
                                               nested.id,
                                               resultOf(event),
                                               {event.data.begin(), event.data.end()},
                                               packetsIn(*nested.entry)};
      if (!event.data.empty()) noteCodeSource(event, nested.entry->id);
    } else if (event.kind == Kind::Packet && nested.parent != nullptr) {
      PacketCount& count = packetCounts_[event.thread];
      count = {nested.parent->id, packetsIn(*nested.parent) + 1};
    } else if (const auto* code = factOf<fb::CodeObject>(event)) {
      noteCode(unpack(*code));
    } else if (factOf<fb::ThreadEnd>(event) != nullptr) {
      packetCounts_.erase(event.thread);
    }
  }

  void noteCodeSource(const Event& event, EventId entry) {
    const Function& function = describe(event.function);
    if (function.arity == 0) return;
    const Type type = function.params().back().type;
    if (function.params().back().lifetime == Lifetime::Created &&
        (type == Type::Reader || type == Type::CodeObject))
      sources_[{type == Type::Reader,
                elementOf(Pointees::outputs(function, event.data)[function.arity - 1], type)}] = entry;
  }

  // Code that is loaded for several GPUs has the same symbols each time.
  void noteCode(fb::CodeObjectT code) {
    const auto source = sources_.find({code.from_reader, code.source});
    if (source == sources_.end()) return;
    const auto known = survey_.code.find(source->second);
    if (known == survey_.code.end()) {
      survey_.code[source->second] = std::move(code);
    } else if (known->second.loaded == code.loaded && code.part == known->second.part + 1) {
      known->second.part = code.part;
      std::ranges::move(code.symbols, std::back_inserter(known->second.symbols));
    }
  }

  const TraceSource& source_;
  Survey survey_;
  PerThread<PacketCount> packetCounts_;
  std::map<std::pair<bool, Word>, EventId> sources_;
};

}  // namespace

Survey survey(const TraceSource& source, const ReplayOptions& options) {
  return Surveyor(source, options).run();
}

}  // namespace hsareplay::replay
