// poll, select and epoll. They are left to the kernel only if all of their descriptors lead out of the job.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <cstring>

#include "mock_hsa/scheduler/shared_call.h"

using namespace hsareplay;
using namespace hsareplay::mock;

// NOLINTNEXTLINE(readability-identifier-naming): glibc's.
extern "C" [[noreturn]] void __chk_fail();

namespace {

constexpr timespec kNoTime{};

Nanoseconds fromMilliseconds(int timeout) {
  return timeout < 0 ? kForever : static_cast<Nanoseconds>(timeout) * 1'000'000;
}

Nanoseconds fromTimespec(const timespec* timeout) {
  return timeout == nullptr ? kForever : nanosecondsOf(*timeout);
}

bool isValidTimeout(const timespec* timeout) {
  return timeout == nullptr || (isValid(*timeout) && timeout->tv_sec >= 0);
}

// With no descriptors, the call is a sleep.
ControlledScheduler* controlling(Word caller, std::span<const pollfd> wanted) {
  ControlledScheduler* scheduler = ControlledScheduler::inControl(caller);
  if (scheduler == nullptr) return nullptr;
  const auto isUnused = [](const pollfd& one) { return one.fd < 0; };
  const auto isControlled = [&](const pollfd& one) {
    return !isUnused(one) && describeDescriptor(scheduler->job(), one.fd).isControlled();
  };
  return std::ranges::all_of(wanted, isUnused) || std::ranges::any_of(wanted, isControlled) ? scheduler
                                                                                            : nullptr;
}

// `attempt` makes the real call with no timeout, and `isReady` tells whether it would find anything.
template <class Attempt, class IsReady>
int awaitAny(ControlledScheduler& scheduler, SharedCall& call, const char* name,
             std::span<const pollfd> wanted, const sigset_t* mask, Attempt attempt, IsReady isReady) {
  if (call.timeLeft() == 0) {
    const int found = attempt(mask);
    if (found == 0) call.notePoll();
    return found;
  }
  if (!isReady()) {
    Parking parking{Parking::Signal, name, std::ref(isReady),
                    call.timeLeft() > kForever / 2 ? Reach::Perhaps : Reach::Job};
    for (const pollfd& one : wanted) {
      if (one.fd < 0) continue;
      if (std::exchange(parking.kind, Parking::Descriptor) == Parking::Signal) parking.reach = Reach::Job;
      parking.reach = reachOfBoth(parking.reach, scheduler.job(), one.fd);
    }
    if (call.await(parking, SharedCall::Restart::Never, mask) == EINTR) return asResult(EINTR);
  }
  return attempt(nullptr);
}

template <class Real>
int pollFor(Word caller, pollfd* descriptors, nfds_t count, Nanoseconds timeout, const sigset_t* mask,
            Real real) {
  const std::span wanted(descriptors, count);
  ControlledScheduler* scheduler = controlling(caller, wanted);
  if (scheduler == nullptr) {
    const Unsampled unsampled(ControlledScheduler::inControl());
    return real();
  }
  SharedCall call(*scheduler, caller, timeout);
  const auto isReady = [&] {
    const long found =
        kernel::call(SYS_poll, reinterpret_cast<long>(descriptors), static_cast<long>(count), 0);
    return found != 0 && found != -EINTR;
  };
  return awaitAny(
      *scheduler, call, "poll", wanted, mask,
      [&](const sigset_t* during) { return HSAREPLAY_REAL(ppoll)(descriptors, count, &kNoTime, during); },
      isReady);
}

int pollFor(Word caller, pollfd* descriptors, nfds_t count, int timeout) {
  return pollFor(caller, descriptors, count, fromMilliseconds(timeout), nullptr,
                 [&] { return HSAREPLAY_REAL(poll)(descriptors, count, timeout); });
}

int pollFor(Word caller, pollfd* descriptors, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  if (!isValidTimeout(timeout)) return asResult(EINVAL);
  return pollFor(caller, descriptors, count, fromTimespec(timeout), mask,
                 [&] { return HSAREPLAY_REAL(ppoll)(descriptors, count, timeout, mask); });
}

// Some programs make sets that are larger than fd_set.
std::vector<pollfd> descriptorsIn(int count, const std::array<fd_set*, 3>& sets) {
  constexpr std::array<short, 3> kEvents{POLLIN, POLLOUT, POLLPRI};
  std::vector<pollfd> wanted;
  for (int descriptor = 0; descriptor < count; ++descriptor) {
    int events = 0;
    for (std::size_t i = 0; i < sets.size(); ++i) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(sets.at(i));
      if (bytes != nullptr && (bytes[descriptor / 8] >> descriptor % 8 & 1) != 0) events |= kEvents.at(i);
    }
    if (events != 0) wanted.push_back({descriptor, static_cast<short>(events), 0});
  }
  return wanted;
}

// `timeout` becomes the time that is left.
template <class Real>
int selectFor(Word caller, int count, const std::array<fd_set*, 3>& sets, Nanoseconds& timeout,
              const sigset_t* mask, Real real) {
  std::vector<pollfd> wanted;
  if (ControlledScheduler::inControl(caller) != nullptr)
    wanted = descriptorsIn(std::min(count, ::getdtablesize()), sets);
  ControlledScheduler* scheduler = count >= 0 ? controlling(caller, wanted) : nullptr;
  if (scheduler == nullptr) {
    const Unsampled unsampled(ControlledScheduler::inControl());
    return real();
  }
  SharedCall call(*scheduler, caller, timeout);
  // Unlike poll, select reports a hang-up only to a reader, and an error only to a reader or a writer.
  const auto isReady = [&] {
    kernel::call(SYS_poll, reinterpret_cast<long>(wanted.data()), std::ssize(wanted), 0);
    return std::ranges::any_of(wanted, [](const pollfd& one) {
      const int unasked =
          POLLNVAL | ((one.events & POLLIN) != 0 ? POLLHUP : 0) | (one.events != POLLPRI ? POLLERR : 0);
      return (one.revents & (one.events | unasked)) != 0;
    });
  };
  const int found = awaitAny(
      *scheduler, call, "select", wanted, mask,
      [&](const sigset_t* during) {
        return HSAREPLAY_REAL(pselect)(count, sets[0], sets[1], sets[2], &kNoTime, during);
      },
      isReady);
  timeout = call.timeLeft();
  return found;
}

int awaitEvents(Word caller, int epoll, epoll_event* events, int count, int timeout, const sigset_t* mask) {
  const std::array wanted{pollfd{epoll, POLLIN, 0}};
  ControlledScheduler* scheduler = epoll >= 0 && count > 0 ? controlling(caller, wanted) : nullptr;
  if (scheduler == nullptr) return HSAREPLAY_REAL(epoll_pwait)(epoll, events, count, timeout, mask);
  SharedCall call(*scheduler, caller, fromMilliseconds(timeout));
  return awaitAny(
      *scheduler, call, "epoll_wait", wanted, mask,
      [&](const sigset_t* during) { return HSAREPLAY_REAL(epoll_pwait)(epoll, events, count, 0, during); },
      [&] { return isReady(epoll, POLLIN); });
}

}  // namespace

HSAREPLAY_INTERPOSE int poll(pollfd* descriptors, nfds_t count, int timeout) {
  return pollFor(HSAREPLAY_CALLER, descriptors, count, timeout);
}

HSAREPLAY_INTERPOSE int ppoll(pollfd* descriptors, nfds_t count, const timespec* timeout,
                              const sigset_t* mask) {
  return pollFor(HSAREPLAY_CALLER, descriptors, count, timeout, mask);
}

// NOLINTBEGIN(readability-identifier-naming): what _FORTIFY_SOURCE calls.
HSAREPLAY_INTERPOSE int __poll_chk(pollfd* descriptors, nfds_t count, int timeout, std::size_t room) {
  if (count > room / sizeof *descriptors) __chk_fail();
  return pollFor(HSAREPLAY_CALLER, descriptors, count, timeout);
}

HSAREPLAY_INTERPOSE int __ppoll_chk(pollfd* descriptors, nfds_t count, const timespec* timeout,
                                    const sigset_t* mask, std::size_t room) {
  if (count > room / sizeof *descriptors) __chk_fail();
  return pollFor(HSAREPLAY_CALLER, descriptors, count, timeout, mask);
}
// NOLINTEND(readability-identifier-naming)

HSAREPLAY_INTERPOSE int select(int count, fd_set* readers, fd_set* writers, fd_set* others,
                               timeval* timeout) {
  const auto real = [&] { return HSAREPLAY_REAL(select)(count, readers, writers, others, timeout); };
  if (timeout != nullptr && (timeout->tv_sec < 0 || timeout->tv_usec < 0)) return real();
  Nanoseconds left =
      timeout == nullptr ? kForever : nanosecondsOf({timeout->tv_sec, timeout->tv_usec * 1000});
  const Nanoseconds whole = left;
  const int found = selectFor(HSAREPLAY_CALLER, count, {readers, writers, others}, left, nullptr, real);
  if (whole != kForever && left != whole)
    *timeout = {kernel::timespecOf(left).tv_sec, kernel::timespecOf(left).tv_nsec / 1000};
  return found;
}

HSAREPLAY_INTERPOSE int pselect(int count, fd_set* readers, fd_set* writers, fd_set* others,
                                const timespec* timeout, const sigset_t* mask) {
  if (!isValidTimeout(timeout)) return asResult(EINVAL);
  Nanoseconds left = fromTimespec(timeout);
  return selectFor(HSAREPLAY_CALLER, count, {readers, writers, others}, left, mask,
                   [&] { return HSAREPLAY_REAL(pselect)(count, readers, writers, others, timeout, mask); });
}

HSAREPLAY_INTERPOSE int epoll_wait(int epoll, epoll_event* events, int count, int timeout) {
  return awaitEvents(HSAREPLAY_CALLER, epoll, events, count, timeout, nullptr);
}

HSAREPLAY_INTERPOSE int epoll_pwait(int epoll, epoll_event* events, int count, int timeout,
                                    const sigset_t* mask) {
  return awaitEvents(HSAREPLAY_CALLER, epoll, events, count, timeout, mask);
}
