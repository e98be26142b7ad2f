#include "harness/supervision/process_stacks.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "diagnosis/live_process.h"
#include "os/process/thread_status.h"

namespace hsareplay::harness {
namespace {

std::string commandNameOf(pid_t process, std::int32_t tid) {
  const std::string name = kernel::readTaskFile(std::to_string(process), tid, "comm");
  return name.substr(0, name.find('\n'));
}

std::vector<diagnosis::Backtrace> stacksOfProcess(pid_t process) {
  const diagnosis::LiveProcess live(process);
  std::vector<diagnosis::Backtrace> stacks;
  std::vector<std::size_t> others;
  for (const HostThread& thread : live.threads()) {
    const std::vector<diagnosis::Frame> frames = live.backtrace(thread.tid);
    const bool isMain = thread.tid == process;
    if (!isMain && std::ranges::all_of(frames, &diagnosis::Frame::isSystemCode)) continue;
    diagnosis::Backtrace stack{
        fmt::format("{} of process {} ({}), {}",
                    isMain ? "the main thread" : fmt::format("thread {}", thread.tid), process,
                    commandNameOf(process, process),
                    thread.systemCall.empty() ? "running" : "in the system call " + thread.systemCall),
        {}};
    for (const diagnosis::Frame& frame : frames) stack.frames.push_back(frame.text());
    if (const auto same = std::ranges::find(stacks, stack.frames, &diagnosis::Backtrace::frames);
        same != stacks.end()) {
      ++others[static_cast<std::size_t>(same - stacks.begin())];
    } else {
      stacks.push_back(std::move(stack));
      others.push_back(0);
    }
  }
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    if (others[i] > 0) stacks[i].thread += fmt::format(", and {} more with this stack", others[i]);
  }
  return stacks;
}

}  // namespace

std::optional<pid_t> parentOf(pid_t process) {
  // The state and the parent follow the name, which may hold anything.
  const std::string stat = kernel::readTaskFile(std::to_string(process), process, "stat");
  const std::size_t name = stat.rfind(") ");
  if (name == std::string::npos || name + 3 >= stat.size()) return std::nullopt;
  return static_cast<pid_t>(std::strtol(stat.c_str() + name + 3, nullptr, 10));
}

bool isAlive(pid_t process) {
  const std::string stat = kernel::readTaskFile(std::to_string(process), process, "stat");
  const std::size_t name = stat.rfind(") ");
  return name != std::string::npos && stat[name + 2] != 'Z' && stat[name + 2] != 'X';
}

std::vector<pid_t> descendantsOf(pid_t ancestor) {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry("/proc", ignored), end; entry != end;
       entry.increment(ignored)) {
    const auto process = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (const std::optional<pid_t> parent = process > 0 ? parentOf(process) : std::nullopt)
      children.emplace(*parent, process);
  }
  std::vector<pid_t> found{ancestor};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = children.extract(found[next])) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

std::vector<diagnosis::Backtrace> stacksBelow(pid_t ancestor) {
  std::vector<diagnosis::Backtrace> stacks;
  for (const pid_t process : descendantsOf(ancestor))
    std::ranges::move(stacksOfProcess(process), std::back_inserter(stacks));
  return stacks;
}

}  // namespace hsareplay::harness
