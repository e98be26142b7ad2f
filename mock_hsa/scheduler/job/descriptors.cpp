#include "mock_hsa/scheduler/job/descriptors.h"

#include <linux/magic.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstring>

#include "mock_hsa/scheduler/stalls/own_proc_files.h"

namespace hsareplay::mock {
namespace {

template <class T>
T socketOption(int descriptor, int option) {
  T value{};
  socklen_t size = sizeof value;
  kernel::call(SYS_getsockopt, descriptor, SOL_SOCKET, option, reinterpret_cast<long>(&value),
               reinterpret_cast<long>(&size));
  return value;
}

class Address {
 public:
  // `call` is SYS_getsockname or SYS_getpeername.
  Address(long call, int descriptor) {
    if (kernel::call(call, descriptor, reinterpret_cast<long>(&storage_), reinterpret_cast<long>(&size_)) !=
        0)
      size_ = 0;
  }
  Address(const sockaddr* address, socklen_t size) : size_(std::min<socklen_t>(size, sizeof storage_)) {
    std::memcpy(&storage_, address, size_);
  }

  explicit operator bool() const { return size_ != 0; }
  bool isUnix() const { return storage_.ss_family == AF_UNIX; }
  bool isInternet() const { return storage_.ss_family == AF_INET || storage_.ss_family == AF_INET6; }

  // For JobState's sets of addresses.
  std::uint16_t key() const {
    if (isInternet()) return reinterpret_cast<const sockaddr_in&>(storage_).sin_port;
    std::string_view name =
        bytes(sizeof(sa_family_t), size_ - std::min<std::size_t>(size_, sizeof(sa_family_t)));
    if (!name.starts_with('\0')) name = name.substr(0, name.find('\0'));
    return static_cast<std::uint16_t>(std::hash<std::string_view>{}(name));
  }

  // Of a socket's peer, given the socket's own address.
  bool isOnHostOf(const Address& own) const {
    constexpr char kLoopbackNet = 127;
    return host() == own.host() || (storage_.ss_family == AF_INET && host().front() == kLoopbackNet);
  }

 private:
  std::string_view bytes(std::size_t offset, std::size_t count) const {
    return {reinterpret_cast<const char*>(&storage_) + offset, count};
  }
  std::string_view host() const {
    return storage_.ss_family == AF_INET ? bytes(offsetof(sockaddr_in, sin_addr), sizeof(in_addr))
                                         : bytes(offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr));
  }

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

Reach reachOfSocket(const Job& job, int descriptor) {
  const Address own(SYS_getsockname, descriptor);
  if (!own.isUnix() && !own.isInternet()) return Reach::Outside;
  if (const Address peer(SYS_getpeername, descriptor); peer) {
    if (own.isInternet())
      return peer.isOnHostOf(own) && job.run().ownAddresses[peer.key()] ? Reach::Job : Reach::Outside;
    if (const pid_t pid = socketOption<ucred>(descriptor, SO_PEERCRED).pid)
      return job.wasMember(pid) ? Reach::Job : Reach::Outside;
    return Reach::Perhaps;
  }
  if (isListening(descriptor)) return job.run().reachedAddresses[own.key()] ? Reach::Job : Reach::Perhaps;
  return socketOption<int>(descriptor, SO_TYPE) == SOCK_DGRAM ? Reach::Perhaps : Reach::Outside;
}

Reach reachOfWatched(const Job& job, int epoll) {
  constexpr std::string_view kWatched = "\ntfd:";
  const std::string list = readOwnProcFile("fdinfo/" + std::to_string(epoll));
  Reach reach = Reach::Job;
  for (std::size_t at = list.find(kWatched); at != std::string::npos; at = list.find(kWatched, at + 1)) {
    const auto watched = static_cast<int>(std::strtol(&list[at + kWatched.size()], nullptr, 10));
    reach = reachOfBoth(reach, job, watched);
  }
  return reach;
}

Descriptor describeAnonymous(const Job& job, int descriptor, bool withWatched) {
  std::array<char, 40> path{};
  static_cast<void>(std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", descriptor));
  std::array<char, 40> target{};
  kernel::call(SYS_readlink, reinterpret_cast<long>(path.data()), reinterpret_cast<long>(target.data()),
               target.size() - 1);
  const std::string_view name = target.data();
  if (name.ends_with("[eventpoll]"))
    return {Descriptor::Event, withWatched ? reachOfWatched(job, descriptor) : Reach::Job};
  return {Descriptor::Event, name.ends_with("[eventfd]") || name.ends_with("[pidfd]")    ? Reach::Job
                             : name.ends_with("[signalfd]") || name.ends_with("inotify") ? Reach::Perhaps
                             : name.ends_with("[timerfd]")                               ? Reach::Timer
                                                                                         : Reach::Outside};
}

}  // namespace

void noteInheritedDescriptors(JobState& state) {
  // A launcher such as make or a CI runner passes on a few low numbers at most.
  constexpr int kHighestInherited = 255;
  auto* next = state.inherited.begin();
  for (int descriptor = 0; descriptor <= kHighestInherited && next != state.inherited.end(); ++descriptor) {
    struct stat status{};
    if (kernel::call(SYS_fstat, descriptor, reinterpret_cast<long>(&status)) == 0 &&
        (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
      *next++ = {status.st_dev, status.st_ino};
  }
}

Descriptor describeDescriptor(const Job& job, int descriptor, bool withWatched) {
  struct stat status{};
  if (kernel::call(SYS_fstat, descriptor, reinterpret_cast<long>(&status)) != 0) return {};
  if ((status.st_mode & S_IFMT) == 0) return describeAnonymous(job, descriptor, withWatched);
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) return {};
  const Descriptor::Kind kind = S_ISFIFO(status.st_mode) ? Descriptor::Pipe : Descriptor::Socket;
  if (std::ranges::count(job.state().inherited, JobState::FileId{status.st_dev, status.st_ino}) > 0)
    return {kind};
  if (kind == Descriptor::Socket) return {kind, reachOfSocket(job, descriptor)};
  struct statfs system{};
  kernel::call(SYS_fstatfs, descriptor, reinterpret_cast<long>(&system));
  return {kind, system.f_type == PIPEFS_MAGIC ? Reach::Job : Reach::Perhaps};
}

// A program that watches its terminal beside its own pipes seldom depends on the terminal.
Reach reachOfBoth(Reach soFar, const Job& job, int descriptor) {
  const Reach reach = describeDescriptor(job, descriptor, true).reach;
  return std::max(soFar, reach == Reach::Outside ? Reach::Perhaps : reach);
}

bool isReady(int descriptor, short events) {
  pollfd wanted{descriptor, events, 0};
  return kernel::call(SYS_poll, reinterpret_cast<long>(&wanted), 1, 0) > 0;
}

bool isBlocking(int descriptor) { return (kernel::call(SYS_fcntl, descriptor, F_GETFL) & O_NONBLOCK) == 0; }

bool isOpenFor(int descriptor, bool writing) {
  return (kernel::call(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) != (writing ? O_RDONLY : O_WRONLY);
}

bool isListening(int descriptor) { return socketOption<int>(descriptor, SO_ACCEPTCONN) != 0; }

bool isStream(int descriptor) { return socketOption<int>(descriptor, SO_TYPE) == SOCK_STREAM; }

Nanoseconds timeoutOfSocket(int descriptor, int option) {
  const auto time = socketOption<timeval>(descriptor, option);
  const Nanoseconds length =
      static_cast<Nanoseconds>(time.tv_sec) * kSecond + static_cast<Nanoseconds>(time.tv_usec) * 1000;
  return length != 0 ? length : kForever;
}

void noteListening(const Job& job, int descriptor) {
  if (const Address own(SYS_getsockname, descriptor); own) job.run().ownAddresses.set(own.key());
}

bool noteConnecting(const Job& job, int descriptor, const sockaddr* address, socklen_t size) {
  const Address peer(address, size);
  if (!job.run().ownAddresses[peer.key()]) return false;
  job.run().reachedAddresses.set(peer.key());
  if (peer.isInternet()) {
    noteListening(job, descriptor);
    sendWithoutDelay(descriptor);
  }
  return true;
}

void sendWithoutDelay(int descriptor) {
  const int on = 1;
  kernel::call(SYS_setsockopt, descriptor, IPPROTO_TCP, TCP_NODELAY, reinterpret_cast<long>(&on), sizeof on);
}

}  // namespace hsareplay::mock
