// Steers real ROCr into the race of hsa_queue_destroy that tests/simkfd/events.cpp describes, and prints
// whether the driver would wake the destroying thread. This program's ioctl() comes before the driver's, and
// forces this order:
//
//     main thread                                handler thread
//     asks the queue's handler to finish         is busy with another handler
//     reads the queue's signal: no answer yet
//                                                answers, and sets the queues' event
//                                                waits for the other queue's errors, which takes that event
//     waits for the event
#include <dlfcn.h>
#include <linux/kfd_ioctl.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <latch>
#include <span>
#include <utility>

#include "tests/clients/hsa_client.h"

namespace {

constexpr uint32_t kNoEvent = UINT32_MAX;

std::latch handlerThreadIsBusy(1);
std::latch mainThreadHasRead(1);
std::latch handlerThreadTookEvent(1);
std::atomic<uint32_t> queueEvent = kNoEvent;
thread_local bool holdsNextWait = false;
thread_local bool hasSetQueueEvent = false;

int driverIoctl(int fd, unsigned long request, void* argument) {
  static const auto next = reinterpret_cast<int (*)(int, unsigned long, ...)>(dlsym(RTLD_NEXT, "ioctl"));
  return next(fd, request, argument);
}

int waitForEvents(int fd, kfd_ioctl_wait_events_args& args) {
  const std::span events(reinterpret_cast<const kfd_event_data*>(args.events_ptr), args.num_events);
  if (std::exchange(holdsNextWait, false)) {
    queueEvent = events.front().event_id;
    mainThreadHasRead.count_down();
    handlerThreadTookEvent.wait();
    // Nothing will set the event again, so a wait that is not over at once would never end.
    args.timeout = 0;
    EXPECT(driverIoctl(fd, AMDKFD_IOC_WAIT_EVENTS, &args) == 0);
    puts(args.wait_result == KFD_IOC_WAIT_RESULT_COMPLETE ? "woken" : "would sleep for ever");
    return 0;
  }
  const int result = driverIoctl(fd, AMDKFD_IOC_WAIT_EVENTS, &args);
  if (std::exchange(hasSetQueueEvent, false)) {
    EXPECT(std::ranges::count(events, queueEvent.load(), &kfd_event_data::event_id) == 1);
    handlerThreadTookEvent.count_down();
  }
  return result;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (request == AMDKFD_IOC_WAIT_EVENTS)
    return waitForEvents(fd, *static_cast<kfd_ioctl_wait_events_args*>(argument));
  if (request == AMDKFD_IOC_SET_EVENT &&
      static_cast<kfd_ioctl_set_event_args*>(argument)->event_id == queueEvent)
    hasSetQueueEvent = true;
  return driverIoctl(fd, request, argument);
}

int main() {
  client::start();
  client::createQueue();

  // Without event ages, a thread spins in place of sleeping if another already waits for the same signal. So
  // the handler thread is kept from learning of the second queue until hsa_queue_destroy waits.
  const auto occupy = [](hsa_signal_value_t /*value*/, void* /*data*/) {
    handlerThreadIsBusy.count_down();
    mainThreadHasRead.wait();
    return false;
  };
  OK(hsa_amd_signal_async_handler(client::createSignal(0), HSA_SIGNAL_CONDITION_EQ, 0, occupy, nullptr));
  handlerThreadIsBusy.wait();

  hsa_queue_t* destroyed = client::createQueue();
  holdsNextWait = true;
  OK(hsa_queue_destroy(destroyed));
}
