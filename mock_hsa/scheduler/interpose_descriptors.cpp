// Reading, writing and connecting, for the pipes and sockets that stay inside the job.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>

#include "mock_hsa/scheduler/shared_call.h"

using namespace hsareplay;
using namespace hsareplay::mock;

// NOLINTNEXTLINE(readability-identifier-naming): glibc's.
extern "C" [[noreturn]] void __chk_fail();

namespace {

enum class Direction : std::uint8_t { In, Out };

// One call of read, send or their kin, in the form of the most general one.
class Transfer {
 public:
  Transfer(int descriptor, Descriptor described, Direction direction, msghdr& message, int flags)
      : descriptor_(descriptor),
        described_(described),
        isWrite_(direction == Direction::Out),
        message_(message),
        flags_(flags) {}

  ssize_t run(ControlledScheduler& scheduler, Word caller) {
    const bool blocks = (flags_ & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB)) == 0 && isBlocking(descriptor_);
    SharedCall call(
        scheduler, caller,
        blocks && isSocket() ? timeoutOfSocket(descriptor_, isWrite_ ? SO_SNDTIMEO : SO_RCVTIMEO) : kForever);
    const bool wantsAll =
        blocks && (isWrite_ || ((flags_ & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && isStream(descriptor_)));
    const int programsError = errno;
    ssize_t total = 0;
    for (msghdr* message = &message_;;) {
      const ssize_t size = attempt(*message, blocks);
      if (size > 0 && (flags_ & MSG_PEEK) == 0) call.noteTransfer();
      if (size == 0 || (size < 0 && errno != EAGAIN)) return total > 0 ? total : size;
      if (size > 0) {
        total += size;
        errno = programsError;
        if (!wantsAll || !skip(static_cast<std::size_t>(size))) return total;
        message = &rest_;
      } else if (!blocks) {
        return call.notePoll(), size;
      } else if (const int error =
                     call.awaitDescriptor(nameOfTransfer(described_.kind, isWrite_), descriptor_,
                                          isWrite_ ? POLLOUT : POLLIN, described_.reach)) {
        return total > 0 ? total : asResult(error == ETIMEDOUT ? EAGAIN : error);
      }
    }
  }

 private:
  bool isSocket() const { return described_.kind == Descriptor::Socket; }

  // Never sleeps.
  ssize_t attempt(msghdr& message, bool blocks) const {
    if (isSocket()) {
      return isWrite_ ? HSAREPLAY_REAL(sendmsg)(descriptor_, &message, flags_ | MSG_DONTWAIT)
                      : HSAREPLAY_REAL(recvmsg)(descriptor_, &message, flags_ | MSG_DONTWAIT);
    }
    const std::span<const iovec> parts(message.msg_iov, message.msg_iovlen);
    std::size_t size = 0;
    for (const iovec& part : parts) size += part.iov_len;
    if (blocks && size > 0 && isOpenFor(descriptor_, isWrite_) &&
        !isReady(descriptor_, isWrite_ ? POLLOUT : POLLIN))
      return asResult(EAGAIN);
    if (!isWrite_) return HSAREPLAY_REAL(readv)(descriptor_, parts.data(), static_cast<int>(parts.size()));
    if (!blocks || size <= PIPE_BUF)
      return HSAREPLAY_REAL(writev)(descriptor_, parts.data(), static_cast<int>(parts.size()));
    // A pipe that is ready has room for no more than this.
    const iovec& first = *std::ranges::find_if(parts, [](const iovec& part) { return part.iov_len > 0; });
    return HSAREPLAY_REAL(write)(descriptor_, first.iov_base, std::min<std::size_t>(first.iov_len, PIPE_BUF));
  }

  // Makes rest_ what is left. False if nothing is.
  bool skip(std::size_t size) {
    const std::span<const iovec> whole(message_.msg_iov, message_.msg_iovlen);
    if (parts_.empty()) {
      std::size_t all = 0;
      for (const iovec& part : whole) all += part.iov_len;
      if (size >= all) return false;
      parts_.assign(whole.begin(), whole.end());
    }
    for (iovec& part : parts_) {
      const std::size_t done = std::min(size, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + done, part.iov_len - done};
      size -= done;
    }
    std::erase_if(parts_, [](const iovec& part) { return part.iov_len == 0; });
    rest_.msg_iov = parts_.data();
    rest_.msg_iovlen = parts_.size();
    return !parts_.empty();
  }

  const int descriptor_;
  const Descriptor described_;
  const bool isWrite_;
  msghdr& message_;
  const int flags_;
  msghdr rest_{};
  std::vector<iovec> parts_;
};

// `flags` are given for the calls that need a socket. `real` makes the call if it is left to the kernel.
template <class Real>
ssize_t transfer(Word caller, int descriptor, Direction direction, msghdr* message, std::optional<int> flags,
                 Real real) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl();
  const Descriptor described =
      scheduler != nullptr ? describeDescriptor(scheduler->job(), descriptor) : Descriptor{};
  if (!described.isControlled() || message == nullptr || message->msg_iovlen > IOV_MAX ||
      (flags && described.kind != Descriptor::Socket) || ControlledScheduler::inControl(caller) == nullptr) {
    const Unsampled unsampled(scheduler);
    return real();
  }
  return Transfer(descriptor, described, direction, *message, flags.value_or(0)).run(*scheduler, caller);
}

msghdr messageOf(const iovec* parts, int count, const void* address = nullptr, socklen_t addressSize = 0) {
  msghdr message{};
  message.msg_name = const_cast<void*>(address);
  message.msg_namelen = addressSize;
  message.msg_iov = const_cast<iovec*>(parts);
  message.msg_iovlen = static_cast<std::size_t>(count);
  return message;
}

template <class Real>
ssize_t transferBytes(Word caller, int descriptor, Direction direction, const void* bytes, std::size_t size,
                      std::optional<int> flags, Real real) {
  const iovec part{const_cast<void*>(bytes), size};
  msghdr message = messageOf(&part, 1);
  return transfer(caller, descriptor, direction, &message, flags, real);
}

ssize_t readFor(Word caller, int descriptor, void* bytes, std::size_t size) {
  return transferBytes(caller, descriptor, Direction::In, bytes, size, std::nullopt,
                       [&] { return HSAREPLAY_REAL(read)(descriptor, bytes, size); });
}

ssize_t writeFor(Word caller, int descriptor, const void* bytes, std::size_t size) {
  return transferBytes(caller, descriptor, Direction::Out, bytes, size, std::nullopt,
                       [&] { return HSAREPLAY_REAL(write)(descriptor, bytes, size); });
}

ssize_t receiveFor(Word caller, int descriptor, void* bytes, std::size_t size, int flags, sockaddr* address,
                   socklen_t* addressSize) {
  const iovec part{bytes, size};
  const bool wantsAddress = address != nullptr && addressSize != nullptr;
  msghdr message = wantsAddress ? messageOf(&part, 1, address, *addressSize) : messageOf(&part, 1);
  const ssize_t result = transfer(caller, descriptor, Direction::In, &message, flags, [&] {
    return HSAREPLAY_REAL(recvfrom)(descriptor, bytes, size, flags, address,
                                    wantsAddress ? &message.msg_namelen : addressSize);
  });
  if (wantsAddress) *addressSize = message.msg_namelen;
  return result;
}

int acceptFor(Word caller, int descriptor, sockaddr* address, socklen_t* size, int flags) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  const Descriptor described =
      scheduler != nullptr ? describeDescriptor(scheduler->job(), descriptor) : Descriptor{};
  if (!described.isControlled() || !isListening(descriptor)) {
    const Unsampled unsampled(scheduler);
    return HSAREPLAY_REAL(accept4)(descriptor, address, size, flags);
  }
  SharedCall call(*scheduler, caller, timeoutOfSocket(descriptor, SO_RCVTIMEO));
  if (const int error =
          isBlocking(descriptor) ? call.awaitDescriptor("accept", descriptor, POLLIN, described.reach) : 0)
    return asResult(error == ETIMEDOUT ? EAGAIN : error);
  const int accepted = HSAREPLAY_REAL(accept4)(descriptor, address, size, flags);
  if (accepted < 0) return call.notePoll(), accepted;
  if (describeDescriptor(scheduler->job(), accepted).isControlled()) sendWithoutDelay(accepted);
  call.noteTransfer();
  return accepted;
}

}  // namespace

HSAREPLAY_INTERPOSE ssize_t read(int descriptor, void* bytes, std::size_t size) {
  return readFor(HSAREPLAY_CALLER, descriptor, bytes, size);
}

HSAREPLAY_INTERPOSE ssize_t write(int descriptor, const void* bytes, std::size_t size) {
  return writeFor(HSAREPLAY_CALLER, descriptor, bytes, size);
}

HSAREPLAY_INTERPOSE ssize_t readv(int descriptor, const iovec* parts, int count) {
  msghdr message = messageOf(parts, count);
  return transfer(HSAREPLAY_CALLER, descriptor, Direction::In, &message, std::nullopt,
                  [&] { return HSAREPLAY_REAL(readv)(descriptor, parts, count); });
}

HSAREPLAY_INTERPOSE ssize_t writev(int descriptor, const iovec* parts, int count) {
  msghdr message = messageOf(parts, count);
  return transfer(HSAREPLAY_CALLER, descriptor, Direction::Out, &message, std::nullopt,
                  [&] { return HSAREPLAY_REAL(writev)(descriptor, parts, count); });
}

HSAREPLAY_INTERPOSE ssize_t recv(int descriptor, void* bytes, std::size_t size, int flags) {
  return receiveFor(HSAREPLAY_CALLER, descriptor, bytes, size, flags, nullptr, nullptr);
}

HSAREPLAY_INTERPOSE ssize_t recvfrom(int descriptor, void* bytes, std::size_t size, int flags,
                                     sockaddr* address, socklen_t* addressSize) {
  return receiveFor(HSAREPLAY_CALLER, descriptor, bytes, size, flags, address, addressSize);
}

HSAREPLAY_INTERPOSE ssize_t recvmsg(int descriptor, msghdr* message, int flags) {
  return transfer(HSAREPLAY_CALLER, descriptor, Direction::In, message, flags,
                  [&] { return HSAREPLAY_REAL(recvmsg)(descriptor, message, flags); });
}

HSAREPLAY_INTERPOSE ssize_t send(int descriptor, const void* bytes, std::size_t size, int flags) {
  return transferBytes(HSAREPLAY_CALLER, descriptor, Direction::Out, bytes, size, flags,
                       [&] { return HSAREPLAY_REAL(send)(descriptor, bytes, size, flags); });
}

HSAREPLAY_INTERPOSE ssize_t sendto(int descriptor, const void* bytes, std::size_t size, int flags,
                                   const sockaddr* address, socklen_t addressSize) {
  const iovec part{const_cast<void*>(bytes), size};
  msghdr message = messageOf(&part, 1, address, addressSize);
  return transfer(HSAREPLAY_CALLER, descriptor, Direction::Out, &message, flags, [&] {
    return HSAREPLAY_REAL(sendto)(descriptor, bytes, size, flags, address, addressSize);
  });
}

HSAREPLAY_INTERPOSE ssize_t sendmsg(int descriptor, const msghdr* message, int flags) {
  return transfer(HSAREPLAY_CALLER, descriptor, Direction::Out, const_cast<msghdr*>(message), flags,
                  [&] { return HSAREPLAY_REAL(sendmsg)(descriptor, message, flags); });
}

HSAREPLAY_INTERPOSE int eventfd_read(int descriptor, std::uint64_t* value) {
  return readFor(HSAREPLAY_CALLER, descriptor, value, sizeof *value) == sizeof *value ? 0 : -1;
}

HSAREPLAY_INTERPOSE int eventfd_write(int descriptor, std::uint64_t value) {
  return writeFor(HSAREPLAY_CALLER, descriptor, &value, sizeof value) == sizeof value ? 0 : -1;
}

// NOLINTBEGIN(readability-identifier-naming): what _FORTIFY_SOURCE calls.
HSAREPLAY_INTERPOSE ssize_t __read_chk(int descriptor, void* bytes, std::size_t size, std::size_t room) {
  if (size > room) __chk_fail();
  return readFor(HSAREPLAY_CALLER, descriptor, bytes, size);
}

HSAREPLAY_INTERPOSE ssize_t __recv_chk(int descriptor, void* bytes, std::size_t size, std::size_t room,
                                       int flags) {
  if (size > room) __chk_fail();
  return receiveFor(HSAREPLAY_CALLER, descriptor, bytes, size, flags, nullptr, nullptr);
}

HSAREPLAY_INTERPOSE ssize_t __recvfrom_chk(int descriptor, void* bytes, std::size_t size, std::size_t room,
                                           int flags, sockaddr* address, socklen_t* addressSize) {
  if (size > room) __chk_fail();
  return receiveFor(HSAREPLAY_CALLER, descriptor, bytes, size, flags, address, addressSize);
}
// NOLINTEND(readability-identifier-naming)

HSAREPLAY_INTERPOSE int accept(int descriptor, sockaddr* address, socklen_t* size) {
  return acceptFor(HSAREPLAY_CALLER, descriptor, address, size, 0);
}

HSAREPLAY_INTERPOSE int accept4(int descriptor, sockaddr* address, socklen_t* size, int flags) {
  return acceptFor(HSAREPLAY_CALLER, descriptor, address, size, flags);
}

HSAREPLAY_INTERPOSE int listen(int descriptor, int backlog) noexcept {
  const int result = HSAREPLAY_REAL(listen)(descriptor, backlog);
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl(); scheduler != nullptr && result == 0)
    noteListening(scheduler->job(), descriptor);
  return result;
}

// The kernel completes a connection on its own host without the listener's help.
HSAREPLAY_INTERPOSE int connect(int descriptor, const sockaddr* address, socklen_t size) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(HSAREPLAY_CALLER);
  const int result = [&] {
    const Unsampled unsampled(scheduler);
    return HSAREPLAY_REAL(connect)(descriptor, address, size);
  }();
  if (scheduler == nullptr) return result;
  if (result == 0 || errno == EINPROGRESS) {
    if (noteConnecting(scheduler->job(), descriptor, address, size))
      SharedCall(*scheduler, HSAREPLAY_CALLER).noteTransfer();
  } else if (errno == ECONNREFUSED && !scheduler->job().isAlone()) {
    SharedCall(*scheduler, HSAREPLAY_CALLER).notePoll();
  }
  return result;
}
