#include "capture/recorder/stack_taker.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <unistd.h>

#include <csignal>
#include <ranges>
#include <sstream>

#include "os/process/thread_status.h"
#include "os/symbols/host_locks.h"
#include "os/symbols/python_frames.h"
#include "os/text/user_text.h"

namespace hsareplay::capture {
namespace {

// The time between two looks, which tells a thread that computes from one that wakes now and then.
constexpr Nanoseconds kBetweenLooks = 100'000'000;
constexpr std::size_t kMostStacks = 1024;
// Each stop holds up a whole team of OpenMP's threads.
constexpr std::size_t kMostStops = 8;
constexpr int kStopsOfPoller = 3;

// The last word of the line that begins with the key.
std::string_view fieldOf(std::string_view status, std::string_view key) {
  const std::size_t start = status.find(key);
  if (start == std::string_view::npos) return "0";
  const std::string_view line = status.substr(start, status.find('\n', start + 1) - start);
  return line.substr(line.rfind('\t') + 1);
}

Word numberOf(std::string_view status, std::string_view key, int base = 10) {
  return std::strtoull(std::string(fieldOf(status, key)).c_str(), nullptr, base);
}

Nanoseconds processorTimeIn(const std::string& stat) {
  constexpr int kFieldsBeforeTimes = 11;
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < kFieldsBeforeTimes; ++i) fields >> skipped;
  Word user = 0;
  Word system = 0;
  fields >> user >> system;
  return (user + system) * kSecond / static_cast<Word>(::sysconf(_SC_CLK_TCK));
}

Word bytesReadIn(const std::string& io) {
  std::string key;
  Word bytes = 0;
  std::istringstream(io) >> key >> bytes;
  return bytes;
}

bool onlyWaitsForTime(const kernel::ThreadStatus& status) {
  const bool watchesNothing =
      ((status.call == SYS_select || status.call == SYS_pselect6) && status.arguments[0] == 0) ||
      ((status.call == SYS_poll || status.call == SYS_ppoll) && status.arguments[1] == 0);
  return status.call == SYS_nanosleep || status.call == SYS_clock_nanosleep || watchesNothing;
}

}  // namespace

StackTaker::StackTaker(pid_t pid) : process_(linkedLibdw(), pid), pid_(std::to_string(pid)) {}

void StackTaker::describe(Word address) {
  const auto known = described_.find(address);
  // Another library may have been loaded in the place of an earlier one.
  if (known != described_.end() && process_.symbols().buildIdAt(address - 1) == known->second.buildId) return;
  Place place = placeAt(process_.symbols(), address);
  if (place.module.empty()) return;
  places_.push_back(trace::packDetail(trace::stored(place)));
  described_[address] = std::move(place);
}

StackTaker::Looks StackTaker::lookAtThreads() const {
  Looks looks;
  for (const std::int32_t tid : kernel::threadIds(pid_)) {
    const std::string status = readWholeFile(fmt::format("/proc/{}/task/{}/status", pid_, tid)).value_or("");
    const char state = fieldOf(status, "\nState:").front();
    if (status.empty() || state == 'Z' || state == 'X') continue;
    const auto ownId = static_cast<std::int32_t>(numberOf(status, "\nNSpid:"));
    looks[tid] = {ownId != 0 ? ownId : tid,
                  std::string(fieldOf(status, "Name:")),
                  state,
                  numberOf(status, "\nvoluntary_ctxt_switches:"),
                  processorTimeIn(kernel::readTaskFile(pid_, tid, "stat")),
                  kernel::readClock(CLOCK_MONOTONIC),
                  bytesReadIn(kernel::readTaskFile(pid_, tid, "io"))};
  }
  return looks;
}

void StackTaker::identifyWait(fb::ThreadStackT& thread, std::span<const std::int32_t> ids,
                              bool isPrivate) const {
  const AwaitedObject object = identifyFutex(process_, thread.object, thread.addresses, ids);
  const bool isHeldHere = std::ranges::count(ids, object.holder) > 0;
  thread.wait = object.isInterpreterLock ? fb::Wait::InterpreterLock : trace::stored(object.wait);
  thread.object = object.address;
  thread.holder = static_cast<std::uint32_t>(object.holder);
  thread.object_name = object.wait == HostWait::Join ? "" : process_.symbols().symbolAt(object.address).name;
  // libstdc++'s futures and guards use shared futexes, in memory that no other process has.
  const bool othersCanWake = !isPrivate && !isHeldHere && process_.isShared(object.address);
  // A thread that waits for Python's lock wakes only to ask for it again.
  thread.timed = !object.isInterpreterLock && (thread.timed || othersCanWake);
}

void StackTaker::readStack(std::int32_t tid, Look& look, bool mayStop, fb::ThreadStackT& thread) const {
  constexpr int kAttempts = 50;
  constexpr Nanoseconds kBetweenAttempts = 200'000;
  kernel::ThreadStatus status;
  for (int attempt = 0; attempt < (mayStop ? 1 : kAttempts) && look.stack.addresses.empty(); ++attempt) {
    if (attempt > 0) kernel::sleep(kBetweenAttempts);
    const kernel::ThreadStatus now = kernel::statusOf(tid, pid_);
    if (now.sleeps || look.state == 'D') look.stack = process_.stackOfSleeper(tid);
    // A short sleep can be over before its stack has been read.
    if (now.call >= 0 || status.call < 0) status = now;
  }
  const bool sleeps = !look.stack.addresses.empty() || status.call >= 0;
  if (!sleeps && mayStop && status.runs) look.stack = process_.stackByStopping(tid);
  thread.addresses = look.stack.addresses;
  thread.timed = true;
  if (!sleeps) return;
  thread.wait = onlyWaitsForTime(status) ? fb::Wait::Sleep : fb::Wait::SystemCall;
  thread.system_call = status.sleeps ? status.callName() : "of a driver or a file system";
  if (status.call != SYS_futex) return;
  thread.timed = !status.waitsForThread();
  thread.object = status.arguments[0];
  identifyWait(thread, ownIds_, (status.arguments[1] & FUTEX_PRIVATE_FLAG) != 0);
}

bool StackTaker::isStartedByRuntime(const fb::ThreadStackT& thread, bool makesProgramsCalls) const {
  for (const Word address : std::views::reverse(thread.addresses)) {
    const auto place = described_.find(address);
    if (place == described_.end()) return false;
    const std::string& module = place->second.module;
    // A replay's threads are ours, and stand for the program's.
    if (isOurModule(module)) return !makesProgramsCalls;
    if (!isLanguageModule(module)) return isSystemModule(module) || isHipModule(module);
  }
  return false;
}

bool StackTaker::runsPython(const fb::ThreadStackT& thread) const {
  return std::ranges::any_of(thread.addresses, [&](Word address) {
    const auto place = described_.find(address);
    return place != described_.end() && isPythonsLoop(place->second.sources.back().function);
  });
}

bool StackTaker::hasChildren(const Looks& looks) const {
  return std::ranges::any_of(
      looks, [&](const auto& entry) { return !kernel::readTaskFile(pid_, entry.first, "children").empty(); });
}

fb::Phase StackTaker::phaseOf(const fb::ThreadStackT& thread) const {
  for (const Word address : thread.addresses) {
    const auto place = described_.find(address);
    if (place == described_.end()) continue;
    const std::string& function = place->second.sources.back().function;
    if (runsExitHandlers(place->second.module, function)) return fb::Phase::Exit;
    if (runsForkHandlers(place->second.module, function)) return fb::Phase::Fork;
  }
  return fb::Phase::None;
}

JudgedProcess StackTaker::judgeProcess(const KnownThreads& known) const {
  const Word handled = numberOf(readWholeFile("/proc/" + pid_ + "/status").value_or(""), "\nSigCgt:", 16);
  const auto catches = [&](int signal) { return (handled >> (signal - 1) & 1) != 0; };
  return {
      .hasTimerSignals = catches(SIGALRM) || !readWholeFile("/proc/" + pid_ + "/timers").value_or("").empty(),
      // Python always catches SIGINT.
      .catchesRequests = std::ranges::any_of(std::array{SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}, catches),
      .hasQueuedCallback = known.hasQueuedCallback};
}

// A spin loop has a few states, by where it is caught.
void StackTaker::sampleSpin(std::int32_t tid, Look& look) const {
  constexpr int kSamples = 12;
  constexpr Nanoseconds kBetweenSamples = 1'000'000;
  for (int i = 0; i < kSamples; ++i) {
    kernel::sleep(kBetweenSamples);
    const Word state = kernel::statusOf(tid, pid_).runs ? process_.stackByStopping(tid).state : 0;
    if (state == 0) return;
    look.states.insert(state);
  }
}

// On a busy node, a thread that computes and one that has only just woken can both spend a whole look waiting
// for a processor. So only being seen asleep, or having slept many times, counts against work.
JudgedThread StackTaker::judge(std::int32_t tid, Look& look, const KnownThreads& known,
                               fb::ThreadStackT& thread) const {
  constexpr Word kSleepsOfIdler = 10;
  constexpr Nanoseconds kIdleStep = 500'000;  // Between two sleeps.
  constexpr Nanoseconds kTick = 20'000'000;   // Of user time and of system time together.
  const bool isFirst = !earlier_.contains(tid);
  const Look& before = isFirst ? look : earlier_.at(tid);
  const Word sleeps = look.sleeps - before.sleeps;
  const Nanoseconds used = look.processorTime - before.processorTime;
  const bool doesLittle =
      !isFirst && used < (look.time - before.time) / 4 && used <= kTick + sleeps * kIdleStep;
  const bool isAsleep = thread.wait != fb::Wait::Running;
  look.isResting = isAsleep || (doesLittle && sleeps >= kSleepsOfIdler);
  look.sleepsAt = isAsleep ? thread.addresses : std::vector<Word>();
  const bool isWhereItWas =
      look.sleepsAt.empty() || before.sleepsAt.empty() || look.sleepsAt == before.sleepsAt;
  const bool hasBothStates = !isFirst && (sleeps > 0 || look.keepsRunning) && !look.states.empty() &&
                             !before.states.empty() && look.keepsRunning == before.keepsRunning;
  const bool stateRecurs = hasBothStates && std::ranges::any_of(look.states, [&](Word one) {
                             return before.states.contains(one);
                           });
  const bool isInCallback = known.inCallback.contains(look.ownId);
  look.isRuntimes = thread.addresses.empty()
                        ? before.isRuntimes
                        : isStartedByRuntime(thread, known.programs.contains(look.ownId));
  thread.runtimes = look.isRuntimes && !isInCallback;
  return {
      .stack = &thread,
      .isMain = tid == process_.pid(),
      .isProgram = tid == process_.pid() || known.programs.contains(look.ownId) || isInCallback,
      .isIdleInRuntime = thread.runtimes && look.isResting,
      .mayHaveInput =
          known.workingInHip.contains(look.ownId) || runsPython(thread) || before.bytesRead != look.bytesRead,
      .isIdleHandlerThread = thread.runtimes && look.isResting && known.handlerThreads.contains(look.ownId),
      .awaitsCallback = known.awaitingCallback.contains(look.ownId),
      .returnsToItsWait = sleeps > 0 && doesLittle && look.isResting && before.isResting && isWhereItWas,
      .stateRecurs = stateRecurs,
      .stateChanges = hasBothStates && !stateRecurs};
}

std::optional<fb::StacksT> StackTaker::takeStacks(const KnownThreads& known) {
  const Looks recent = lookAtThreads();
  kernel::sleep(kBetweenLooks);
  Looks looks = lookAtThreads();
  const auto isStopped = [](const auto& entry) {
    return entry.second.state == 'T' || entry.second.state == 't';
  };
  if (std::ranges::any_of(looks, isStopped)) return std::nullopt;
  fb::StacksT stacks;
  if (looks.empty()) return stacks;
  if (!process_.isReadable()) {
    stacks.problem =
        "there are no stacks, because the system does not let the recorder read the process's memory; see "
        "/proc/sys/kernel/yama/ptrace_scope";
    return stacks;
  }
  refresh();
  ownIds_.clear();
  for (const auto& [tid, look] : looks) ownIds_.push_back(look.ownId);

  std::vector<JudgedThread> judged;
  std::size_t stops = 0;
  const bool isParent = hasChildren(looks);
  for (auto& [tid, look] : looks) {
    if (stacks.threads.size() == kMostStacks) break;
    fb::ThreadStackT& thread = *stacks.threads.emplace_back(std::make_unique<fb::ThreadStackT>());
    thread.tid = static_cast<std::uint32_t>(look.ownId);
    thread.name = look.name;
    // Only a thread that does not sleep is ever stopped.
    look.keepsRunning = look.state == 'R' && recent.contains(tid) && recent.at(tid).sleeps == look.sleeps;
    readStack(tid, look, look.keepsRunning && ++stops <= kMostStops, thread);
    // A fast loop of polls sleeps only for room in its ring, and too briefly to be caught there.
    for (int i = 0; i < kStopsOfPoller && thread.addresses.empty() && known.polling.contains(look.ownId) &&
                    ++stops <= kMostStops;
         ++i)
      readStack(tid, look, true, thread);
    for (const Word address : thread.addresses) describe(address);
    thread.phase = phaseOf(thread);
    if (look.stack.state != 0) look.states.insert(look.stack.state);
    // Only in these two cases does a verdict rest on the state of a spin loop.
    if (look.keepsRunning && stops <= kMostStops &&
        (thread.phase != fb::Phase::None || known.hasQueuedCallback))
      sampleSpin(tid, look);
    judged.push_back(judge(tid, look, known, thread));
    judged.back().mayHaveInput = judged.back().mayHaveInput || isParent;
  }
  // A process that is killed meanwhile leaves half of its stacks, which must not replace whole ones.
  if (!process_.isAlive()) return fb::StacksT();
  stacks.stuck = looks.size() <= kMostStacks && isDeadEnd(stacks, judged, judgeProcess(known));
  earlier_ = std::move(looks);
  return stacks;
}

bool StackTaker::addPythonFrames(fb::StacksT& stacks) const {
  if (std::ranges::none_of(stacks.threads, [&](const auto& thread) { return runsPython(*thread); }))
    return false;
  const PythonFrames frames = pythonFramesOf(process_.pid());
  if (!process_.isAlive()) return stacks = {}, false;
  stacks.problem = frames.problem;
  for (const auto& [tid, look] : earlier_) {
    // py-spy gives our id of a thread, and pystack the process's own.
    const auto found = frames.byThread.find(frames.byThread.contains(tid) ? tid : look.ownId);
    for (const auto& thread : stacks.threads) {
      if (found != frames.byThread.end() && std::cmp_equal(thread->tid, look.ownId))
        thread->python = trace::stored(found->second);
    }
  }
  return true;
}

}  // namespace hsareplay::capture
