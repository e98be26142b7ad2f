// The debug agent: a report of the GPU's waves on a memory fault, a queue error or SIGQUIT.
//
// It attaches for each report, so the program runs as it would without a debugger until then.
#include <fcntl.h>
#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>
#include <semaphore.h>

#include <csignal>
#include <mutex>
#include <set>
#include <utility>

#include "agents/base/agent.h"
#include "agents/base/agent_thread.h"
#include "agents/debug/description.h"
#include "agents/debug/wave_report.h"
#include "os/error.h"
#include "rocm/api/queue_error.h"
#include "rocm/api/table_layout.h"
#include "rocm/api/thunks.h"

namespace hsareplay::agents::debug {
namespace {

File openReport(const Options& options) {
  if (options.output.empty())
    return std::getenv(output::kOutputVariable) != nullptr
               ? output::OutputFolder().create(files::kDebugReport)
               : File();
  File file(::open(options.output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666),
            options.output);
  if (!file) throw systemError(fmt::format("{}: cannot write to {}", kOptionsVariable, options.output));
  return file;
}

bool hasOutputFolder() {
  const char* folder = std::getenv(output::kOutputVariable);
  return folder != nullptr && folder != output::kNoOutput;
}

bool stopsWaves(Word status) {
  return status == HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION || status == HSA_STATUS_ERROR_MEMORY_FAULT ||
         status == HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION || status == HSA_STATUS_ERROR_EXCEPTION;
}

class DebugAgent {
 public:
  // Throws Error.
  DebugAgent() {
    if (options_.handlesSigquit) attempt([this] { listenForSigquit(); });
  }

  // ROCr 5.2 loads a tool as often as it is named.
  void load(const RootTable& table) {
    if (std::exchange(isLoaded_, true)) return;
    const ApiEntries wrappers = makeThunks<ToCreateQueue>();
    forEachSlot(table, [&](FunctionId id, Entry& slot) {
      next_[id] = slot;
      if (describe(id).createsGpuQueue() && describe(id).callback() != nullptr) slot = wrappers[id];
    });
    next_.call<FunctionId::hsa_amd_register_system_event_handler>(onSystemEvent, this);
  }

  // A report that is under way ends first.
  void unload() {
    if (process_ != ::getpid()) return;
    const std::lock_guard lock(reporting_);
    isLoaded_ = false;
  }

  static inline DebugAgent* instance = nullptr;

 private:
  // The program's error callback, and its argument.
  using QueueCallback = std::pair<Word, Word>;

  struct ToCreateQueue {
    template <FunctionId Id, class... Words>
    static Word call(Word /*caller*/, Words... words) {
      return createQueue(describe(Id), {words...});
    }
    static Word callBatch(const Function& function, Word /*caller*/, const Args& arguments) {
      return splitOrPassOn(function, arguments, instance->next_,
                           [&](const Args& args) { return createQueue(function, args); });
    }
  };

  // Puts onQueueError in front of the program's error callback.
  static Word createQueue(const Function& function, Args args) {
    Word& callback = args.at(function.callbackParam);
    Word& data = args.at(function.callbackParam + 1);
    attempt([&] {
      const std::lock_guard lock(instance->mutex_);
      data = toWord(&*instance->callbacks_.insert({callback, data}).first);
      callback = toWord(onQueueError);
    });
    return instance->next_.call(function, args);
  }

  static void onQueueError(hsa_status_t status, hsa_queue_t* queue, const QueueCallback* original) {
    if (stopsWaves(status)) {
      const char* text = nullptr;
      instance->next_.call<FunctionId::hsa_status_string>(status, &text);
      attempt([&] {
        instance->report(fmt::format("Queue error ({})\n\n", text != nullptr ? text : "unknown"), false);
      });
    }
    const auto [function, data] = *original;
    if (function != 0) {
      callEntry(std::bit_cast<Entry>(function), status, queue, data);
    } else if (!attemptAnyway([&] { handleQueueErrorByDefault(toWord(queue), status); })) {
      std::abort();  // Only the message that comes before the abort has failed.
    }
  }

  // It does not take the event, so the program ends as it would have.
  static hsa_status_t onSystemEvent(const hsa_amd_event_t* event, DebugAgent* self) {
    if (event->event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT) return HSA_STATUS_ERROR;
    attempt([&] {
      self->report(fmt::format("System event (HSA_AMD_GPU_MEMORY_FAULT_EVENT)\nFaulting page: {:#x}\n\n",
                               event->memory_fault.virtual_address),
                   false);
    });
    return HSA_STATUS_ERROR;
  }

  // Posting a semaphore is the one thing that the handler does.
  void listenForSigquit() {
    static sem_t requests;
    ::sem_init(&requests, 0, 0);
    struct sigaction action{};
    action.sa_flags = SA_RESTART;
    action.sa_handler = [](int /*signal*/) {
      const int programErrno = errno;
      ::sem_post(&requests);
      errno = programErrno;
    };
    startThread("hsareplay-debug", [this] {
      for (;;) {
        if (::sem_wait(&requests) == 0) attempt([this] { report("\n", true); });
      }
    }).detach();
    ::sigaction(SIGQUIT, &action, nullptr);
  }

  void report(const std::string& preamble, bool onRequest) {
    const std::lock_guard lock(reporting_);
    if (!isLoaded_) return;
    reportLog_.write(preamble);
    try {
      Debugger debugger(library_, reportLog_);
      reportWaves(debugger, options_, ids_, onRequest || options_.printsAllWaves);
    } catch (const std::exception& error) {
      reportLog_.log(Options::Level::Error, error.what());
    }
    if (isInFolder_) warn(fmt::format("the waves are in {}", files::kDebugReport));
  }

  const pid_t process_ = ::getpid();
  const Options options_ = Options::fromEnvironment();
  DbgapiLibrary library_;
  const ReportLog reportLog_{openReport(options_), options_.level};
  const bool isInFolder_ = options_.output.empty() && hasOutputFolder();
  Ids ids_{wantsStableIds()};
  ApiEntries next_;
  std::mutex reporting_;
  bool isLoaded_ = false;
  std::mutex mutex_;
  // Kept, as the runtime may call one while its queue is being destroyed.
  std::set<QueueCallback> callbacks_;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

extern "C" [[gnu::visibility("default")]] bool OnLoad(const RootTable* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  Agent::startUp([&] {
    if (DebugAgent::instance == nullptr) DebugAgent::instance = new DebugAgent;
    DebugAgent::instance->load(*table);
  });
  return true;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (DebugAgent::instance != nullptr) DebugAgent::instance->unload();
}

// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::agents::debug
