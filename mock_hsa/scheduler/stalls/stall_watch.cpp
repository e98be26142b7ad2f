#include "mock_hsa/scheduler/stalls/stall_watch.h"

#include <unistd.h>

#include <bit>
#include <utility>

#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "mock_hsa/scheduler/stalls/spin_sampler.h"
#include "os/process/own_memory.h"
#include "os/process/sleeping_call.h"

namespace hsareplay::mock {
namespace {

constexpr Nanoseconds kTimeToBeCertain = kSecond;
// Longer than the deadlines that most programs give a poll.
constexpr Nanoseconds kTimeToInfer = 10 * kSecond;
// A thread that waits on the host, beside an idle device, may well be waiting for a thread that sleeps.
constexpr Nanoseconds kTimeToInferOnHost = 20 * kSecond;
// For loops that count their sleeps. A seeded run allows the same in virtual time.
constexpr Nanoseconds kTimeToInferDespiteCounts = 60 * kSecond;
// After a longer gap between two looks, the process was probably stopped.
constexpr Nanoseconds kLongestGap = kSecond / 2;

// A loop that only looks at something, or prints a line, takes a tenth of this between its sleeps.
constexpr Nanoseconds kLongestIdleStep = 1'000'000;
constexpr Word kLongStepsOfWork = 20;
// A thread that has run for less may only have woken, and be waiting for a processor.
constexpr Nanoseconds kLeastTimeOfSpin = 300'000;
// A loop of short sleeps is caught running now and then, and on a busy machine most of the time.
constexpr unsigned kMostLooksUnseen = 50;
// A signal finds even a spin loop at a new instruction now and then.
constexpr int kNewSamplesOfWork = 3;
// The threads that compute are spared most signals.
constexpr unsigned kEagerSpinLooks = 30;
constexpr unsigned kLooksPerLaterSample = 8;

Nanoseconds processorTimeOf(std::int32_t tid) {
  constexpr clockid_t kSchedulingClockOfThread = 6;
  return kernel::readClock(static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3) |
                           kSchedulingClockOfThread);
}

const char* valueInStatus(const std::string& status, std::string_view name) {
  const std::size_t start = status.find(name);
  return start == std::string::npos ? "" : status.c_str() + start + name.size();
}

}  // namespace

void StallWatch::noteState(Watched& thread, Word place, std::optional<Word> state) {
  thread.looksUnseen = 0;
  thread.spins = false;
  thread.placeRecurs = thread.places.add(place);
  if (!thread.placeRecurs) lastWork_ = now_;
  // A thread may wake while its stack is read, so it takes two new states in a row to show a change.
  if (std::exchange(thread.stateRecurs, false) && !thread.states.contains(state)) return;
  thread.stateRecurs = thread.states.add(state);
  if (!thread.stateRecurs) lastNewState_ = now_;
}

void StallWatch::sampleSpin(std::int32_t tid, const Clocks& clocks, Watched& thread) {
  if (const std::optional<Word> state = takeSpinSample(tid)) {
    const bool recurs = thread.states.add(state);
    thread.newSpinSamples = static_cast<std::uint8_t>(thread.newSpinSamples << 1 | (recurs ? 0 : 1));
    thread.looksUnseen = 0;
    if (recurs) thread.spinLooks = 0;
  }
  thread.spins = thread.placeRecurs = thread.stateRecurs =
      std::popcount(thread.newSpinSamples) < kNewSamplesOfWork;
  if (!thread.spins) lastWork_ = now_;
  ++thread.spinLooks;
  if (thread.spinLooks < kEagerSpinLooks || thread.spinLooks % kLooksPerLaterSample == 0)
    requestSpinSample(tid, clocks);
}

bool StallWatch::lookAt(std::int32_t tid, const Facts& facts, const SharedMemory& shared, Watched& thread) {
  const std::string status = readOwnProcFile("task/" + std::to_string(tid) + "/status");
  const char state = *valueInStatus(status, "\nState:\t");
  if (state == 'Z' || state == 'X') return false;
  if (std::string_view(valueInStatus(status, "Name:\t")).starts_with(kHostKernelThreadName)) return false;
  const SleepingCall call(tid);
  const bool isFutex = call.number == SYS_futex && !shared.contains(call.arguments[0]);
  thread.doing = state != 'S' || call.stackPointer == 0 ? Doing::Running
                 : isFutex && call.arguments[3] == 0    ? Doing::Parked
                 : isFutex || call.isPlainSleep()       ? Doing::Sleeping
                                                        : Doing::AwaitsOutside;
  thread.isTimed = call.hasTimeout();
  thread.readsInput = call.reads() && call.arguments[0] == STDIN_FILENO;
  thread.awaitsPeer = thread.doing == Doing::AwaitsOutside && !thread.isTimed &&
                      (call.number == SYS_futex || call.reads() || call.writes());
  // glibc's mutex is a word that is 2 while it is contended, a count and the owner. A join waits on the id.
  std::array<std::int32_t, 3> words{};
  if (thread.doing == Doing::Parked)
    readOwnMemory(call.arguments[0], {reinterpret_cast<std::uint8_t*>(words.data()), sizeof words},
                  DeviceMemory::Unreadable);
  thread.joins = threads_.contains(words[0]) ? std::optional(words[0]) : std::nullopt;
  thread.waitsForMutex = words[0] == 2 && threads_.contains(words[2]);

  const auto known = facts.threads.find(tid);
  const Activity activity = known != facts.threads.end() ? known->second : Activity{};
  const bool isFirstLook = thread.cpuTime == 0;
  const Nanoseconds cpuTime = processorTimeOf(tid);
  const Nanoseconds used = cpuTime - std::exchange(thread.cpuTime, cpuTime);
  const Word allSleeps = std::strtoull(valueInStatus(status, "\nvoluntary_ctxt_switches:"), nullptr, 10);
  const Word sleeps = allSleeps - std::exchange(thread.sleeps, allSleeps);
  const bool polled = std::exchange(thread.polls, activity.polls) != activity.polls && !isFirstLook;
  if (used == 0 && !polled && thread.doing != Doing::Running) return true;

  lastMove_ = now_;
  thread.hasMoved = !isFirstLook;
  if (isFirstLook || ++thread.looksUnseen > kMostLooksUnseen) lastWork_ = now_;
  if (polled) {
    thread.isPoller = true;
    noteState(thread, 1, activity.state);
    // Nothing else tells a long computation that looks at a signal now and then from a poll that counts.
    if (!thread.stateRecurs && !facts.isMidway && !activity.isBlocked) lastWork_ = now_;
  } else if (thread.isPoller && activity.isBlocked) {
    return true;  // Its stack is the mock's.
  } else if (thread.doing == Doing::Running && sleeps == 0 && used > kLeastTimeOfSpin && !isFirstLook) {
    // A thread that may be about to sleep gets no signal, which would cut the sleep short.
    sampleSpin(tid, facts.clocks, thread);
  } else {
    if (thread.doing != Doing::Running)
      noteState(thread, call.place ^ call.stackPointer << 16,
                stateOfSleeper(call.stackPointer, isFutex ? call.arguments[0] : 0, facts.clocks));
    // Unless a signal has interrupted its wait, a parked thread was woken by another one.
    const bool wasWoken = thread.doing == Doing::Parked && !thread.isPoller && !timers_.sawTimer();
    // A single long step may be the machine's doing.
    const bool isLongStep = used > kLongestIdleStep * std::max<Word>(sleeps, 1);
    if (wasWoken || (isLongStep && thread.tookLongStep) ||
        used > kLongestIdleStep * (sleeps + kLongStepsOfWork))
      lastWork_ = now_;
    if (used != 0) thread.tookLongStep = isLongStep;
  }
  return true;
}

// The main thread, or the one that it joins.
const std::pair<const std::int32_t, StallWatch::Watched>& StallWatch::leadingThread() const {
  auto waiter = threads_.contains(::getpid()) ? threads_.find(::getpid()) : threads_.begin();
  for (std::size_t joins = 0; joins < threads_.size(); ++joins) {
    const auto joined = threads_.find(waiter->second.joins.value_or(0));
    if (joined != threads_.end()) waiter = joined;
  }
  return *waiter;
}

// How long threads must repeat themselves. 0 if the main thread is not held up by that: programs sleep in a
// loop until a file appears or a signal comes.
Nanoseconds StallWatch::patienceFor(const Facts& facts) const {
  const auto usesRuntime = [&](const auto& entry) {
    const auto known = facts.threads.find(entry.first);
    return known != facts.threads.end() &&
           (known->second.isBlocked || (entry.second.isPoller && entry.second.doing != Doing::Parked));
  };
  const Watched& thread = leadingThread().second;
  if (facts.isMidway || usesRuntime(leadingThread()) || thread.spins || thread.waitsForMutex)
    return kTimeToInfer;
  if (thread.awaitsPeer) return kTimeToInferOnHost;
  if (thread.doing != Doing::Parked || expectsSignal()) return 0;
  const bool someSleep =
      std::ranges::any_of(threads_, [](const auto& entry) { return entry.second.doing != Doing::Parked; });
  return someSleep && std::ranges::none_of(threads_, usesRuntime) ? kTimeToInferOnHost : kTimeToInfer;
}

bool StallWatch::hasRepeatedFor(Nanoseconds patience) const {
  const bool statesRecur = std::ranges::all_of(threads_, [](const auto& entry) {
    const Watched& one = entry.second;
    return one.doing == Doing::Parked || one.stateRecurs ||
           (one.doing == Doing::AwaitsOutside && !one.placeRecurs);
  });
  return patience != 0 && ((statesRecur && now_ - std::max(lastNewState_, lastWork_) >= patience) ||
                           now_ - lastWork_ >= kTimeToInferDespiteCounts);
}

// For a process that others could help. A library's thread may wait for a descriptor with a timeout of an
// hour.
protocol::Standing StallWatch::standingAmongOthers(const Facts& facts) const {
  const Watched& leader = leadingThread().second;
  const bool onlyWaits = std::ranges::all_of(threads_, [&](const auto& entry) {
    const Watched& one = entry.second;
    return one.doing == Doing::Parked || (one.hasMoved && one.placeRecurs) ||
           (one.doing == Doing::AwaitsOutside && (!one.isTimed || &one != &leader));
  });
  if (!onlyWaits || leader.readsInput) return protocol::Standing::Works;
  if (hasRepeatedFor(patienceFor(facts))) return protocol::Standing::Stuck;
  const bool leaderWaits = leader.doing != Doing::Running && !leader.isTimed;
  return hasRepeatedFor(leaderWaits ? kTimeToInfer : kTimeToInferDespiteCounts) ? protocol::Standing::Idle
                                                                                : protocol::Standing::Works;
}

StallWatch::Judgement StallWatch::look(const Facts& facts) {
  const Nanoseconds realTime = kernel::readClock(CLOCK_MONOTONIC);
  now_ += std::min(realTime - std::exchange(lastLook_, realTime), kLongestGap);
  const bool timerIsDue = timers_.isLeft(realTime);
  const SharedMemory shared;
  std::vector<std::int32_t> tids = kernel::threadIds();
  if (std::erase(tids, kernel::threadId()) == 0) return {.computes = true};  // There is no /proc.
  std::ranges::sort(tids);
  if (std::erase_if(threads_,
                    [&](const auto& entry) { return !std::ranges::binary_search(tids, entry.first); }) > 0)
    lastMove_ = lastWork_ = now_;
  for (const std::int32_t tid : tids) {
    if (!lookAt(tid, facts, shared, threads_[tid])) threads_.erase(tid);
  }
  if (threads_.empty()) return {.hasThreads = false};

  const auto all = [&](auto test) {
    return std::ranges::all_of(threads_, [&](const auto& entry) { return test(entry.second); });
  };
  const bool runs = !all([](const Watched& one) { return one.doing != Doing::Running || one.spins; });
  Judgement judgement{.computes = std::exchange(ranAtLastLook_, runs) && runs};
  // RCCL listens on sockets even within one process, which must not hide a kernel that never ends.
  const auto leader = facts.threads.find(leadingThread().first);
  const bool awaitsDevice = facts.isMidway && leader != facts.threads.end() && leader->second.isBlocked;
  const bool usesSockets = hasSockets();
  judgement.mayHearOutside = shared.hasNamed() || (usesSockets && !awaitsDevice);
  const bool gpuHasPeers = facts.dependsOnPeers || shared.hasGpuObjects();
  const bool hasPeers = gpuHasPeers || usesSockets || hasLivingChildren() || !shared.isEmpty();
  judgement.needsPeers =
      hasPeers || !all([](const Watched& one) { return one.doing != Doing::AwaitsOutside; });
  if (timerIsDue || now_ - lastWork_ < kTimeToBeCertain) return judgement;
  if (judgement.needsPeers) judgement.standing = standingAmongOthers(facts);
  const bool isStill = now_ - lastMove_ >= kTimeToBeCertain &&
                       all([](const Watched& one) { return one.doing == Doing::Parked; });
  judgement.isCertain = isStill && !expectsSignal() && !gpuHasPeers;

  // A thread that sleeps counts until it has been seen to go back to the same sleep.
  const bool placesRecur = all([](const Watched& one) {
    return one.doing == Doing::Parked ||
           (one.doing != Doing::AwaitsOutside && one.hasMoved && one.placeRecurs);
  });
  if (judgement.isCertain || !placesRecur || now_ - lastWork_ < kTimeToInfer) return judgement;
  const bool othersCouldAnswer = isStill ? (hasLivingChildren() && !facts.isMidway) || gpuHasPeers : hasPeers;
  if (!othersCouldAnswer && hasRepeatedFor(patienceFor(facts))) judgement.repeatedFor = now_ - lastWork_;
  return judgement;
}

}  // namespace hsareplay::mock
