// What the kernel says that a process's threads are doing.
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "os/process/host_thread.h"
#include "os/process/system_calls.h"

namespace hsareplay::kernel {

struct ThreadStatus {
  bool runs = false;  // Or could, if it had a processor.
  bool sleeps = false;
  long call = -1;
  std::array<std::uint64_t, 4> arguments{};

  // Until another thread says so, with no timeout.
  bool waitsForThread() const { return sleeps && call == SYS_futex && arguments[3] == 0; }

  std::string callName() const {
    constexpr std::pair<long, const char*> kNames[] = {{SYS_futex, "futex"},
                                                       {SYS_read, "read"},
                                                       {SYS_write, "write"},
                                                       {SYS_poll, "poll"},
                                                       {SYS_ppoll, "ppoll"},
                                                       {SYS_select, "select"},
                                                       {SYS_pselect6, "select"},
                                                       {SYS_wait4, "wait4"},
                                                       {SYS_waitid, "waitid"},
                                                       {SYS_epoll_wait, "epoll_wait"},
                                                       {SYS_pause, "pause"},
                                                       {SYS_recvfrom, "recv"},
                                                       {SYS_recvmsg, "recvmsg"},
                                                       {SYS_accept4, "accept"},
                                                       {SYS_rt_sigtimedwait, "sigwait"},
                                                       {SYS_clock_nanosleep, "sleep"},
                                                       {SYS_nanosleep, "sleep"},
                                                       {SYS_ioctl, "ioctl"}};
    for (const auto& [number, name] : kNames) {
      if (number == call) return name;
    }
    return call >= 0 ? "number " + std::to_string(call) : "of an unknown number";
  }
};

// Empty if the thread is gone.
inline std::string readTaskFile(const std::string& process, std::int32_t tid, const char* name) {
  const std::string path = "/proc/" + process + "/task/" + std::to_string(tid) + '/' + name;
  const long file = call(SYS_open, reinterpret_cast<long>(path.c_str()), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::string text(256, '\0');
  const long size = call(SYS_read, file, reinterpret_cast<long>(text.data()), std::ssize(text));
  call(SYS_close, file);
  text.resize(static_cast<std::size_t>(std::max(size, 0L)));
  return text;
}

inline ThreadStatus statusOf(std::int32_t tid, const std::string& process = "self") {
  // The state follows the name, which may hold anything.
  const std::string stat = readTaskFile(process, tid, "stat");
  const std::size_t name = stat.rfind(") ");
  const char state = name != std::string::npos && name + 2 < stat.size() ? stat[name + 2] : '?';
  ThreadStatus status{.runs = state == 'R' || state == 'D', .sleeps = state == 'S'};
  const std::string text = status.sleeps ? readTaskFile(process, tid, "syscall") : "";
  char* rest = nullptr;
  if (const long number = std::strtol(text.c_str(), &rest, 10); rest != text.c_str()) status.call = number;
  for (std::uint64_t& argument : status.arguments) argument = std::strtoull(rest, &rest, 16);
  return status;
}

inline HostThread describeThread(std::int32_t tid, const std::string& process = "self") {
  const ThreadStatus status = statusOf(tid, process);
  return {.tid = tid,
          .wait = status.sleeps ? HostWait::Kernel : HostWait::Spin,
          .timed = !status.waitsForThread(),
          .object = status.call == SYS_futex ? status.arguments[0] : 0,
          .systemCall = status.sleeps ? status.callName() : ""};
}

inline std::vector<std::int32_t> threadIds(const std::string& process = "self") {
  std::vector<std::int32_t> tids;
  DIR* folder = ::opendir(("/proc/" + process + "/task").c_str());
  if (folder == nullptr) return tids;
  while (const dirent* entry = ::readdir(folder)) {
    if (const long tid = std::strtol(entry->d_name, nullptr, 10))
      tids.push_back(static_cast<std::int32_t>(tid));
  }
  ::closedir(folder);
  return tids;
}

}  // namespace hsareplay::kernel
