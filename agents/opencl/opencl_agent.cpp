// The OpenCL trace agent: every call of the dispatch table, and the device's times of enqueued commands.
//
// There are two ways in: as a layer of the OpenCL loader, and as an agent of AMD's runtime. If a process
// takes both, the first one counts, so that no call is listed twice.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cstring>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "agents/base/agent.h"
#include "agents/opencl/call_sites.h"
#include "agents/opencl/opencl_files.h"
#include "os/text/printable.h"

namespace hsareplay::agents::opencl {
namespace {

// A runtime may hold an event's lock while it runs that event's callback, so no event is polled from one.
thread_local int tCallbackDepth = 0;

struct EventCallback {
  void (*function)(cl_event, cl_int, void*);
  void* argument;

  static void run(cl_event event, cl_int status, void* self) {
    const std::unique_ptr<EventCallback> callback(static_cast<EventCallback*>(self));
    ++tCallbackDepth;
    callback->function(event, status, callback->argument);
    --tCallbackDepth;
  }
};

bool launchesKernel(const Function& function) {
  return function.slot == HSAREPLAY_CL_SLOT(clEnqueueNDRangeKernel) ||
         function.slot == HSAREPLAY_CL_SLOT(clEnqueueTask);
}

// After the first three, commands are likely to be over. After the others, the agent's events would keep
// alive what the program has let go of.
bool promptsCollection(const Function& function) {
  constexpr std::size_t kPrompts[] = {
      HSAREPLAY_CL_SLOT(clFlush),          HSAREPLAY_CL_SLOT(clFinish),
      HSAREPLAY_CL_SLOT(clWaitForEvents),  HSAREPLAY_CL_SLOT(clReleaseCommandQueue),
      HSAREPLAY_CL_SLOT(clReleaseContext), HSAREPLAY_CL_SLOT(clReleaseMemObject)};
  return std::ranges::count(kPrompts, function.slot) > 0;
}

class OpenClAgent final : public Agent {
 public:
  // Throws Error.
  explicit OpenClAgent(const Table& next)
      : runtime_(next), queues_(runtime_, [this](const std::string& line) {
          const Lock lock(mutex_);
          files_.addHeader(line);
        }) {
    if (ownSettings_.keepsCallStacks) sites_.emplace();
    for (const Function& function : allFunctions())
      keeps_[function.slot] = settings_.keepsCall(function.name);
  }

  Word call(const Function& function, const Args& args) {
    if (isAbandoned() || Sampler::isRunning()) return runtime_.call(function, args);
    Call call(function, args);
    Plan plan;
    attempt([&] { plan = prepare(call); });
    call.start = now();
    call.result = forward(call);
    call.end = now();
    attempt([&] { conclude(call, plan); });
    return call.result;
  }

 private:
  // What is to be kept of one call.
  struct Plan {
    bool keepsCall = false;
    bool timesCommand = false;
    std::string kernelName;
    std::string caller;
    Sampler::Values counts;
  };

  Plan prepare(Call& call) {
    const Function& function = call.function;
    Plan plan;
    call.askForOutcome();
    if (!isCollecting()) return plan;
    plan.keepsCall = keeps_[function.slot] && !isFull_;
    plan.timesCommand =
        function.has(Kind::EventOut) &&
        (!launchesKernel(function) || admitsKernel(as<cl_kernel>(call.given[1]), plan.kernelName));
    if (plan.keepsCall && sites_) plan.caller = sites_->ofThisThread();
    if (plan.keepsCall) plan.counts = sampler_.read();
    if (plan.timesCommand) call.askForEvent();
    return plan;
  }

  // Applies the kernel filter only. The kernel limit comes later, since only a launch that succeeds counts.
  bool admitsKernel(cl_kernel kernel, std::string& name) {
    if (kernel != nullptr)
      name = runtime_.text(&cl_icd_dispatch::clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    if (name.empty()) name = "<UnknownKernelName>";
    if (!isAmong(name, settings_.keptKernels)) return false;
    if (settings_.demangles && name.starts_with("_Z")) name = demangle(name);
    return true;
  }

  Word forward(Call& call) {
    const Function& function = call.function;
    // The callback deletes itself when it has run, which may be before the runtime returns.
    EventCallback* callback = nullptr;
    if (function.slot == HSAREPLAY_CL_SLOT(clSetEventCallback) && call.given[2] != 0)
      attempt([&] {
        callback =
            new EventCallback{as<decltype(EventCallback::function)>(call.given[2]), as<void*>(call.given[3])};
      });
    if (callback == nullptr) return queues_.forward(call);
    const Word status = runtime_.call(
        function, {call.given[0], call.given[1], toArgument(&EventCallback::run), toArgument(callback)});
    if (status != CL_SUCCESS) delete callback;
    return status;
  }

  void conclude(const Call& call, Plan& plan) {
    if (plan.keepsCall) sampler_.readSince(plan.counts);
    queues_.observe(call);
    std::optional<Command> command;
    if (plan.timesCommand && call.succeeded()) {
      command.emplace(runtime_, call, queues_.find(call.given[0]));
      command->kernelName = std::move(plan.kernelName);
      finishEarlyAtExit();
    }
    const bool prompts = promptsCollection(call.function);
    if (!plan.keepsCall && !command && !prompts) return;

    Lock lock(mutex_);
    const bool isTimed = command && (command->kernel == 0 || kernelLimit_.admit());
    const AtpFile::Extras extras = isTimed ? std::make_shared<AtpFile::Extras::element_type>() : nullptr;
    const bool isListed = plan.keepsCall && addCall(call, plan, extras);
    if (isTimed && isListed) {
      command->thread = ids_.thisThread();
      command->extras = extras;
    }
    const bool isDropped = command && !isTimed;
    if (isTimed) pending_.add(*std::move(command));
    if (tCallbackDepth == 0 && mayCallRuntime() && (prompts || pending_.isDue()))
      list(pending_.takeFinished(pending_.isDue() ? PendingCommands::Depth::All
                                                  : PendingCommands::Depth::Oldest));
    touch();
    lock.unlock();
    if (isDropped) runtime_.call(&cl_icd_dispatch::clReleaseEvent, call.event());
  }

  bool addCall(const Call& call, Plan& plan, const AtpFile::Extras& extras) {
    noteCreated(ids_, call);
    OpenClFiles::Entry entry{
        {ids_.thisThread(), call.function.name, resultText(ids_, call), argumentsText(ids_, call), call.start,
         call.end, extras, std::move(plan.caller)},
        std::move(plan.counts)};
    // The program passed no status pointer, so the status goes into a remark.
    if (const std::size_t status = call.function.indexOf(Kind::StatusOut);
        status != Function::kAbsent && call.given[status] == 0 && !call.succeeded())
      entry.call.remark = fmt::format(" /*{}*/", statusName(call.status()));
    if (files_.collapse(entry)) return true;
    if (!callLimit_.admit()) {
      isFull_ = true;
      return false;
    }
    files_.addCall(call.function, std::move(entry));
    return true;
  }

  // Exit handlers run in reverse. One that is registered this late waits for the device before the runtime's
  // compiler is destroyed, which a kernel that has yet to start may need.
  void finishEarlyAtExit() {
    std::call_once(exitHandler_, [this] {
      ::on_exit(
          [](int /*status*/, void* self) {
            if (auto* agent = static_cast<OpenClAgent*>(self); !agent->isAbandoned()) agent->finish();
          },
          this);
    });
  }

  void list(const std::list<Command>& commands) {
    for (const Command& command : commands) {
      untimed_ += command.times.ended == 0 ? 1 : 0;
      files_.addCommand(command);
    }
  }

  std::size_t collect() override {
    if (tCallbackDepth > 0 || !mayCallRuntime()) return 0;
    list(pending_.takeFinished(PendingCommands::Depth::All));
    return pending_.size();
  }

  void abandonPending() override {
    list(pending_.takeAll());
    if (untimed_ > 0)
      warn(fmt::format(
          "OpenCL commands that failed, did not complete or were not timed, and have 0 for their times: {}",
          std::exchange(untimed_, 0)));
  }

  // Nothing tells the agent that a command is over, so it comes back while there are any.
  bool flush(bool whole) override { return files_.flush(whole) || pending_.size() > 0; }

  const Runtime runtime_;
  const OpenClSettings ownSettings_ = readSettings<OpenClSettings>();
  const Sampler sampler_{ownSettings_.sampler};
  std::optional<CallSites> sites_;
  std::bitset<kSlots> keeps_;
  std::atomic<bool> isFull_{false};
  std::once_flag exitHandler_;
  OpenClFiles files_{folder_, settings_, ownSettings_, ids_, sampler_};
  Queues queues_;
  PendingCommands pending_{runtime_, mutex_};
  Word untimed_ = 0;
};

// What AMD's runtime hands to the libraries in CL_AGENT.
struct LegacyHost {
  std::array<void*, 7> unused;
  cl_int (*getTable)(LegacyHost* host, void* table, std::size_t bytes);
  cl_int (*setTable)(LegacyHost* host, const void* table, std::size_t bytes);
};

// It copies as many bytes as it is told to, so only as far as OpenCL 2.1, whose entries all releases have.
constexpr std::size_t kLegacyBytes = 145 * sizeof(void*);

OpenClAgent* gOpenClAgent = nullptr;
Table gWrappers{};

// If the agent steps aside, the table is handed back as it came.
void install(const Table& next) {
  const bool isStarted = Agent::startUp([&] { gOpenClAgent = Agent::launch<OpenClAgent>(next); });
  gWrappers = isStarted ? wrap(next) : next;
}

bool isInstalled() { return gOpenClAgent != nullptr || hasSteppedAside(); }

}  // namespace

Word intercept(const Function& function, const Args& args) { return gOpenClAgent->call(function, args); }

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): loaders and runtimes look these names up.
extern "C" {

cl_int clGetLayerInfo(cl_layer_info param_name, std::size_t param_value_size, void* param_value,
                      std::size_t* param_value_size_ret) {
  static constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  static constexpr char kName[] = "hsareplay OpenCL trace";
  if (param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME) return CL_INVALID_VALUE;
  const bool isName = param_name == CL_LAYER_NAME;
  const std::size_t size = isName ? sizeof kName : sizeof kVersion;
  if (param_value != nullptr && param_value_size < size) return CL_INVALID_VALUE;
  if (param_value != nullptr)
    std::memcpy(param_value, isName ? static_cast<const void*>(kName) : &kVersion, size);
  if (param_value_size_ret != nullptr) *param_value_size_ret = size;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  if (num_entries == 0 || target_dispatch == nullptr || num_entries_ret == nullptr ||
      layer_dispatch_ret == nullptr)
    return CL_INVALID_VALUE;
  if (isInstalled()) return CL_INVALID_OPERATION;
  *num_entries_ret = std::min<cl_uint>(num_entries, kSlots);
  Table next{};
  std::memcpy(static_cast<void*>(next.data()), target_dispatch, *num_entries_ret * sizeof(void*));
  install(next);
  *layer_dispatch_ret = reinterpret_cast<const cl_icd_dispatch*>(gWrappers.data());
  return CL_SUCCESS;
}

cl_int clAgent_OnLoad(void* agent) {
  auto* host = static_cast<LegacyHost*>(agent);
  if (host == nullptr) return CL_INVALID_VALUE;
  if (isInstalled()) return CL_SUCCESS;
  Table next{};
  if (const cl_int status = host->getTable(host, static_cast<void*>(next.data()), kLegacyBytes);
      status != CL_SUCCESS)
    return status;
  install(next);
  return host->setTable(host, static_cast<const void*>(gWrappers.data()), kLegacyBytes);
}

void clAgent_OnUnload(void* /*agent*/) {
  if (gOpenClAgent != nullptr && !gOpenClAgent->isAbandoned()) gOpenClAgent->finish();
}

// The names that ROCclr looks for.
cl_int vdiAgent_OnLoad(void* agent) { return clAgent_OnLoad(agent); }
void vdiAgent_OnUnload(void* agent) { clAgent_OnUnload(agent); }
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

}  // namespace hsareplay::agents::opencl
