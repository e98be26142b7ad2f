#include "diagnosis/job/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <cstring>

#include "trace/format/job_traces.h"

namespace hsareplay::diagnosis {
namespace {

using Activity = Standing::Activity;
using Awaits = Standing::Awaits;
using End = JobProcess::End;

// A launcher ends its processes one after another, and hosts' calendars differ a little.
constexpr Nanoseconds kSameEndOnOneHost = kSecond / 2;
constexpr Nanoseconds kSameEndAcrossHosts = 2 * kSecond;

bool isRequestToEnd(int signal) {
  return isOneOf<SIGTERM, SIGINT, SIGHUP, SIGKILL, SIGQUIT, SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2>(signal);
}

}  // namespace

Job::Job(std::span<const JobProcess> processes, std::vector<std::uint32_t> missingRanks, bool isWhole)
    : processes_(processes), missingRanks_(std::move(missingRanks)), isWhole_(isWhole) {
  for (std::size_t process = 0; process < size(); ++process) {
    const Rank& rank = processes[process].rank;
    if (rank.number) byRank_[*rank.number].push_back(process);
    worldSize_ = std::max({worldSize_, rank.worldSize, rank.number ? *rank.number + 1 : 0});
  }
  // All the processes of a batch script are its rank 0.
  if (byRank_.size() == 1 && worldSize_ == 1) byRank_.clear();
  if (byRank_.empty()) worldSize_ = 0;
  measureLeads();
  for (std::size_t process = 0; process < size(); ++process) states_.push_back(stateOf(process));
  findBygones();
  findPeers();
}

const Standing& Job::standing(std::size_t process) const {
  static const Standing kUnknown;
  const std::shared_ptr<const Standing>& known = processes_[process].report.standing;
  return known ? *known : kUnknown;
}

bool Job::waits(std::size_t process) const {
  const Standing& own = standing(process);
  return own.activity == Activity::Hung ||
         (own.activity == Activity::Silent &&
          isOneOf<Awaits::Collective, Awaits::Mpi, Awaits::Child>(own.awaits));
}

Processes Job::all(const std::function<bool(std::size_t)>& fits) const {
  Processes found;
  for (std::size_t process = 0; process < size(); ++process) {
    if (fits(process)) found.push_back(process);
  }
  return found;
}

void Job::measureLeads() {
  hasWaiters_ = !all([&](std::size_t one) { return waits(one); }).empty();
  std::map<std::uint32_t, Nanoseconds> lastByClock;
  Nanoseconds lastByCalendar = 0;
  for (std::size_t process = 0; process < size(); ++process) {
    const std::optional<Standing::Moment>& end = standing(process).end;
    // mpirun kills the other ranks a second after one has died, which is too soon for their traces to prove a
    // hang.
    if (!end || (hasWaiters_ ? !waits(process) : standing(process).silence < kSameEndOnOneHost)) continue;
    lastByClock[end->clock] = std::max(lastByClock[end->clock], end->monotonic);
    lastByCalendar = std::max(lastByCalendar, end->calendar);
  }
  leads_.resize(size());
  for (std::size_t process = 0; process < size(); ++process) {
    const std::optional<Standing::Moment>& end = standing(process).end;
    if (!end) continue;
    if (end->clock != 0 && lastByClock[end->clock] > end->monotonic + kSameEndOnOneHost) {
      leads_[process] = lastByClock[end->clock] - end->monotonic;
    } else if (end->calendar != 0 && lastByCalendar > end->calendar + kSameEndAcrossHosts) {
      leads_[process] = lastByCalendar - end->calendar;
    }
  }
}

bool Job::hasDied(std::size_t process) const {
  const JobProcess& own = processes_[process];
  const Standing& last = standing(process);
  if (last.endsWithJob) return false;
  if (own.report.verdict == Verdict::Crash) return true;
  if (own.end == End::Signalled && !isRequestToEnd(own.status.value_or(SIGKILL))) return true;
  // Without a trace, the process is known to have ended while the others were still there.
  if (!last.end) return own.end != End::None && (own.end != End::Exited || own.status.value_or(0) != 0);
  if (own.end == End::Exited) return own.status.value_or(0) != 0 && (leads_[process] != 0 || !hasWaiters_);
  return endedBeforeRest(process);
}

// One that had long been silent was probably just the first to be killed. And if its recorder was killed with
// it, its trace stops at its last event or stacks, which are taken only whenever a silence has doubled.
bool Job::endedBeforeRest(std::size_t process) const {
  constexpr Nanoseconds kLatestFirstStacks = 2500'000'000;
  constexpr Nanoseconds kSlowestStacks = 10 * kSecond;
  const Nanoseconds silence = standing(process).silence;
  if (processes_[process].end != End::None) return leads_[process] > silence;
  return leads_[process] > (silence < kSameEndOnOneHost ? kLatestFirstStacks : silence + kSlowestStacks);
}

Job::State Job::stateOf(std::size_t process) const {
  const Activity activity = standing(process).activity;
  if (activity == Activity::Hung) return State::Hung;
  // A watchdog may have aborted it.
  if (waits(process) && !endedBeforeRest(process)) return State::Silent;
  if (hasDied(process)) return State::Died;
  if (processes_[process].end == End::Exited) return State::Finished;
  return activity == Activity::Silent    ? State::Silent
         : activity == Activity::Working ? State::Working
                                         : State::Unknown;
}

// Both are of one rank. A helper that outlives the rank's main process is no sign that the rank went on.
bool Job::wentOnWithout(std::size_t other, std::size_t process,
                        const std::set<std::string_view>& waitingPrograms) const {
  const JobProcess& own = processes_[process];
  const JobProcess& next = processes_[other];
  const std::optional<Standing::Moment>& ownEnd = standing(process).end;
  const std::optional<Standing::Moment>& nextEnd = standing(other).end;
  const Awaits awaits = standing(other).awaits;
  const bool isParent = own.parentPid == next.pid;
  // A live run has no times, but lists its processes by their starts.
  const bool isLater = ownEnd && nextEnd ? ownEnd->calendar < nextEnd->calendar
                                         : next.end == End::None || isParent || other > process;
  const bool hasEnded = isOneOf<State::Died, State::Finished>(states_[process]) || leads_[process] != 0 ||
                        (own.end != End::None && isLater && states_[other] == State::Finished);
  if (other == process || !hasEnded || awaits == Awaits::Child) return false;
  if (waits(other) && isOneOf<Awaits::Collective, Awaits::Shared, Awaits::Mpi>(awaits)) return true;
  if (waitingPrograms.contains(own.program) != waitingPrograms.contains(next.program))
    return waitingPrograms.contains(next.program);
  return isLater && next.parentPid != own.pid &&
         (isParent || next.program == own.program || states_[other] == State::Finished);
}

void Job::findBygones() {
  isBygone_.assign(size(), false);
  if (byRank_.size() == size()) return;
  std::set<std::string_view> waitingPrograms;
  std::map<Word, std::set<std::size_t>> users;  // Of each shared object and communicator.
  const auto sharedBy = [&](std::size_t process) {
    std::set<Word> ids(standing(process).heldKeys.begin(), standing(process).heldKeys.end());
    for (const CollectiveCall& call : standing(process).collectives) {
      if ((call.arguments.communicator & CollectiveArguments::kAcrossProcesses) != 0)
        ids.insert(call.arguments.communicator);
    }
    return ids;
  };
  for (std::size_t process = 0; process < size(); ++process) {
    if (isOneOf<State::Died, State::Finished>(states_[process])) continue;
    if (waits(process) && !isOneOf<Awaits::Child, Awaits::Unknown>(standing(process).awaits))
      waitingPrograms.insert(processes_[process].program);
    for (const Word id : sharedBy(process)) users[id].insert(process);
  }
  for (const auto& entry : byRank_) {
    for (const std::size_t process : entry.second) {
      const auto isInUse = [&](Word id) { return users[id].size() > users[id].count(process); };
      const auto wentOn = [&](std::size_t other) {
        return !isBygone_[other] && wentOnWithout(other, process, waitingPrograms);
      };
      isBygone_[process] = !waits(process) && std::ranges::any_of(entry.second, wentOn) &&
                           std::ranges::none_of(sharedBy(process), isInUse);
      if (isBygone_[process] && states_[process] != State::Finished) states_[process] = State::Died;
    }
  }
}

// Of a rank's processes, the one that is worst off stands for the rank.
void Job::findPeers() {
  isPeer_.assign(size(), false);
  const auto weight = [&](std::size_t process) {
    return std::tuple(isBygone(process), standing(process).awaits == Awaits::Child,
                      standing(process).collectives.empty(), states_[process]);
  };
  for (const auto& [rank, processes] : byRank_) isPeer_[std::ranges::min(processes, {}, weight)] = true;
  for (std::size_t process = 0; byRank_.empty() && process < size(); ++process)
    isPeer_[process] = standing(process).awaits != Awaits::Child;
}

std::vector<std::uint32_t> Job::ranksOf(const Processes& processes) const {
  std::set<std::uint32_t> ranks;
  for (const std::size_t process : processes) {
    if (const auto& rank = processes_[process].rank.number; rank && !byRank_.empty()) ranks.insert(*rank);
  }
  return {ranks.begin(), ranks.end()};
}

std::string Job::names(const Processes& processes) const {
  constexpr std::size_t kMostIds = 4;
  const std::vector<std::uint32_t> ranks = ranksOf(processes);
  std::string text = ranks.empty() ? "" : trace::ranksText(ranks);
  const JobProcess& first = processes_[processes.front()];
  if (processes.size() == 1 && !ranks.empty())
    return isPeer_[processes.front()] ? text : fmt::format("process {} of {}", first.pid, text);
  if (processes.size() == 1)
    return fmt::format("process {}{}", first.pid, first.program.empty() ? "" : " (" + first.program + ')');
  std::vector<std::uint32_t> ids;
  for (const std::size_t process : processes) {
    if (byRank_.empty() || !processes_[process].rank.number) ids.push_back(processes_[process].pid);
  }
  if (ids.empty() && std::ranges::all_of(processes, [&](std::size_t one) { return isBygone(one); }))
    return fmt::format("{} other processes of {}", processes.size(), text);
  if (ids.empty())
    return ranks.size() == 1 ? fmt::format("{} processes of {}", processes.size(), text) : text;
  if (!text.empty()) text += " and ";
  if (ids.size() > kMostIds) return text + fmt::format("{} processes", ids.size());
  if (ids.size() == 1) return text + fmt::format("process {}", ids.front());
  return text + fmt::format("processes {} and {}", fmt::join(std::span(ids).first(ids.size() - 1), ", "),
                            ids.back());
}

std::string Job::namesInWorld(const Processes& processes) const {
  const std::size_t ranks = ranksOf(processes).size();
  if (ranks > 1 && ranks == worldSize_) return ranks == 2 ? "both ranks" : fmt::format("all {} ranks", ranks);
  return ranks == 0 ? names(processes) : fmt::format("{} of {}", names(processes), worldSize_);
}

std::string Job::endOf(std::size_t process, bool isPlural) const {
  const JobProcess& own = processes_[process];
  if (own.end == End::Exited)
    return own.status ? fmt::format("exited with status {}", *own.status) : "exited";
  if (own.end == End::Signalled && own.status)
    return fmt::format("{} ended by signal {} ({})", isPlural ? "were" : "was", *own.status,
                       ::strsignal(*own.status));
  if (own.report.verdict == Verdict::Crash) return "crashed";
  if (own.end == End::None) return isPlural ? "have traces that stop early" : "has a trace that stops early";
  return isPlural ? "crashed or were killed" : "crashed or was killed";
}

std::string Job::doing(std::size_t process, bool isPlural) const {
  const Standing& own = standing(process);
  const auto verb = [&](const char* one, const char* several) {
    return std::string(isPlural ? several : one);
  };
  switch (states_[process]) {
    case State::Died:
    case State::Finished: return endOf(process, isPlural);
    case State::Working: return verb("was", "were") + " still at work in the last second";
    case State::Unknown: return verb("was in no wait that can be seen", "were in no wait that can be seen");
    default: break;
  }
  if (own.awaits == Awaits::Child) return verb("waits", "wait") + " for a child process" + own.where;
  std::string text = waits(process) ? verb("waits", "wait") : verb("is silent", "are silent");
  text += own.where;
  if (own.awaits == Awaits::Shared) return text + ", for " + own.awaitedObject;
  if (own.work.empty() || own.where.ends_with(own.work)) return text;
  return text + (states_[process] == State::Hung ? ", for " : ", and nothing shows the end of ") + own.work;
}

std::string Job::sentenceOn(const Processes& processes) const {
  return names(processes) + ' ' + doing(processes.front(), processes.size() > 1);
}

std::vector<Processes> Job::grouped(const Processes& processes) const {
  std::map<std::tuple<bool, State, Awaits, std::string>, std::size_t> places;
  std::vector<Processes> groups;
  for (const std::size_t process : processes) {
    const auto [entry, isNew] = places.try_emplace(
        {isBygone(process), states_[process], standing(process).awaits, doing(process)}, groups.size());
    if (isNew) groups.emplace_back();
    groups[entry->second].push_back(process);
  }
  std::ranges::stable_sort(groups, std::greater{}, &Processes::size);
  return groups;
}

std::string_view nameOf(Job::State state) {
  constexpr std::string_view kNames[] = {"hung", "died", "silent", "working", "finished", "unknown"};
  return kNames[static_cast<std::size_t>(state)];
}

}  // namespace hsareplay::diagnosis
