// Random programs run on a model of a device until they hang. The model knows what has completed, and a trace
// that has lost its front must be diagnosed like the whole one.
#include <gmock/gmock.h>

#include <random>
#include <regex>

#include "diagnosis/recorded/trace_diagnosis.h"
#include "tests/unit/event_script.h"
#include "trace/cut/checkpoint.h"

namespace hsareplay::test {
namespace {

class RandomProgram : public EventScript {
 public:
  // Odd seeds run under a tool.
  explicit RandomProgram(unsigned seed) : random_(seed), hasTool_(seed % 2 == 1) {
    if (hasTool_) wrap({hsa_queue_create});
    for (const Word queue : kQueues) hasTool_ ? createInterceptedQueue(queue) : createQueue(queue);
    for (int step = 0; step < 60; ++step) takeStep();
    for (int step = 0; step < 400; ++step) runDevice();
    hang();
  }

  // Whether the packet at that position of a hardware ring had completed when the trace ended.
  bool hasCompleted(Word queue, Word position) const { return rings_.at(queue).jobs.at(position).isDone; }

  std::size_t finalWait = 0;

 private:
  static constexpr std::array<Word, 2> kQueues{0x10000, 0x20000};

  struct Job {
    AqlPacket packet;  // A copy is held as a barrier.
    bool isEndless = false;
    bool isDone = false;
  };
  struct Ring {
    std::vector<Job> jobs;
    Word submitted = 0;
    Word read = 0;
    Word sampledRead = 0;
  };
  struct Value {
    Word now = 0;
    Word sampled = 0;
    bool isFree = true;  // No work that names the signal can still decrement it.
  };

  bool oneIn(unsigned count) { return random_() % count == 0; }
  Word anySignal() { return 0x1000 + random_() % 6 * 0x40; }
  Word anyDependency() {
    const Word signal = anySignal();
    return values_.contains(signal) ? signal : 0;
  }
  bool isShut(const AqlPacket& packet) const {
    return !packet.isReleased([&](Word signal) { return asSigned(values_.at(signal).now); });
  }

  bool isAwaited(Word signal) const {
    const auto awaits = [&](const Job& job) {
      return !job.isDone && std::ranges::count(job.packet.dependencies(), signal) > 0;
    };
    return std::ranges::any_of(copies_, awaits) || std::ranges::any_of(rings_, [&](const auto& ring) {
             return std::ranges::any_of(ring.second.jobs, awaits);
           });
  }

  // A signal that is ready for new work, or 0. One in eight is counted too high, which is a planted bug.
  Word armedSignal() {
    const Word signal = anySignal();
    const Word value = oneIn(8) ? 2 : 1;
    if (values_.contains(signal)) {
      if (!values_[signal].isFree || isAwaited(signal)) return 0;
      if (oneIn(2)) {
        store(signal, value);
        values_[signal] = {value, values_[signal].sampled, false};
        return signal;
      }
      call(hsa_signal_destroy, {signal});
    }
    createSignal(signal, value);
    values_[signal] = {value, value, false};
    return signal;
  }

  Word toolsSignal() {
    const Word signal = 0x100000 + 0x40 * toolSignals_++;
    becomeTool();
    createSignal(signal, 1);
    becomeProgram();
    values_[signal] = {1, 1, false};
    return signal;
  }

  void launch(AqlPacket packet) {
    const Word queue = kQueues.at(random_() % kQueues.size());
    Ring& ring = rings_[queue];
    const Word index = ring.submitted++;
    call(hsa_queue_add_write_index_screlease, {queue, 1}, index);
    submit(queue, index, packet);
    std::vector<AqlPacket> written;
    if (hasTool_ && packet.isDispatch()) {
      if (oneIn(2)) written.push_back(barrierPacket(0, toolsSignal()));
      const Word original = std::exchange(packet.words[AqlPacket::kCompletion], toolsSignal());
      if (!oneIn(10)) toPassOn_[packet.completion()] = original;
    }
    written.push_back(packet);
    if (hasTool_) rewrite(queue, index, written);
    for (const AqlPacket& one : written) ring.jobs.push_back({one, one.isDispatch() && oneIn(15)});
  }

  void complete(Job& job) {
    if (job.isDone || job.isEndless) return;
    job.isDone = true;
    const Word signal = job.packet.completion();
    if (signal != 0) --values_[signal].now;
  }

  void runDevice() {
    for (Job& copy : copies_) {
      if (!copy.isDone && !isShut(copy.packet) && oneIn(2)) complete(copy);
    }
    for (auto& [handle, ring] : rings_) {
      const std::span launched = std::span(ring.jobs).first(ring.read);
      for (Job& job : launched) {
        if (oneIn(2)) complete(job);
      }
      if (ring.read == ring.jobs.size()) continue;
      Job& next = ring.jobs[ring.read];
      if (isShut(next.packet) ||
          (next.packet.hasBarrierBit() && !std::ranges::all_of(launched, &Job::isDone)))
        continue;
      ++ring.read;
      if (!next.packet.isDispatch()) complete(next);
    }
    std::erase_if(toPassOn_, [&](const auto& signals) { return passOn(signals.first, signals.second); });
  }

  bool passOn(Word own, Word original) {
    if (values_[own].now != 0 || oneIn(2)) return false;
    becomeTool();
    load(own, 0);
    if (original != 0) call(hsa_signal_subtract_screlease, {original, 1});
    if (original != 0) --values_[original].now;
    becomeProgram();
    return true;
  }

  void sampleAndSweep() {
    onThread(9);
    for (auto& [signal, value] : values_) {
      if (std::exchange(value.sampled, value.now) != value.now) sample(signal, value.now);
    }
    for (auto& [queue, ring] : rings_) {
      const Word read = hasTool_ ? ring.submitted : ring.read;
      if (std::exchange(ring.sampledRead, read) != read) sampleQueue(queue, read, ring.submitted);
    }
    sweep();
    onThread(0);
  }

  void takeStep() {
    const Word dependency = anyDependency();
    switch (random_() % 8) {
      case 0:
      case 1: return launch(kernelPacket(oneIn(3) ? 0 : armedSignal(), !oneIn(4)));
      case 2: {
        const Word completion = oneIn(2) ? 0 : armedSignal();
        return launch(barrierPacket(dependency != completion ? dependency : 0, completion));
      }
      case 3:
        if (const Word completion = armedSignal()) {
          const Word needed = dependency != completion ? dependency : 0;
          copy(completion, std::vector<Word>(needed != 0 ? 1 : 0, needed));
          copies_.push_back({barrierPacket(needed, completion)});
        }
        return;
      case 4:
        if (dependency == 0) return;
        load(dependency, values_[dependency].now);
        values_[dependency].isFree = values_[dependency].now == 0;
        return;
      case 5: return oneIn(4) ? sampleAndSweep() : runDevice();
      default: return runDevice();
    }
  }

  void hang() {
    Word awaited = 0;
    for (int attempt = 0; attempt < 20 && (awaited == 0 || values_[awaited].now == 0); ++attempt)
      awaited = anyDependency();
    if (awaited == 0 || values_[awaited].now == 0) createSignal(awaited = 0x800, 1);
    finalWait = events.size();
    enter(hsa_signal_wait_scacquire, {awaited, static_cast<Word>(Condition::Equal), 0, ~Word{0}});
    for (int sweeps = 0; sweeps < 15; ++sweeps) sampleAndSweep();
  }

  std::mt19937 random_;
  bool hasTool_;
  std::map<Word, Value> values_;
  std::map<Word, Ring> rings_;
  std::vector<Job> copies_;
  std::map<Word, Word> toPassOn_;  // The program's signal, by the tool's that replaced it.
  Word toolSignals_ = 0;
};

TraceSource withoutFront(const std::vector<OwnedEvent>& events, std::size_t first) {
  Buffer file;
  fb::HeaderT header;
  header.first_event = first;
  TraceWriter writer([&](std::uint64_t, Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); },
                     header);
  Checkpointer checkpointer;
  std::size_t next = 0;
  while (next < first || !checkpointer.allowsCut()) checkpointer.observe(events[next++].view());
  if (first > 0) checkpointer.write(writer);
  for (; next < events.size(); ++next) writer.append(events[next].view());
  writer.finish(endingWith(fb::Reason::TimedOut));
  return TraceSource::fromBytes("cut", std::move(file));
}

// The cause and the wait graph. Signals and copies are counted from a trace's start, so they are numbered
// again in the order in which the graph names them.
std::string diagnosisOf(const TraceSource& source) {
  const diagnosis::Report report = diagnosis::diagnoseTrace(source);
  std::string graph;
  for (const diagnosis::Wait& wait : report.waits) graph += wait.waiter + " -> " + wait.waitsFor + '\n';
  std::string text = std::string(nameOf(report.cause)) + '\n';
  std::map<std::string, std::size_t> numbers;
  static const std::regex kCounted("(signal|copy)#[0-9]+");
  for (std::smatch match; std::regex_search(graph, match, kCounted); graph = match.suffix()) {
    const std::size_t place = numbers.emplace(match.str(), numbers.size()).first->second;
    text += match.prefix().str() + match.str(1) + '#' + std::to_string(place);
  }
  return text + graph;
}

TEST(Checkpoint, RestatesTheMappingsThatRemainWithTheHandlesThatTheyUse) {
  using enum FunctionId;
  constexpr Word kBase = 0x100000;
  constexpr Word kPage = 0x1000;
  EventScript script;
  script.call(hsa_amd_vmem_address_reserve, {1, 2 * kPage}, 0, kBase);
  for (const Word page : {0, 1}) {
    script.call(hsa_amd_vmem_handle_create, {0, kPage}, 0, 7);
    script.call(hsa_amd_vmem_map, {kBase + page * kPage, kPage, 0, 7});
    script.call(hsa_amd_vmem_handle_release, {7});
  }
  script.call(hsa_amd_vmem_unmap, {kBase, kPage});
  std::vector<std::pair<FunctionId, Word>> calls;
  for (const OwnedEvent& event : readEvents(withoutFront(script.events, script.events.size()))) {
    if (event.kind == Kind::Enter && !event.words.empty()) calls.emplace_back(event.function, event.words[0]);
  }
  EXPECT_EQ(calls, (decltype(calls){{hsa_amd_vmem_address_reserve, 1},
                                    {hsa_amd_vmem_handle_create, 0},
                                    {hsa_amd_vmem_map, kBase + kPage}}));
}

TEST(Checkpoint, KeepsACopyThatAToolPassedOn) {
  using enum FunctionId;
  constexpr Word kDone = 0x1000;
  EventScript script;
  script.wrap({hsa_amd_memory_async_copy});
  script.createSignal(kDone, 1);
  script.enter(hsa_amd_memory_async_copy, {0, 0, 0, 0, 8, 0, 0, kDone});
  script.become(Origin::Program, Tap::Lower);
  script.copy(kDone);
  script.becomeProgram();
  script.leave(hsa_amd_memory_async_copy);
  const std::size_t wait = script.events.size();
  script.enter(hsa_signal_wait_scacquire, {kDone, static_cast<Word>(Condition::Equal), 0, ~Word{0}});
  for (int sweeps = 0; sweeps < 15; ++sweeps) script.sweep();
  for (const std::size_t first : {std::size_t{0}, wait})
    EXPECT_THAT(diagnosisOf(withoutFront(script.events, first)),
                ::testing::HasSubstr("copy#1 -> the device"));
}

constexpr unsigned kPrograms = 200;

TEST(RandomHangs, ATraceWithoutItsFrontGetsTheDiagnosisOfTheWholeOne) {
  std::set<std::string> causes;
  for (unsigned seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram program(seed);
    const std::string whole = diagnosisOf(withoutFront(program.events, 0));
    causes.insert(whole.substr(0, whole.find('\n')));
    for (const std::size_t first :
         {program.finalWait / 3, program.finalWait * 2 / 3, program.finalWait, program.events.size() - 12})
      EXPECT_EQ(diagnosisOf(withoutFront(program.events, first)), whole)
          << "seed " << seed << ", from event " << first;
  }
  EXPECT_THAT(causes, ::testing::IsSupersetOf({"device", "unsatisfiable"}));
}

TEST(RandomHangs, NoPacketIsTakenAsCompleteUnlessItIsAndNoneWhoseSignalDroppedIsKept) {
  for (unsigned seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram program(seed);
    TraceState state(Tracking::Completion);
    Nesting nesting;
    std::uint64_t id = 0;
    for (const OwnedEvent& owned : program.events) {
      const Event event = owned.view();
      state.observe(nesting.see(event, EventId{id++}));
    }
    for (const auto& [handle, queue] : state.queues()) {
      for (Word position = 0; position < queue.nextPosition; ++position) {
        const TracedPacket* packet = queue.packetAt(position);
        const bool isProved = packet == nullptr || packet->isComplete;
        if (!isProved && packet->aql.completion() == 0) continue;
        EXPECT_EQ(isProved, program.hasCompleted(handle, position))
            << "seed " << seed << ", position " << position;
      }
    }
  }
}

}  // namespace
}  // namespace hsareplay::test
