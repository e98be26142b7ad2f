#include "agents/opencl/queues.h"

#include <fmt/core.h>

#include <algorithm>

#include "agents/base/step_aside.h"

namespace hsareplay::agents::opencl {
namespace {

constexpr Word kProfiling = CL_QUEUE_PROFILING_ENABLE;

std::vector<std::pair<const char*, std::string>> propertiesOf(const Runtime& runtime, cl_device_id device) {
  constexpr auto kQuery = &cl_icd_dispatch::clGetDeviceInfo;
  auto* platform = runtime.info<cl_platform_id>(kQuery, device, CL_DEVICE_PLATFORM);
  const auto ofPlatform = [&](cl_uint name) {
    return runtime.text(&cl_icd_dispatch::clGetPlatformInfo, platform, name);
  };
  std::vector<std::pair<const char*, std::string>> properties = {
      {"Platform Vendor", ofPlatform(CL_PLATFORM_VENDOR)},
      {"Platform Name", ofPlatform(CL_PLATFORM_NAME)},
      {"Platform Version", ofPlatform(CL_PLATFORM_VERSION)},
      {"CLDriver Version", runtime.text(kQuery, device, CL_DRIVER_VERSION)},
      {"CLRuntime Version", runtime.text(kQuery, device, CL_DEVICE_VERSION)},
      {"NumberAppAddressBits",
       std::to_string(runtime.info<cl_uint>(kQuery, device, CL_DEVICE_ADDRESS_BITS))}};
  if (runtime.text(kQuery, device, CL_DEVICE_EXTENSIONS).find("cl_amd_device_attribute_query") !=
      std::string::npos) {
    properties.emplace_back("Board Name", runtime.text(kQuery, device, CL_DEVICE_BOARD_NAME_AMD));
    properties.emplace_back("PCIE device id",
                            std::to_string(runtime.info<cl_uint>(kQuery, device, CL_DEVICE_PCIE_ID_AMD)));
  }
  return properties;
}

}  // namespace

Word Queues::forward(const Call& call) {
  switch (call.function.slot) {
    case HSAREPLAY_CL_SLOT(clCreateCommandQueue):
    case HSAREPLAY_CL_SLOT(clCreateCommandQueueWithProperties): return create(call);
    case HSAREPLAY_CL_SLOT(clGetCommandQueueInfo): return answerQuery(call);
    case HSAREPLAY_CL_SLOT(clSetCommandQueueProperty): return setProperty(call);
    case HSAREPLAY_CL_SLOT(clGetEventProfilingInfo):
      if (hidesTimesOf(as<cl_event>(call.given[0]))) return toArgument(CL_PROFILING_INFO_NOT_AVAILABLE);
      [[fallthrough]];
    default: return runtime_.call(call.function, call.passed);
  }
}

Word Queues::create(const Call& call) {
  constexpr std::size_t kProperties = 2;
  Args args = call.passed;
  Word flags = args[kProperties];
  PropertyList asked;
  PropertyList changed;
  bool canChange = !hasSteppedAside();
  if (call.function.has(Kind::Properties)) {
    flags = 0;
    const bool isCopied = attempt([&] {
      for (Word pair = args[kProperties]; pair != 0; pair += 2 * sizeof(Word)) {
        const std::optional<Word> name = valueAt<Word>(pair);
        if (name == 0U) break;
        const std::optional<Word> value = valueAt<Word>(pair + sizeof(Word));
        if (!name || !value) {
          canChange = false;
          return;
        }
        asked.insert(asked.end(), {*name, *value});
        if (*name == CL_QUEUE_PROPERTIES) flags = *value;
        changed.insert(changed.end(), {*name, *value | (*name == CL_QUEUE_PROPERTIES ? kProfiling : 0)});
      }
      if (changed == asked) changed.insert(changed.end(), {CL_QUEUE_PROPERTIES, kProfiling});
      changed.push_back(0);
      if (args[kProperties] != 0) asked.push_back(0);
    });
    canChange = canChange && isCopied;
  }
  // The entry is made first, so that a queue with profiling on is sure to be hidden.
  decltype(hidden_) entry;
  canChange = canChange && attempt([&] { entry[0] = std::make_shared<PropertyList>(std::move(asked)); });
  args[kProperties] = changed.empty() ? flags | kProfiling : toArgument(changed.data());

  // The host enqueues nothing on a device's own queue.
  Word queue =
      canChange && (flags & (kProfiling | CL_QUEUE_ON_DEVICE)) == 0 ? runtime_.call(call.function, args) : 0;
  const bool isHidden = queue != 0;
  if (!isHidden) queue = runtime_.call(call.function, call.passed);
  const std::lock_guard lock(mutex_);
  queues_.erase(queue);
  hidden_.erase(queue);
  if (!isHidden) return queue;
  auto node = entry.extract(0);
  node.key() = queue;
  hidden_.insert(std::move(node));
  return queue;
}

std::shared_ptr<const Queues::PropertyList> Queues::hiddenBehind(Word queue) {
  const std::lock_guard lock(mutex_);
  const auto found = hidden_.find(queue);
  return found != hidden_.end() ? found->second : nullptr;
}

bool Queues::hidesTimesOf(cl_event event) {
  if (const std::lock_guard lock(mutex_); hidden_.empty()) return false;
  return hiddenBehind(toArgument(runtime_.info<cl_command_queue>(&cl_icd_dispatch::clGetEventInfo, event,
                                                                 CL_EVENT_COMMAND_QUEUE))) != nullptr;
}

Word Queues::answerQuery(const Call& call) {
  const auto [queue, query, capacity, answer, size] =
      std::tie(call.passed[0], call.passed[1], call.passed[2], call.passed[3], call.passed[4]);
  const std::shared_ptr<const PropertyList> asked = hiddenBehind(queue);
  if (!asked || query != CL_QUEUE_PROPERTIES_ARRAY) {
    const Word status = runtime_.call(call.function, call.passed);
    if (asked && query == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && answer != 0)
      *as<Word*>(answer) &= ~kProfiling;
    return status;
  }
  // Runtimes before OpenCL 3.0 do not know this query.
  std::size_t bytes = 0;
  if (const Word status = runtime_.call(call.function, {queue, query, 0, 0, toArgument(&bytes)});
      status != CL_SUCCESS)
    return status;
  bytes = asked->size() * sizeof(cl_queue_properties);
  if (answer != 0 && capacity < bytes) return toArgument(CL_INVALID_VALUE);
  if (answer != 0) std::ranges::copy(*asked, as<cl_queue_properties*>(answer));
  if (size != 0) *as<std::size_t*>(size) = bytes;
  return CL_SUCCESS;
}

Word Queues::setProperty(const Call& call) {
  Args args = call.passed;
  const auto [queue, flags, enables, before] = std::tie(args[0], args[1], args[2], args[3]);
  const bool concernsProfiling = (flags & kProfiling) != 0;
  if (enables == CL_FALSE) flags &= ~kProfiling;
  const Word status = runtime_.call(call.function, args);
  if (status != CL_SUCCESS) return status;
  const std::lock_guard lock(mutex_);
  if (before != 0 && hidden_.contains(queue)) *as<Word*>(before) &= ~kProfiling;
  if (concernsProfiling && enables == CL_FALSE)
    attemptAnyway([&] { hidden_.try_emplace(args[0], std::make_shared<PropertyList>()); });
  if (concernsProfiling && enables != CL_FALSE) hidden_.erase(queue);
  return status;
}

void Queues::observe(const Call& call) {
  switch (call.function.slot) {
    case HSAREPLAY_CL_SLOT(clCreateCommandQueue):
    case HSAREPLAY_CL_SLOT(clCreateCommandQueueWithProperties):
      if (call.result != 0) find(call.result);
      break;
    case HSAREPLAY_CL_SLOT(clCreateContext):
    case HSAREPLAY_CL_SLOT(clCreateContextFromType):
      if (const std::lock_guard lock(mutex_); call.result != 0) contexts_[call.result] = contextCount_++;
      break;
    case HSAREPLAY_CL_SLOT(clCreateSubDevices):
    case HSAREPLAY_CL_SLOT(clGetDeviceIDs): {
      const auto [capacity, devices, count] = std::tie(call.passed[2], call.passed[3], call.passed[4]);
      if (!call.succeeded() || devices == 0 || count == 0) break;
      for (Word i = 0; i < std::min<Word>(capacity, *as<cl_uint*>(count)); ++i)
        describeDevice(as<cl_device_id*>(devices)[i]);
      break;
    }
    default: break;
  }
}

Device Queues::describeDevice(cl_device_id device) {
  if (const std::lock_guard lock(mutex_); devices_.contains(device)) return devices_[device];
  const std::string name = runtime_.text(&cl_icd_dispatch::clGetDeviceInfo, device, CL_DEVICE_NAME);
  for (const auto& [key, value] : propertiesOf(runtime_, device))
    announce_(fmt::format("Device {} {} = {}", name, key, value));
  const std::lock_guard lock(mutex_);
  return devices_.try_emplace(device, Device{devices_.size(), name.empty() ? "<UnknownDeviceName>" : name})
      .first->second;
}

std::shared_ptr<const Queue> Queues::find(Word handle) {
  if (const std::lock_guard lock(mutex_); queues_.contains(handle)) return queues_[handle];
  constexpr auto kQuery = &cl_icd_dispatch::clGetCommandQueueInfo;
  auto* real = as<cl_command_queue>(handle);
  auto queue = std::make_shared<Queue>();
  queue->handle = handle;
  queue->context = toArgument(runtime_.info<cl_context>(kQuery, real, CL_QUEUE_CONTEXT));
  queue->device = describeDevice(runtime_.info<cl_device_id>(kQuery, real, CL_QUEUE_DEVICE));
  queue->isInOrder =
      (runtime_.info<Word>(kQuery, real, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;

  const std::lock_guard lock(mutex_);
  if (!contexts_.contains(queue->context)) contexts_[queue->context] = contextCount_++;
  queue->contextNumber = contexts_[queue->context];
  const auto [entry, isNew] = queues_.try_emplace(handle, queue);
  if (isNew) queue->number = queueCount_++;
  return entry->second;
}

}  // namespace hsareplay::agents::opencl
