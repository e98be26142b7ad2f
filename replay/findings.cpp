#include "replay/findings.h"

#include <fmt/core.h>

#include <set>

#include "replay/plan/call_plan.h"
#include "trace/event_text.h"
#include "trace/value_text.h"

namespace hsareplay::replay {
namespace {

using namespace trace;
using mock::PendingWork;
using State = PendingWork::State;

// Findings are rare, so the trace is read again for their words.
struct Excerpt {
  HandleNames names;
  std::map<EventId, std::string> texts;

  Excerpt(const TraceSource& source, const std::set<EventId>& events) {
    TraceReader reader(source);
    CallStacks stacks(reader);
    while (texts.size() < events.size()) {
      const std::optional<NestedEvent> nested = stacks.next();
      if (!nested) break;
      names.observe(nested->event);
      if (!events.contains(nested->id)) continue;
      std::string text = eventText(*nested, names);
      text.resize(std::min(text.size(), text.find('\n')));
      texts[nested->id] = text.starts_with("> ") ? text.substr(2) : text;
    }
  }
};

class WaitList {
 public:
  WaitList(const TraceSource& source, Stage& stage, const std::vector<const Step*>& blocked)
      : stage_(stage), pending_(stage.backend.control->pendingWork()), excerpt_(source, eventsOf(blocked)) {
    for (const Step* step : blocked) addThread(*step);
    while (!signalsToVisit_.empty() || !workToVisit_.empty()) {
      for (const Word signal : std::exchange(signalsToVisit_, {})) addSignal(signal);
      for (const PendingWork* work : std::exchange(workToVisit_, {})) addWork(*work);
    }
  }

  std::vector<Wait> take() && { return std::move(waits_); }

 private:
  // The last event of all, if the recording itself is stuck: its objects may have been made after its waits
  // began.
  std::set<EventId> eventsOf(const std::vector<const Step*>& blocked) const {
    std::set<EventId> events;
    for (const Step* step : blocked) {
      events.insert(step->event);
      if (step->outcome.returned) events.insert(step->outcome.event);
      if (step->stuck) events.insert(EventId{stage_.survey.summary.events - 1});
    }
    return events;
  }

  std::string name(Type type, Word live) const {
    return excerpt_.names(type, stage_.board.recordedHandleOf(live));
  }

  std::string name(const PendingWork& work) const {
    if (work.queue == 0) return fmt::format("copy#{}", work.index);
    std::string place = fmt::format("{}[{}]", name(Type::Queue, work.queue), work.index);
    if (work.state == State::Unpublished) return place;
    const std::string* kernel = work.packet.isDispatch()
                                    ? excerpt_.names.kernelAt(stage_.board.recordedHandleOf(
                                          work.packet.words[AqlPacket::kKernelObject]))
                                    : nullptr;
    return kernel != nullptr ? fmt::format("{} (kernel {})", place, trace::quoted(demangle(*kernel)))
                             : fmt::format("{} ({})", place, work.packet.typeName());
  }

  void waitForSignal(std::string waiter, Word signal, std::string reason) {
    waits_.push_back({std::move(waiter), name(Type::Signal, signal), std::move(reason)});
    if (seenSignals_.insert(signal).second) signalsToVisit_.push_back(signal);
  }

  void waitForWork(std::string waiter, const PendingWork& work, std::string reason) {
    waits_.push_back({std::move(waiter), name(work), std::move(reason)});
    if (seenWork_.insert(&work).second) workToVisit_.push_back(&work);
  }

  const PendingWork* oldestIn(Word queue) const {
    const auto found = std::ranges::find_if(pending_, [&](const PendingWork& work) {
      return work.queue == queue && work.state != State::Behind;
    });
    return found == pending_.end() ? nullptr : &*found;
  }

  void addObjects(const std::string& waiter, const Step& step, const std::string& reason) {
    for (const Patch& patch : step.patches) {
      const Object* object = patch.object.get();
      if (object == nullptr) continue;
      if (object->type == Type::Queue) {
        const PendingWork* work = oldestIn(object->live);
        if (work != nullptr) return waitForWork(waiter, *work, reason);
        return waits_.push_back({waiter, name(Type::Queue, object->live), reason});
      }
      if (object->type == Type::Signal) waitForSignal(waiter, object->live, reason);
      if (object->type != Type::SignalGroup) continue;
      for (const ObjectPtr& member : object->members) waitForSignal(waiter, member->live, reason);
    }
  }

  void addThread(const Step& step) {
    const std::string waiter = fmt::format("thread {}", number(step.thread));
    const char* doing = step.kind == StepKind::StuckPolls ? "it keeps calling"
                        : step.kind == StepKind::Packet   ? "the ring has no room for"
                                                          : "it is in";
    const std::string reason =
        fmt::format("{} {}, event {}", doing, excerpt_.texts[step.event], number(step.event));
    const std::size_t before = waits_.size();
    addObjects(waiter, step, reason);
    for (const Step& poll : step.polls) addObjects(waiter, poll, reason);
    if (step.kind == StepKind::Callback && step.registration && step.registration->signal)
      waitForSignal(waiter, step.registration->signal->live,
                    fmt::format("the handler of event {} has not fired", number(step.event)));
    if (waits_.size() == before) waits_.push_back({waiter, "the runtime", reason});
  }

  void addSignal(Word signal) {
    const std::optional<Value> value = stage_.backend.control->signalValue(signal);
    const std::string state = value ? fmt::format("its value is {}", *value) : "it has been destroyed";
    // The first in each queue stands for any later ones.
    std::set<Word> queues;
    for (const PendingWork& work : pending_) {
      if (work.completion == signal && queues.insert(work.queue).second)
        waitForWork(name(Type::Signal, signal), work, state + ", and that would decrement it");
    }
    if (queues.empty())
      waits_.push_back(
          {name(Type::Signal, signal), "nobody", state + ", and no packet or copy will change it"});
  }

  void addWork(const PendingWork& work) {
    switch (work.state) {
      case State::Blocked:
        for (const Word signal : work.blockers) waitForSignal(name(work), signal, "it depends on it");
        break;
      case State::Behind:
        if (const PendingWork* first = oldestIn(work.queue))
          waitForWork(name(work), *first, "it comes after it");
        break;
      case State::Held:
        waits_.push_back(
            {name(work), "the device",
             "inferred: nothing blocked it in the recording, and nothing shows that it completed", true});
        break;
      case State::Unpublished:
        waits_.push_back(
            {name(work), "its producer", "the doorbell was rung, but the slot was never filled"});
        break;
      case State::NotRung:
        waits_.push_back({name(work), "its producer", "the doorbell was never rung for it"});
        break;
      case State::Running: waits_.push_back({name(work), "the device", "it is running"}); break;
    }
  }

  Stage& stage_;
  std::vector<PendingWork> pending_;
  Excerpt excerpt_;
  std::vector<Wait> waits_;
  std::set<Word> seenSignals_;
  std::set<const PendingWork*> seenWork_;
  std::vector<Word> signalsToVisit_;
  std::vector<const PendingWork*> workToVisit_;
};

}  // namespace

Divergence describeMismatch(const TraceSource& source, const Mismatch& mismatch) {
  const Function* function = findFunction(mismatch.function);
  return {mismatch.event,
          mismatch.thread,
          function != nullptr ? std::string(function->name) : "",
          Excerpt(source, {mismatch.entry}).texts[mismatch.entry],
          mismatch.field,
          mismatch.recorded,
          mismatch.replayed};
}

std::vector<Wait> describeWaits(const TraceSource& source, Stage& stage,
                                const std::vector<const Step*>& blocked) {
  return WaitList(source, stage, blocked).take();
}

}  // namespace hsareplay::replay
