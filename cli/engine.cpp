// The process in which a trace is replayed. Tools can crash it or hang it, so the verb that started it stays
// outside and judges that.
#include "replay/engine.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/prctl.h>

#include <csignal>

#include "cli/installation.h"
#include "cli/verbs.h"
#include "mock_hsa/launch.h"
#include "mock_hsa/run_file.h"
#include "mock_hsa/scheduler/scheduler.h"
#include "trace/error.h"

namespace hsareplay::cli {
namespace {

// Only one thread runs at a time, and handing over to a thread on another processor takes four times as long.
void stayOnThisProcessor() {
  const int processor = ::sched_getcpu();
  if (processor < 0 || processor >= CPU_SETSIZE) return;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(processor, &only);
  ::sched_setaffinity(0, sizeof only, &only);
}

}  // namespace

int engine(const std::string& trace, bool recordedTool) {
  const std::optional<mock::RunFile> run = mock::RunFile::open();
  if (!run)
    throw Error(std::string(kEngineVerb) + " is for hsareplay's own use; see hsareplay replay --help");
  if (::dlsym(RTLD_DEFAULT, mock::kSchedulerSymbol) == nullptr)
    throw Error("the scheduler library could not be preloaded");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  stayOnThisProcessor();
  // Nothing but the trace, the seed and the options decides a replay.
  ::unsetenv("HSA_TOOLS_LIB");
  ::unsetenv(mock::kAbiVariable);

  const replay::Backend mock = replay::loadMock(libraryPath("libhsa-runtime64.so.1"));
  const replay::ReplayOptions options{.checksProtocol = run->script().checksProtocol,
                                      .recordedTool = recordedTool};
  const mock::Notice notice = replay::replay(trace::TraceSource::open(trace), mock, options);
  mock.control->whileStill([&] { run->tell(notice); });
  return kExitFine;
}

}  // namespace hsareplay::cli
