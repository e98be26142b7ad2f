#include "mock_hsa/schedule_server.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "trace/system_calls.h"

namespace hsareplay::mock {
namespace {

void wakeOtherSide(Screening& screening, Screening::Phase phase) {
  screening.phase = phase;
  kernel::call(SYS_futex, reinterpret_cast<long>(&screening.phase), FUTEX_WAKE, 1);
}

}  // namespace

bool serveSchedules(Screening& screening, Scheduler& scheduler) {
  if (screening.phase != Screening::Wanted || screening.supervisor != ::getppid()) return false;
  if (!scheduler.isUntouched()) return wakeOtherSide(screening, Screening::Declined), false;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (;;) {
    wakeOtherSide(screening, Screening::Ready);
    while (screening.phase == Screening::Ready)
      kernel::call(SYS_futex, reinterpret_cast<long>(&screening.phase), FUTEX_WAIT, Screening::Ready);
    const pid_t fork = scheduler.forkWith(screening.seed, screening.strategy);
    if (fork == 0) return ::prctl(PR_SET_PDEATHSIG, SIGKILL), true;
    if (fork < 0 || TEMP_FAILURE_RETRY(::waitpid(fork, &screening.waitStatus, 0)) != fork) ::_exit(1);
  }
}

}  // namespace hsareplay::mock
