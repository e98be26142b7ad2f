#include "mock_hsa/supervision/fork_server.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

void wakeOtherSide(protocol::ForkServerState& forkServer, protocol::ForkServerState::Phase phase) {
  forkServer.phase = phase;
  kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAKE, 1);
}

}  // namespace

bool serveSchedules(protocol::ForkServerState& forkServer, Scheduler& scheduler) {
  if (forkServer.phase != protocol::ForkServerState::Wanted || forkServer.supervisor != ::getppid())
    return false;
  if (!scheduler.isUntouched()) return wakeOtherSide(forkServer, protocol::ForkServerState::Declined), false;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (;;) {
    wakeOtherSide(forkServer, protocol::ForkServerState::Ready);
    while (forkServer.phase == protocol::ForkServerState::Ready)
      kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAIT,
                   protocol::ForkServerState::Ready);
    const pid_t fork = scheduler.forkWith(forkServer.seed, forkServer.strategy);
    if (fork == 0) return ::prctl(PR_SET_PDEATHSIG, SIGKILL), true;
    if (fork < 0 || TEMP_FAILURE_RETRY(::waitpid(fork, &forkServer.waitStatus, 0)) != fork) ::_exit(1);
  }
}

}  // namespace hsareplay::mock
