#include "mock_hsa/supervision/fork_server.h"

#include <sys/wait.h>
#include <unistd.h>

#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

void wakeOtherSide(protocol::ForkServerState& forkServer, protocol::ForkServerState::Phase phase) {
  forkServer.phase = phase;
  kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAKE, 1);
}

}  // namespace

bool serveSchedules(protocol::ForkServerState& forkServer, Scheduler& scheduler) {
  if (forkServer.phase != protocol::ForkServerState::Wanted) return false;
  while (forkServer.server == 0) kernel::call(SYS_sched_yield);
  if (forkServer.server != ::getpid()) return false;
  if (!scheduler.isUntouched()) return wakeOtherSide(forkServer, protocol::ForkServerState::Declined), false;
  for (;;) {
    wakeOtherSide(forkServer, protocol::ForkServerState::Ready);
    while (forkServer.phase == protocol::ForkServerState::Ready)
      kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAIT,
                   protocol::ForkServerState::Ready);
    const pid_t fork = scheduler.forkWith(forkServer.seed, forkServer.strategy);
    if (fork == 0) return true;
    if (fork < 0 || TEMP_FAILURE_RETRY(::waitpid(fork, &forkServer.waitStatus, 0)) != fork) ::_exit(1);
  }
}

}  // namespace hsareplay::mock
