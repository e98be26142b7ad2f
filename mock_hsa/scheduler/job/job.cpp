#include "mock_hsa/scheduler/job/job.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "mock_hsa/scheduler/job/descriptors.h"
#include "mock_hsa/scheduler/job/turn_watch.h"
#include "mock_hsa/scheduler/stalls/own_proc_files.h"

namespace hsareplay::mock {
namespace {

// The others only check that the watcher is still there.
constexpr Nanoseconds kIntervalOfOthers = kSecond;
// A diagnosis reads the process's symbols, which may be large.
constexpr Nanoseconds kLongestReport = 60 * kSecond;

JobState* privateJob() {
  return static_cast<JobState*>(
      ::mmap(nullptr, sizeof(JobState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

// A process can be killed while it holds this.
class MembersLock {
 public:
  explicit MembersLock(JobState& state) : state_(state) {
    for (pid_t holder = 0; !state.lock.compare_exchange_strong(holder, ::getpid());) {
      kernel::call(SYS_sched_yield);
      if (!hasEnded(holder)) holder = 0;
    }
  }
  MembersLock(const MembersLock&) = delete;
  MembersLock& operator=(const MembersLock&) = delete;
  ~MembersLock() { state_.lock = 0; }

 private:
  JobState& state_;
};

void ring(Member& member) {
  ++member.bell;
  kernel::call(SYS_futex, reinterpret_cast<long>(&member.bell), FUTEX_WAKE, 1);
}

// False if the time ran out.
bool awaitBell(Member& member, std::uint32_t rings, Nanoseconds length) {
  const timespec timeout = kernel::timespecOf(length);
  return kernel::call(SYS_futex, reinterpret_cast<long>(&member.bell), FUTEX_WAIT, rings,
                      reinterpret_cast<long>(&timeout)) != -ETIMEDOUT;
}

}  // namespace

Job::Job(protocol::ScheduleFile* file, std::uint64_t seed)
    : file_(file),
      seed_(seed),
      state_(file != nullptr ? reinterpret_cast<JobState*>(&file->job) : privateJob()) {
  join();
}

void Job::joinAfterFork() { join(); }

void Job::join() {
  // In a PID namespace of its own, a process has another id than its members know it by.
  const bool isHidden = ::getppid() == 0 && state_->isStarted;
  if (!isHidden) {
    const MembersLock lock(*state_);
    if (!std::exchange(state_->isStarted, true)) {
      std::construct_at(&run(), seed_);
      noteInheritedDescriptors(*state_);
    }
    self_ = findOrAdd(::getpid());
  }
  if (isHidden || self_ == nullptr) {
    loseControl(isHidden ? "a process started a PID namespace" : "the command has more than 4096 processes");
    state_ = privateJob();
    return join();
  }
  place_ = placeOf(*self_);
  self_->watchdogTicks = 0;
  self_->lease = 0;
  std::uint32_t nobody = JobState::kNobody;
  run().holder.compare_exchange_strong(nobody, place_);
}

Member* Job::findOrAdd(pid_t pid) {
  const auto at = [&](pid_t wanted) {
    return std::ranges::find_if(members(), [&](const Member& one) { return one.pid == wanted; }) -
           members().begin();
  };
  if (const auto place = at(pid); place < std::ssize(members())) return &members()[place];
  const auto place = static_cast<std::uint32_t>(at(0));
  if (place == JobState::kMostMembers) return nullptr;
  Member& member = *std::construct_at(&state_->members.at(place));
  member.serial = run().serials++;
  member.lease = static_cast<Word>(pid);
  member.pid = pid;
  state_->pids.set(static_cast<std::size_t>(pid));
  run().places = std::max(run().places.load(), place + 1);
  ++run().living;
  return &member;
}

void Job::restart(std::uint64_t seed) {
  for (Member& member : members()) {
    const pid_t pid = member.pid.exchange(0);
    if (pid == 0 || pid == ::getppid()) continue;
    kernel::call(SYS_kill, pid, SIGKILL);
    awaitEnd(pid, kSecond);
  }
  std::construct_at(&run(), seed_ = seed);
  if (file_ != nullptr) file_->lossOfControl = {};
  join();
}

void Job::leave() {
  state_->pids.reset(static_cast<std::size_t>(::getpid()));
  for (Member& member : members()) {
    if (member.pid != 0 && member.pid == self_->parent) member.outsideChild = ::getpid();
  }
  remove(*self_);
  const auto next = std::ranges::find_if(members(), &Member::waitsForTurn);
  run().holder = next != members().end() ? placeOf(*next) : JobState::kNobody;
  if (next == members().end()) return;
  appointWatcher();
  ring(*next);
}

void Job::remove(Member& member) {
  const MembersLock lock(*state_);
  for (Member& other : members()) {
    if (other.pid != 0 && other.pid == member.parent) --other.children;
  }
  run().pace.now = std::max(run().pace.now, member.now.load());
  member.pid = 0;
  --run().living;
  ++run().pace.counts.events;
  // A launcher's short-lived helpers must not hide a hang of its program.
  if (member.outlook.usesRuntime || !outlook().isHeldUp) run().pace.noteProgress(run().pace.now);
}

void Job::buryIfEnded(Member& member) {
  const pid_t pid = member.pid;
  if (pid == 0 || &member == self_ || !hasEnded(pid)) return;
  const pid_t parent = member.parent;
  remove(member);
  // The kernel shows a process as ended just before it sends SIGCHLD, under a lock that this call takes too.
  kernel::call(SYS_kill, 0, 0);
  if (parent != 0) settle(parent);
}

void Job::settle(pid_t process) {
  for (Member& member : members()) {
    if (member.pid == 0 || (process != 0 && member.pid != process)) continue;
    if (!member.isAstray) awaitSleepOfThreads(member.pid);
    buryIfEnded(member);
  }
  appointWatcher();
}

void Job::appointWatcher() {
  const auto mayWatch = [&](const Member& member) {
    return placeOf(member) != run().holder && member.waitsForTurn();
  };
  if (const std::uint32_t place = run().watcher;
      place != JobState::kNobody && mayWatch(state_->members.at(place)))
    return;
  const auto found = std::ranges::find_if(members(), mayWatch);
  run().watcher = found != members().end() ? placeOf(*found) : JobState::kNobody;
  if (found != members().end()) ring(*found);
}

bool Job::takesOverAsWatcher() {
  std::uint32_t place = run().watcher;
  if (place != JobState::kNobody && place != run().holder && state_->members.at(place).waitsForTurn() &&
      !hasEnded(state_->members.at(place).pid))
    return false;
  return run().watcher.compare_exchange_strong(place, place_);
}

void Job::watchHolder(TurnWatch& watch) {
  std::uint32_t place = run().holder;
  if (place == place_) return;
  if (place == JobState::kNobody)
    return static_cast<void>(run().holder.compare_exchange_strong(place, place_));
  Member& holder = state_->members.at(place);
  const auto othersCouldRun = [&](bool afterLook) {
    return std::ranges::any_of(members(), [&](const Member& one) {
      return &one != &holder &&
             (canRun(one, kForever - 1) || (afterLook && one.waitsForTurn() && one.outlook.listens));
    });
  };
  const TurnWatch::Finding finding = watch.look(run(), holder, othersCouldRun);
  // The turn may have moved on during the look, and who takes it over must not depend on timing.
  if (finding.kind == TurnWatch::Finding::Fine || run().watcher != place_) return;
  if (finding.kind == TurnWatch::Finding::Astray) holder.isAstray = true;
  if (!run().holder.compare_exchange_strong(place, place_)) {
    holder.isAstray = false;
    return;
  }
  if (finding.kind == TurnWatch::Finding::Astray) {
    run().pace.now = std::max(run().pace.now, holder.now.load());
    return loseControl(finding.why);
  }
  for (Member& member : members()) {
    if (member.pid != 0 && member.mustReport) awaitEnd(member.pid, kLongestReport);
  }
  for (Member& member : members()) {
    if (member.mustReport || &member == &holder) buryIfEnded(member);
  }
}

void Job::awaitTurn() {
  TurnWatch watch;
  std::uint32_t nobody = JobState::kNobody;
  if (!hasTurn()) run().watcher.compare_exchange_strong(nobody, place_);
  for (;;) {
    const std::uint32_t rings = self_->bell;
    if (self_->mustReport) return;
    if (hasTurn()) break;
    if (self_->isAstray) {
      self_->outlook.isReady = true;
      self_->isAstray = false;
      stir();
    }
    const bool watches = run().watcher == place_;
    if (!awaitBell(*self_, rings, watches ? TurnWatch::kInterval : kIntervalOfOthers) &&
        (watches || takesOverAsWatcher()))
      watchHolder(watch);
  }
  self_->isAstray = false;
  if (!std::exchange(self_->isExpected, true) && run().living > 1)
    loseControl("a process was started in a way that the scheduler does not see");
  appointWatcher();
}

void Job::passTo(Member& next) {
  std::uint32_t place = place_;
  if (hasTurn()) run().watcher = place_;
  if (run().holder.compare_exchange_strong(place, placeOf(next))) {
    if (file_ != nullptr) file_->trail += (run().pace.now + 1) * 0xbf58476d1ce4e5b9 * (2 * next.serial + 1);
    ring(next);
  }
  awaitTurn();
}

void Job::stir() const {
  self_->isStirred = true;
  if (const std::uint32_t place = run().holder; place != JobState::kNobody) ring(state_->members.at(place));
}

void Job::sleep(Nanoseconds length) {
  const std::uint32_t rings = self_->bell;
  if (std::ranges::none_of(members(), [](const Member& one) { return one.waitsForTurn() && one.isStirred; }))
    awaitBell(*self_, rings, length);
  for (Member& member : members()) {
    if (member.isAstray) buryIfEnded(member);
  }
}

void Job::loseControl(std::string_view why) const {
  if (file_ != nullptr && file_->lossOfControl.front() == 0)
    why.copy(file_->lossOfControl.data(), file_->lossOfControl.size() - 1);
}

Member* Job::adopt(pid_t child) {
  const MembersLock lock(*state_);
  Member* member = findOrAdd(child);
  if (member == nullptr || member->parent != 0) return nullptr;
  member->isExpected = true;
  member->parent = ::getpid();
  ++self_->children;
  appointWatcher();
  return member;
}

Member* Job::adoptNewestChild() {
  std::string list = readOwnProcFile("task/" + std::to_string(kernel::threadId()) + "/children");
  if (list.ends_with(' ')) list.pop_back();
  const auto child = static_cast<pid_t>(std::strtol(&list[list.rfind(' ') + 1], nullptr, 10));
  return child == 0 || child == self_->outsideChild || hasEnded(child) ? nullptr : adopt(child);
}

bool Job::hasRunningStray() const {
  return std::ranges::any_of(
      members(), [](const Member& one) { return one.pid != 0 && one.isAstray && hasRunningThread(one.pid); });
}

void Job::haveHangReported() {
  std::vector<Member*> reporters;
  for (const auto reports : {isSuspect, +[](const Member& one) { return one.children == 0; }}) {
    for (Member& member : members()) {
      if (member.waitsForTurn() && reports(member)) reporters.push_back(&member);
    }
    if (!reporters.empty()) break;
  }
  if (reporters.empty()) reporters.push_back(self_);
  run().reporters = static_cast<std::uint32_t>(reporters.size());
  for (Member* member : reporters) member->mustReport = true;
  if (!self_->mustReport) run().holder = placeOf(*reporters.front());
  appointWatcher();
  for (Member* member : reporters) ring(*member);
  awaitTurn();
}

}  // namespace hsareplay::mock
