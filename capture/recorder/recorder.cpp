#include "capture/recorder/recorder.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <list>

#include "capture/recorder/trace_folder.h"
#include "os/error.h"
#include "os/process/child_process.h"
#include "os/text/user_text.h"
#include "rocm/tools/tool_list.h"
#include "trace/state/summary.h"

namespace hsareplay::capture {
namespace {

namespace fs = std::filesystem;

Variables variablesFor(const RecordOptions& options, const LocalListener& listener) {
  Variables variables = options.variables;
  variables[kToolListVariable] = toolListText(options.tools);
  variables[kRecorderVariable] = listener.name();
  variables[kPacketsVariable] = options.copyPackets ? "copy" : "exact";
  // For a process that cannot reach this one, as on another host.
  variables[kFolderVariable] = fs::absolute(options.directory);
  variables[kKeepLastVariable] = options.keepLast;
  variables[kContentsVariable] = options.contents;
  return variables;
}

std::string processFile(pid_t pid, std::string_view name) {
  return readWholeFile(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

bool contains(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

// Why a command left no trace. ROCr skips a tool in silence, so the command is watched from outside.
class MissingTraceWatch {
 public:
  MissingTraceWatch(pid_t command, std::string captureLibrary)
      : pid_(command), library_(std::move(captureLibrary)) {}

  // Looks at the command now and then, ever more rarely.
  void look() {
    const Nanoseconds now = trace::RingClock::monotonic();
    if (now < nextLook_) return;
    interval_ += interval_ / 8;
    nextLook_ = now + interval_;
    const std::string maps = processFile(pid_, "maps");
    sawRuntime_ = sawRuntime_ || contains(maps, "libhsa-runtime64");
    sawDriver_ = sawDriver_ || contains(maps, "/dev/kfd") || contains(maps, "-kfd");
    // Around an exec or an exit, the environment reads as empty, as cut short, or as this process's own.
    const std::string command = processFile(pid_, "cmdline");
    const std::string environment = processFile(pid_, "environ");
    if (!environment.empty() && !command.empty() && command == processFile(pid_, "cmdline") &&
        command != processFile(::getpid(), "cmdline"))
      lostVariable_ = !contains(environment, toolListText({library_}));
  }

  std::string explanation() const {
    if (::dlopen(library_.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr)
      return fmt::format("the capture library does not load: {}", ::dlerror());
    if (lostVariable_)
      return "the capture library was not loaded, because the command took it out of HSA_TOOLS_LIB; put "
             "`hsareplay record` directly before the program";
    if (sawDriver_)
      return "the program initialised HSA, but ROCr did not load the capture library; the program may have "
             "changed HSA_TOOLS_LIB, or a profiler built on rocprofiler-sdk may have taken its place";
    if (sawRuntime_ && ::access("/dev/kfd", R_OK | W_OK) != 0)
      return "the program loaded ROCr but never initialised HSA; this user cannot open /dev/kfd, so hsa_init "
             "would fail";
    if (sawRuntime_) return "the program loaded ROCr but never initialised HSA, or its hsa_init failed";
    return "the program never initialised HSA (or was started without our HSA_TOOLS_LIB, as sudo and env -i "
           "do)";
  }

 private:
  pid_t pid_;
  std::string library_;
  Nanoseconds interval_ = 1'000'000;
  Nanoseconds nextLook_ = 0;
  bool sawRuntime_ = false;
  bool sawDriver_ = false;
  bool lostVariable_ = false;
};

class Recorder {
 public:
  explicit Recorder(const RecordOptions& options)
      : options_(options),
        folder_(options.directory, options.keepLast, options.warn),
        child_({.command = options.command,
                .variables = variablesFor(options, listener_),
                .tree = options.hangTimeout.count() > 0 ? ChildProcess::Tree::EndsOnRequest
                                                        : ChildProcess::Tree::Left,
                .forwardsSignals = true}),
        missingTrace_(child_.pid(), options.tools.back()) {}

  RecordResult run() && {
    while (!child_.waitStatus() || hasWork() || findsLateRequests()) {
      const std::chrono::milliseconds pause = serveProcesses();
      if (result_.traces.empty()) missingTrace_.look();
      if (options_.hangTimeout.count() > 0 && hangs()) endHang();
      awaitRequests(pause);
      if (child_.interrupted()) requests_.clear();
    }
    result_.exitStatus = exitStatusOf(child_.waitStatus().value_or(0));
    if (result_.traces.empty() && result_.whyNothing.empty())
      result_.whyNothing = missingTrace_.explanation();
    return std::move(result_);
  }

 private:
  struct Process {
    pid_t pid;
    std::unique_ptr<Recording> recording;
    bool replaced = false;
    HangWatch* watch = nullptr;
  };

  bool hasWork() const { return !processes_.empty() || !requests_.empty(); }

  // The command may have come and gone while this process was stopped.
  bool findsLateRequests() {
    if (!child_.interrupted()) awaitRequests({});
    return hasWork();
  }

  // One rank may wait long for another that is at work, and one that is no longer recorded may be at work.
  bool hangs() {
    if (std::ranges::any_of(processes_,
                            [](const Process& process) { return process.recording->hasStopped(); }))
      return false;
    const auto timeout = std::max<Nanoseconds>(options_.hangTimeout.count(), trace::Summary::kStuckAfter);
    return std::ranges::any_of(
               processes_, [&](const Process& process) { return process.watch->stuckFor() >= timeout; }) &&
           std::ranges::all_of(processes_, [&](const Process& process) {
             return std::cmp_greater_equal(process.watch->silence(), options_.hangTimeout.count());
           });
  }

  void endHang() {
    result_.timedOut = true;
    for (const Process& process : processes_) process.watch->prepareEnding();
    for (Process& process : processes_) {
      try {
        process.recording->finish(makeEnding(fb::Reason::TimedOut));
        if (process.watch->stuckFor() >= trace::Summary::kStuckAfter)
          options_.onHang(process.recording->path(), process.pid);
      } catch (const Error& error) {
        options_.warn(fmt::format("process {} hangs, but {}", process.pid, error.what()));
      }
    }
    child_.kill();
    for (const Process& process : processes_) {
      // A daemon such as slurmd may have started it, outside the tree. In another namespace it has no id
      // here.
      if (process.pid > 0 && !process.recording->programIsGone()) ::kill(process.pid, SIGKILL);
    }
    processes_.clear();
  }

  void awaitRequests(std::chrono::milliseconds most) {
    std::vector<int> watched{listener_.descriptor()};
    for (const Request& request : requests_) watched.push_back(request.connection.descriptor());
    if (!child_.await(watched, most)) return;
    while (std::optional<LocalListener::Peer> peer = listener_.accept()) {
      Request request{std::move(peer->connection), peer->pid};
      // A request creates files in this user's name.
      if (!peer->sameUser) {
        request.refuse("the recorder belongs to another user");
        break;
      }
      requests_.push_back(std::move(request));
    }
    requests_.remove_if([&](const Request& request) { return answer(request); });
  }

  // False while the request has not arrived.
  bool answer(const Request& request) {
    try {
      std::unique_ptr<Recording> recording = folder_.answer(request);
      if (!recording) return false;
      result_.traces.push_back(recording->path());
      for (Process& process : processes_) process.replaced = process.replaced || process.pid == request.pid;
      Process& process = processes_.emplace_back(Process{request.pid, std::move(recording)});
      process.watch = &process.recording->watch(
          {process.pid, options_.takesStacks, static_cast<Nanoseconds>(options_.hangTimeout.count())});
      result_.whyNothing.clear();
    } catch (const Error& error) {
      request.refuse(error.what());
      if (result_.traces.empty()) result_.whyNothing = error.what();
    }
    return true;
  }

  std::optional<fb::EndingT> endingOf(const Process& process) const {
    if (!process.recording->programIsGone()) {
      if (child_.interrupted()) throw Error("the recorder was told to end");
      return std::nullopt;
    }
    if (process.replaced) return makeEnding(fb::Reason::Replaced);
    if (process.pid != child_.pid()) return makeEnding(fb::Reason::Ended);
    const std::optional<int> status = child_.waitStatus();
    if (!status) return std::nullopt;
    return WIFSIGNALED(*status) ? makeEnding(fb::Reason::Signalled, WTERMSIG(*status))
                                : makeEnding(fb::Reason::Exited, WEXITSTATUS(*status));
  }

  std::chrono::milliseconds serveProcesses() {
    std::chrono::milliseconds pause = kLongestNap;
    processes_.remove_if([&](Process& process) {
      try {
        pause = std::min(pause, process.recording->drain());
        const std::optional<fb::EndingT> ending = endingOf(process);
        if (ending) process.recording->finish(*ending);
        return ending.has_value();
      } catch (const Error& error) {
        options_.warn(fmt::format("recording of process {} has stopped: {}", process.pid, error.what()));
        process.recording->abandon(error.what());
        return true;
      }
    });
    return pause;
  }

  const RecordOptions& options_;
  const TraceFolder folder_;
  LocalListener listener_{SOCK_SEQPACKET};
  ChildProcess child_;
  MissingTraceWatch missingTrace_;
  std::list<Request> requests_;
  std::list<Process> processes_;
  RecordResult result_;
};

}  // namespace

RecordResult record(const RecordOptions& options) { return Recorder(options).run(); }

}  // namespace hsareplay::capture
