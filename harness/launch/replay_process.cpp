#include "harness/launch/replay_process.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "harness/launch/installation.h"
#include "harness/launch/job_replay.h"
#include "mock_hsa/scheduler/scheduler.h"
#include "os/error.h"
#include "protocol/exit_status.h"
#include "protocol/run_file.h"
#include "replay/engine.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::harness {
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
  // Use one malloc arena: each reserves 64 MiB.
  ::mallopt(M_ARENA_MAX, 1);
  // Nothing but the trace, the seed and the options decides a replay.
  ::unsetenv(kToolListVariable);
  return replay::loadMock(libraryPath("libhsa-runtime64.so.1"));
}

// ROCr would pass over a tool that does not load.
replay::Backend rocrBackend(const std::vector<std::string>& tools) {
  const replay::Backend backend = replay::loadRocr();
  for (const std::string& tool : tools) {
    if (::dlopen(tool.c_str(), RTLD_NOW) == nullptr)
      throw Error("cannot load the tool " + tool + ": " + ::dlerror());
  }
  return backend;
}

void addPeers(replay::ReplayOptions& options, const protocol::Launch::Replay& replay) {
  if (!replay.process) return;
  for (std::size_t place = 0; place < replay.job.size(); ++place) {
    if (place == *replay.process) options.process = options.peers.size();
    if (replay.job[place].batch == replay.job[*replay.process].batch)
      options.peers.push_back(replay.job[place].trace);
  }
}

}  // namespace

int runReplayProcess() {
  const std::optional<protocol::RunFile> run = protocol::RunFile::open();
  const protocol::Launch launch = run ? run->launch() : protocol::Launch{};
  if (!run || !launch.replay)
    throw Error(std::string(kReplayProcessVerb) + " is for hsareplay's own use; see hsareplay replay --help");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (!launch.replay->job.empty() && !launch.replay->process) {
    if (!launch.replay->onRocr) stayOnThisProcessor();
    return runReplayedJob(*run, *launch.replay);
  }
  if (protocol::RunCounters* counters = launch.replay->process ? run->claimCounters() : nullptr)
    counters->process = {.pid = ::getpid(), .replayed = launch.replay->process};
  const replay::Backend backend = launch.replay->onRocr ? rocrBackend(launch.tools) : mockBackend();
  replay::ReplayOptions options{
      .checksProtocol = launch.script.checksProtocol,
      .recordedTool = launch.replay->recordedTool,
      .recordedKernels = launch.script.hasKernelArguments,
      .altersDevice = !launch.script.faults.empty() || !launch.script.kernels.empty(),
      .sharedBuffers = run->sharedBuffers(),
      .jobBoard = run->replayBoard()};
  if (launch.script.hangTimeout != 0) options.patience = launch.script.hangTimeout;
  addPeers(options, *launch.replay);
  const protocol::ProcessResult result =
      replay::replay(trace::TraceSource::open(launch.replay->trace), backend, options);
  backend.control->whileStill([&] { run->tell(result); });
  // Exit handlers would wait for the threads that are stuck.
  if (backend.isReal && result.verdict != protocol::Verdict::Ok) ::_exit(kExitFine);
  return kExitFine;
}

}  // namespace hsareplay::harness
