#include "diagnosis/graph/snapshot_index.h"

#include "rocm/hip/collectives.h"

namespace hsareplay::diagnosis {

using protocol::HangSnapshot;

SnapshotIndex::SnapshotIndex(const HangSnapshot& snapshot) : snapshot_(snapshot) {
  for (const HangSnapshot::Signal& signal : snapshot.signals) signals_[signal.handle] = &signal;
  for (const HangSnapshot::Work& work : snapshot.work) {
    const Lane lane = laneOf(work);
    if (work.label.rewritten && work.label.originalCompletion != 0)
      rewrites_[work.label.originalCompletion].try_emplace(lane, &work);
    if (work.state == HangSnapshot::Work::State::Withheld) continue;
    if (work.completion != 0) producers_[work.completion].try_emplace(lane, &work);
    lanes_[lane].push_back(&work);
    if (work.state == HangSnapshot::Work::State::Behind) continue;
    // Of kernels that overlap, one that will end is not what holds the others up.
    const HangSnapshot::Work*& head = heads_[lane];
    // Nor is any kernel, where a barrier that does not wait for it is shut.
    const bool isShut = work.state == HangSnapshot::Work::State::Blocked && !work.packet.hasBarrierBit();
    if (head == nullptr || (isShut && head->packet.isDispatch() && head->blockers.empty()) ||
        (head->state == HangSnapshot::Work::State::Running && work.state < HangSnapshot::Work::State::Behind))
      head = &work;
  }
  for (const HangSnapshot::Work& work : snapshot.work) {
    // rocprofiler-sdk's gates have their own signal as completion too.
    const auto needsHost = [&](Word gate) {
      return std::ranges::all_of(producersOf(gate), [&](const HangSnapshot::Work* producer) {
        return std::ranges::count(producer->packet.dependencies(), gate) > 0;
      });
    };
    if (work.label.origin == trace::Origin::Tool && std::ranges::any_of(unmetDependencies(work), needsHost))
      firstGates_.try_emplace(laneOf(work), &work);
  }
}

std::vector<Word> SnapshotIndex::unmetDependencies(const HangSnapshot::Work& work) const {
  if (!work.blockers.empty()) return work.blockers;
  std::vector<Word> unmet;
  if (work.state != HangSnapshot::Work::State::Behind && work.state != HangSnapshot::Work::State::Parked)
    return unmet;
  for (const Word handle : work.packet.dependencies()) {
    const HangSnapshot::Signal* dependency = signal(handle);
    if (dependency != nullptr && !work.packet.accepts(dependency->value)) unmet.push_back(handle);
  }
  return unmet;
}

bool SnapshotIndex::isForked() const {
  return std::ranges::any_of(snapshot_.threads, [](const HangSnapshot::Thread& thread) {
    return thread.host.wait == HostWait::OnlyInParent;
  });
}

const HangSnapshot::Thread* SnapshotIndex::thread(std::uint32_t number) const {
  const auto found = std::ranges::find(snapshot_.threads, number,
                                       [](const HangSnapshot::Thread& one) { return one.host.number; });
  return found != snapshot_.threads.end() ? &*found : nullptr;
}

const HangSnapshot::Thread* SnapshotIndex::handlerThread() const {
  const auto found = std::ranges::find_if(snapshot_.threads, &HangSnapshot::Thread::runsHandlers);
  return found != snapshot_.threads.end() ? &*found : nullptr;
}

const HangSnapshot::Signal* SnapshotIndex::signal(Word handle) const {
  const auto found = signals_.find(handle);
  return found != signals_.end() ? found->second : nullptr;
}

const HangSnapshot::Queue* SnapshotIndex::queue(Word handle) const {
  const auto found = std::ranges::find(snapshot_.queues, handle, &HangSnapshot::Queue::handle);
  return found != snapshot_.queues.end() ? &*found : nullptr;
}

std::vector<const HangSnapshot::Work*> SnapshotIndex::listed(const WorkBySignal& all, Word signal) {
  std::vector<const HangSnapshot::Work*> work;
  if (const auto found = all.find(signal); found != all.end()) {
    for (const auto& [lane, first] : found->second) work.push_back(first);
  }
  std::ranges::sort(work);
  return work;
}

const HangSnapshot::Work* SnapshotIndex::headOf(Word queue, Word engine) const {
  const auto found = heads_.find({queue, engine});
  return found != heads_.end() ? found->second : nullptr;
}

std::size_t SnapshotIndex::parkedIn(Word queue) const {
  return static_cast<std::size_t>(std::ranges::count_if(snapshot_.work, [&](const HangSnapshot::Work& work) {
    return work.queue == queue && work.state == HangSnapshot::Work::State::Parked;
  }));
}

bool SnapshotIndex::holds(const HangSnapshot::Awaited& awaited) const {
  const HangSnapshot::Signal* found = signal(awaited.signal);
  return found != nullptr && found->alive && rocm::holds(awaited.condition, found->value, awaited.operand);
}

std::set<Word> SnapshotIndex::signalsAfter(Word signal) const {
  std::unordered_multimap<Word, const HangSnapshot::Work*> dependents;
  for (const HangSnapshot::Work& work : snapshot_.work) {
    for (const Word dependency : unmetDependencies(work)) dependents.emplace(dependency, &work);
  }
  // Each lane loses its tail as that is found to be held, so no work is looked at twice.
  std::map<Lane, std::vector<const HangSnapshot::Work*>> free = lanes_;
  std::set<Word> after{signal};
  for (std::vector<Word> open{signal}; !open.empty();) {
    const auto [first, last] = dependents.equal_range(open.back());
    open.pop_back();
    for (auto held = first; held != last; ++held) {
      for (auto& lane = free[laneOf(*held->second)]; !lane.empty() && lane.back() >= held->second;
           lane.pop_back()) {
        for (const Word completed : {lane.back()->completion, lane.back()->label.originalCompletion}) {
          if (completed != 0 && after.insert(completed).second) open.push_back(completed);
        }
      }
    }
  }
  return after;
}

bool SnapshotIndex::isBehindToolsGate(Word signal) const {
  return std::ranges::any_of(producersOf(signal), [&](const HangSnapshot::Work* producer) {
    const auto gate = firstGates_.find(laneOf(*producer));
    return gate != firstGates_.end() && gate->second <= producer;
  });
}

const HangSnapshot::Work* SnapshotIndex::kernelBefore(Word signal) const {
  for (const HangSnapshot::Work* producer : producersOf(signal)) {
    const std::vector<const HangSnapshot::Work*>& lane = lanes_.at(laneOf(*producer));
    for (auto place = std::ranges::upper_bound(lane, producer); place != lane.begin();) {
      if (!(*--place)->kernel.empty()) return *place;
    }
  }
  return nullptr;
}

const HangSnapshot::Work* SnapshotIndex::kernelHeldBy(Word signal) const {
  for (const auto& [lane, head] : heads_) {
    if (head->label.origin != trace::Origin::Tool || std::ranges::count(head->blockers, signal) == 0)
      continue;
    for (const HangSnapshot::Work* work : lanes_.at(lane)) {
      if (work > head && !work->kernel.empty()) return work;
    }
  }
  return nullptr;
}

std::vector<const HangSnapshot::Work*> SnapshotIndex::kernelsHeldUntilEndOf(
    const HangSnapshot::Work& running) const {
  std::vector<const HangSnapshot::Work*> held;
  if (std::ranges::none_of(snapshot_.handlers, [&](const HangSnapshot::Handler& handler) {
        return handler.registered.origin == trace::Origin::Tool &&
               kernelBefore(handler.awaited.signal) == &running;
      }))
    return held;
  for (const auto& [lane, head] : heads_) {
    const HangSnapshot::Signal* gate = head->blockers.empty() ? nullptr : signal(head->blockers.front());
    if (gate == nullptr || gate->created.origin != trace::Origin::Tool) continue;
    if (const HangSnapshot::Work* kernel = kernelHeldBy(gate->handle)) held.push_back(kernel);
  }
  return held;
}

bool isRccls(const protocol::HangSnapshot::Work& work) {
  const Span& span = work.submitted.span;
  return work.label.origin == trace::Origin::Program &&
         ((span.isRccls() && !span.is(SpanRole::Leave)) || isRcclKernel(work.kernel) ||
          work.detail.starts_with(protocol::HangSnapshot::Work::kAwaitsMembers));
}

std::vector<Word> sharedKeysOf(const protocol::HangSnapshot& snapshot,
                               const protocol::HangSnapshot::Signal& signal) {
  std::vector<Word> keys;
  for (const protocol::HangSnapshot::Shared& shared : snapshot.shared) {
    if (signal.alive && shared.signal == signal.handle) keys.push_back(shared.key);
  }
  return keys;
}

std::vector<Word> sharedKeysAwaitedBy(const protocol::HangSnapshot& snapshot,
                                      const protocol::HangSnapshot::Work& work) {
  std::vector<Word> keys;
  for (const protocol::HangSnapshot::Shared& shared : snapshot.shared) {
    const bool mayBeAwaited = !work.awaits         ? shared.signal == 0
                              : shared.signal != 0 ? valueAddressOf(shared.signal) == work.awaits->address
                                                   : work.awaits->address - shared.address < shared.size;
    if (work.kernel == kStreamWaitKernel && mayBeAwaited) keys.push_back(shared.key);
  }
  return keys;
}

}  // namespace hsareplay::diagnosis
