// An interposed call on a descriptor or a child, or a wait for a signal. It tries its work without blocking,
// and parks in between. The tries are made without the runtime lock, as they may raise a signal or be
// cancelled.
#pragma once

#include <sys/wait.h>

#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/job/descriptors.h"

namespace hsareplay::mock {

// No method changes errno.
class SharedCall {
 public:
  // Whether SA_RESTART applies to the call.
  enum class Restart : std::uint8_t { IfAsked, Never };

  // A switching point. The timeout counts from here.
  SharedCall(ControlledScheduler& scheduler, Word caller, Nanoseconds timeout = kForever);

  // These return 0, ETIMEDOUT or EINTR. With a `mask`, that is the thread's signal mask meanwhile.
  int await(Parking parking, Restart restart, const sigset_t* mask = nullptr);
  int awaitDescriptor(const char* call, int descriptor, short events, Reach reach);
  int awaitChild(idtype_t type, id_t id, int options);
  int awaitChild(pid_t process, int options);  // As waitpid names it.

  // The call did not block, and found nothing. It may be one of a long run.
  void notePoll();
  // The call has moved data, or has made or taken a connection. Another switching point.
  void noteTransfer();

  Nanoseconds timeLeft() const;

 private:
  ControlledScheduler& scheduler_;
  Word caller_;
  Nanoseconds deadline_ = kForever;
};

// The runtime lock, taken and released with no switching point and no change of errno.
class QuietLock {
 public:
  explicit QuietLock(ControlledScheduler& scheduler) : scheduler_(scheduler) { scheduler.lock(); }
  QuietLock(const QuietLock&) = delete;
  QuietLock& operator=(const QuietLock&) = delete;
  ~QuietLock() {
    scheduler_.unlock();
    errno = error_;
  }

 private:
  int error_ = errno;
  ControlledScheduler& scheduler_;
};

// For a call that is left to the kernel, which the scheduler's own signal must not cut short.
class Unsampled {
 public:
  explicit Unsampled(const ControlledScheduler* scheduler)
      : takesSamples_(scheduler != nullptr ? &scheduler->job().self().takesSamples : nullptr) {
    if (takesSamples_ != nullptr && !takesSamples_->exchange(false)) takesSamples_ = nullptr;
  }
  Unsampled(const Unsampled&) = delete;
  Unsampled& operator=(const Unsampled&) = delete;
  ~Unsampled() {
    if (takesSamples_ != nullptr) *takesSamples_ = true;
  }

 private:
  std::atomic<bool>* takesSamples_;
};

// "read on a pipe" and the like.
const char* nameOfTransfer(Descriptor::Kind kind, bool isWrite);

}  // namespace hsareplay::mock
