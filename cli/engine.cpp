// The process in which a trace is replayed. Tools can crash it or hang it, so the verb that started it stays
// outside and judges that.
#include "replay/engine.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/installation.h"
#include "cli/verbs.h"
#include "mock_hsa/process/launch.h"
#include "mock_hsa/scheduler/scheduler.h"
#include "os/error.h"
#include "os/text/user_text.h"
#include "protocol/run_file.h"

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

replay::Backend mockBackend() {
  if (::dlsym(RTLD_DEFAULT, mock::kSchedulerSymbol) == nullptr)
    throw Error("the scheduler library could not be preloaded");
  stayOnThisProcessor();
  // Nor do they need a heap each, which reserves 64 MiB.
  ::mallopt(M_ARENA_MAX, 1);
  // Nothing but the trace, the seed and the options decides a replay.
  ::unsetenv("HSA_TOOLS_LIB");
  return replay::loadMock(libraryPath("libhsa-runtime64.so.1"));
}

// ROCr would pass over a tool that does not load.
replay::Backend rocrBackend() {
  const replay::Backend backend = replay::loadRocr();
  const char* tools = std::getenv(mock::kToolsVariable);
  for (const auto& [number, tool] : linesOf(tools != nullptr ? tools : "")) {
    if (::dlopen(tool.c_str(), RTLD_NOW) == nullptr)
      throw Error("cannot load the tool " + tool + ": " + ::dlerror());
  }
  ::unsetenv(mock::kToolsVariable);
  return backend;
}

}  // namespace

int engine(const std::string& trace, const std::vector<std::string_view>& flags) {
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, flag) > 0; };
  const std::optional<protocol::RunFile> run = protocol::RunFile::open();
  if (!run)
    throw Error(std::string(kEngineVerb) + " is for hsareplay's own use; see hsareplay replay --help");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const replay::Backend backend = has(kRocrFlag) ? rocrBackend() : mockBackend();
  replay::ReplayOptions options{.checksProtocol = run->script().checksProtocol,
                                .recordedTool = has(kRecordedToolFlag),
                                .recordedKernels = has(kRecordedKernelsFlag)};
  if (run->script().hangTimeout != 0) options.patience = run->script().hangTimeout;
  const protocol::ProcessResult notice = replay::replay(trace::TraceSource::open(trace), backend, options);
  backend.control->whileStill([&] { run->tell(notice); });
  // Exit handlers would wait for the threads that are stuck.
  if (backend.isReal && notice.verdict != protocol::Verdict::Ok) ::_exit(kExitFine);
  return kExitFine;
}

}  // namespace hsareplay::cli
