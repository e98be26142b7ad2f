#include "harness/supervision/job_watch.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "diagnosis/live_process.h"
#include "harness/supervision/process_stacks.h"
#include "os/process/sleeping_call.h"

namespace hsareplay::harness {
namespace {

using protocol::Standing;
using Entry = protocol::StallBoard::Entry;

// For a loop that may yet end, as in a process with the runtime. Less will do beside a process that hangs
// anyway.
constexpr Nanoseconds kPatienceWithLoops = 60 * kSecond;
constexpr Nanoseconds kPatienceBesideHang = 5 * kSecond;
// Beside a rank that has been stuck for as long.
constexpr Nanoseconds kPatienceWithMpi = 10 * kSecond;
// A launcher that only checks on its ranks uses less of a processor than one part in so many.
constexpr Nanoseconds kRarityOfIdleWork = 20;
// Reading a stack loads the process's symbols.
constexpr Nanoseconds kTimeBetweenStacks = kSecond;

std::string targetOfDescriptor(const std::string& process, const std::string& descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", process, descriptor), ignored);
}

bool readsUsersInput(pid_t process) {
  const std::string name = std::to_string(process);
  return std::ranges::any_of(kernel::threadIds(name), [&](std::int32_t tid) {
    const SleepingCall call(tid, name);
    if (!call.reads()) return false;
    const std::string target = targetOfDescriptor(name, std::to_string(call.arguments[0]));
    return target == targetOfDescriptor("self", "0") || target.starts_with("/dev/");
  });
}

// Whether one of them has a TCP connection to a process that is not among them, as to a rank on another host.
bool haveOutsideConnection(const std::vector<pid_t>& processes) {
  std::set<std::string> descriptors;
  for (const pid_t process : processes) {
    std::error_code ignored;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", process), ignored), end;
         entry != end; entry.increment(ignored))
      descriptors.insert(targetOfDescriptor(std::to_string(process), entry->path().filename()));
  }
  // The port stands for an address, which IPv4 and IPv6 write differently.
  std::set<std::pair<std::string, std::string>> connections;
  for (const char* table : {"tcp", "tcp6"}) {
    std::ifstream lines(fmt::format("/proc/{}/net/{}", processes.back(), table));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream stream(line);
      const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
      constexpr std::size_t kInode = 9;
      const auto portIn = [&](std::size_t column) {
        return words[column].substr(words[column].find(':') + 1);
      };
      if (words.size() > kInode && words[3] == "01" && descriptors.contains("socket:[" + words[kInode] + ']'))
        connections.emplace(portIn(1), portIn(2));
    }
  }
  return std::ranges::any_of(connections,
                             [&](const auto& one) { return !connections.contains({one.second, one.first}); });
}

Word wakeUpsOfMainThread(pid_t process) {
  std::ifstream lines(fmt::format("/proc/{}/status", process));
  constexpr std::string_view kField = "voluntary_ctxt_switches:";
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kField)) return std::strtoull(&line[kField.size()], nullptr, 10);
  }
  return 0;
}

Nanoseconds cpuTimeOf(pid_t process) {
  clockid_t clock{};
  return ::clock_getcpuclockid(process, &clock) == 0 ? kernel::readClock(clock) : 0;
}

}  // namespace

bool JobWatch::isPassive(pid_t process, Nanoseconds patience) {
  const std::string name = std::to_string(process);
  const std::vector<std::int32_t> threads = kernel::threadIds(name);
  const kernel::ThreadStatus status = kernel::statusOf(process, name);
  const std::string stat = kernel::readTaskFile(name, process, "stat");
  // A recorder, or the process that adopts orphans, helps nobody. Nor does a zombie.
  if (kernel::readTaskFile(name, process, "comm").starts_with("hsareplay") ||
      (threads.size() <= 1 && stat.find(") Z ") != std::string::npos))
    return true;

  const auto [found, isNew] = bystanders_.try_emplace(process);
  Bystander& seen = found->second;
  const Nanoseconds cpuTime = cpuTimeOf(process);
  const Word wakeUps = wakeUpsOfMainThread(process);
  const bool woke = std::exchange(seen.wakeUps, wakeUps) != wakeUps;
  const bool keepsRunning = std::exchange(seen.ran, !status.sleeps) && !status.sleeps && !woke;
  const Nanoseconds used = cpuTime - std::exchange(seen.cpuTime, cpuTime);
  if (isNew || keepsRunning || used > sinceLastLook_ / kRarityOfIdleWork) {
    seen.quietSince = now_;
    seen.looksWithWakeUps = 0;
    return false;
  }
  seen.looksWithWakeUps += woke ? 1 : 0;
  const SleepingCall main(process, name);
  if (main.number < 0) return false;
  const bool waitsForOthers = std::ranges::none_of(threads, [&](std::int32_t tid) {
    const SleepingCall call(tid, name);
    return call.number < 0 || call.isPlainSleep() ||
           (call.hasTimeout() && (tid == process || call.number == SYS_futex));
  });
  if (waitsForOthers && used == 0) return true;
  // A sleep counts until the thread has gone back to sleep.
  return (!main.isPlainSleep() || seen.looksWithWakeUps >= 2) && now_ - seen.quietSince >= patience;
}

bool JobWatch::waitsInMpi(pid_t process, Nanoseconds patience) {
  Spinner& seen = spinners_[process];
  if (now_ - seen.lookedAt >= kTimeBetweenStacks || now_ - seen.since >= patience) {
    seen.lookedAt = now_;
    std::vector<std::string> place;
    for (const diagnosis::Frame& frame : diagnosis::LiveProcess(process).backtrace(process)) {
      if (frame.isInMpi()) place.clear();
      if (frame.isInMpi() || !place.empty()) place.push_back(frame.text());
    }
    if (place.empty() || place != seen.place) seen = {place, now_, now_};
  }
  return !seen.place.empty() && now_ - seen.since >= patience;
}

void JobWatch::look(pid_t command) {
  const Nanoseconds now = kernel::readClock(CLOCK_MONOTONIC);
  if (now < nextLook_) return;
  sinceLastLook_ = now - std::exchange(now_, now);
  std::map<pid_t, Entry*> posted;
  for (Entry& entry : board_.claimedEntries()) {
    if (entry.isCurrentAt(now_)) posted[entry.pid] = &entry;
  }
  const auto any = [&](auto test) {
    return std::ranges::any_of(posted, [&](const auto& one) { return test(*one.second); });
  };
  const bool hasHung = any([](const Entry& one) { return one.standing == Standing::Hung; });
  if (any([](const Entry& one) { return one.reporters != 0; }) ||
      (!hasHung && !any([](const Entry& one) { return one.standing == Standing::Stuck; }))) {
    bystanders_.clear();
    spinners_.clear();
    return;
  }

  // The stuck process has already waited for the user's timeout.
  const Nanoseconds patience = hangTimeout_ != 0 ? std::min(hangTimeout_, kPatienceBesideHang)
                               : hasHung         ? kPatienceBesideHang
                                                 : kPatienceWithLoops;
  // The command's parent is the reaper, which also adopts its orphans.
  const std::vector<pid_t> processes = descendantsOf(parentOf(command).value_or(command));
  std::vector<Entry*> reporters;
  bool couldBeHelped = false;
  for (const pid_t process : processes) {
    const auto found = posted.find(process);
    if (found == posted.end()) {
      couldBeHelped = !isPassive(process, patience) || couldBeHelped;
    } else if (const Standing standing = found->second->standing; standing != Standing::AwaitsChild) {
      reporters.push_back(found->second);
      if (standing != Standing::Computes) spinners_.erase(process);
      couldBeHelped =
          standing == Standing::Works ||
          (standing == Standing::Computes && !waitsInMpi(process, std::min(patience, kPatienceWithMpi))) ||
          couldBeHelped;
    }
  }
  // Looks at many processes must leave most of the time to them.
  const Nanoseconds end = kernel::readClock(CLOCK_MONOTONIC);
  nextLook_ = end + std::max<Nanoseconds>(2 * (end - now_), std::chrono::nanoseconds(kInterval).count() / 2);
  if (couldBeHelped || reporters.empty()) return;
  if (hangTimeout_ == 0 && !hasHung &&
      ((board_.claimed == 1 && reporters.front()->mayHearOutside) ||
       std::ranges::any_of(processes, readsUsersInput) || haveOutsideConnection(processes)))
    return;
  for (Entry* entry : reporters) entry->reporters = reporters.size();
}

}  // namespace hsareplay::harness
