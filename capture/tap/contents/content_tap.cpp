#include "capture/tap/contents/content_tap.h"

#include <hsa/hsa_ext_amd.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "rocm/api/copy_extent.h"

namespace hsareplay::capture {
namespace {

// It is hashed at every dispatch that points into it.
constexpr Word kLargestHostAllocation = Word{256} << 20;
constexpr Word kLargestArguments = 64 << 10;

bool movesBytes(const Function& function) {
  return function.id == FunctionId::hsa_memory_copy ||
         (function.role == Role::Copy && function.id != FunctionId::hsa_amd_svm_prefetch_async);
}

fb::ContentT resultAfter(Word signal, std::int64_t bound) {
  fb::ContentT content;
  content.result = true;
  content.signal = signal;
  content.bound = bound;
  return content;
}

}  // namespace

void ContentTap::start() {
  if (wantsTimes()) runtime_.call<FunctionId::hsa_amd_profiling_async_copy_enable>(true);
}

void ContentTap::onCode(ThreadLog& log, Origin origin, Word base, Bytes image) {
  fb::ContentT content;
  content.kind = fb::Contents::Code;
  content.address = base;
  if (log_.wants(content.kind)) log_.write(log, origin, std::move(content), image);
}

// A structure that is passed by value can hold addresses too.
void ContentTap::onKernel(Word kernelObject, Word argumentBytes, const KernelMetadata* metadata) {
  if (!wantsArguments()) return;
  Kernel kernel{std::min(argumentBytes, kLargestArguments), {}, 0};
  const std::vector<KernelArgument> all{{.name = {},
                                         .typeName = {},
                                         .kind = {},
                                         .addressSpace = {},
                                         .size = static_cast<std::uint32_t>(kernel.argumentBytes)}};
  for (const KernelArgument& argument : metadata != nullptr ? metadata->arguments : all) {
    const Word end = std::min<Word>(Word{argument.offset} + argument.size, kernel.argumentBytes);
    for (std::uint32_t offset = (argument.offset + 7) / 8 * 8; offset + sizeof(Word) <= end;
         offset += sizeof(Word))
      kernel.pointers.push_back(offset);
    if (!argument.isHidden()) kernel.ownPointers = kernel.pointers.size();
  }
  const std::lock_guard lock(mutex_);
  kernels_[kernelObject] = std::move(kernel);
}

ContentTap::Memory ContentTap::memoryAt(Word address) const {
  hsa_amd_pointer_info_t info{};
  info.size = sizeof info;
  if (address == 0 ||
      runtime_.call<FunctionId::hsa_amd_pointer_info>(address, &info, nullptr, nullptr, nullptr) != 0 ||
      info.type == HSA_EXT_POINTER_TYPE_UNKNOWN)
    return {};
  const Word onDevice = toWord(info.agentBaseAddress);
  const Word onHost = toWord(info.hostBaseAddress);
  if (info.type == HSA_EXT_POINTER_TYPE_LOCKED) {
    const Word base = address - onDevice < info.sizeInBytes ? onDevice : onHost;
    return {true, true, {base, info.sizeInBytes}, onHost - base};
  }
  const Word owner =
      runtime_.attribute<FunctionId::hsa_agent_get_info>(info.agentOwner.handle, HSA_AGENT_INFO_DEVICE);
  return {true, owner == HSA_DEVICE_TYPE_CPU, {onDevice, info.sizeInBytes}, 0};
}

// Through the kernel, so that a wrong address is the runtime's to find. That cannot read a GPU's aperture.
Buffer ContentTap::read(Range range) const {
  const Memory memory = memoryAt(range.address);
  if (memory.isKnown)
    range.size = std::min(range.size, memory.whole.address + memory.whole.size - range.address);
  auto* start = toPointer<std::uint8_t>(range.address + memory.toHost);
  if (memory.isKnown) return {start, start + range.size};
  Buffer bytes(std::min<Word>(range.size, INT32_MAX));
  const iovec to{bytes.data(), bytes.size()};
  const iovec from{start, bytes.size()};
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::process_vm_readv(::getpid(), &to, 1, &from, 1, 0), 0)));
  return bytes;
}

void ContentTap::writeData(ThreadLog& log, Range range, fb::ContentT content) {
  content.kind = fb::Contents::Data;
  content.address = range.address;
  log_.write(log, Origin::Program, std::move(content), read(range));
}

void ContentTap::writeHostMemoryAt(ThreadLog& log, Word address) {
  const Memory memory = memoryAt(address);
  if (!memory.isKnown || !memory.isOnHost) return;
  const Range range =
      memory.whole.size <= kLargestHostAllocation ? memory.whole : Range{address, kLargestHostAllocation};
  const trace::ContentHash hash = trace::hashOfContent(read(range));
  std::unique_lock lock(mutex_);
  if (std::exchange(lastSeen_[range.address], hash) == hash) return;
  lock.unlock();
  writeData(log, range);
}

void ContentTap::writeArguments(ThreadLog& log, Word queue, Word index, const AqlPacket& dispatch) {
  std::unique_lock lock(mutex_);
  const auto found = kernels_.find(dispatch.words[AqlPacket::kKernelObject]);
  if (found == kernels_.end()) return;
  const Kernel kernel = found->second;
  lock.unlock();
  fb::ContentT content;
  content.kind = fb::Contents::Kernargs;
  content.address = dispatch.words[AqlPacket::kKernarg];
  content.queue = queue;
  content.index = index;
  content.pointers = kernel.pointers;
  const Buffer arguments = read({content.address, kernel.argumentBytes});
  for (std::size_t i = 0; wantsData() && i < kernel.ownPointers; ++i)
    writeHostMemoryAt(log, elementOf(arguments, Type::U64, kernel.pointers[i] / sizeof(Word)));
  if (log_.wants(content.kind)) log_.write(log, Origin::Program, std::move(content), arguments);
}

void ContentTap::onPacket(ThreadLog& log, Word queue, Word index, const AqlPacket& packet, Word* slot) {
  if (!packet.isDispatch()) return;
  if (wantsArguments()) writeArguments(log, queue, index, packet);
  if (!wantsTimes() || (slot == nullptr && packet.completion() == 0)) return;
  watch_.look(log);
  std::unique_lock lock(mutex_);
  const Word gpu = gpuOfQueue_[queue];
  lock.unlock();
  if (const Word lent = watch_.add({packet.completion(), queue, index, gpu, true}))
    slot[AqlPacket::kCompletion] = lent;
}

std::array<ContentTap::Range, 2> ContentTap::rangesOf(const Function& copy, const Args& args) {
  const auto rangeOf = [&](std::string_view name) -> Range {
    const std::size_t param = copy.indexOf(name);
    if (copy.id != FunctionId::hsa_amd_memory_async_copy_rect)
      return {args[param], args[copy.indexOf("size")]};
    const auto pointee = [&](std::size_t i, std::size_t bytes) {
      return Bytes(toPointer<const std::uint8_t>(args[i]), args[i] != 0 ? bytes : 0);
    };
    const Bytes pitched = pointee(param, sizeof(hsa_pitched_ptr_t));
    return {elementOf(pitched, Type::U64),
            bytesUpToRectangle(pitched, pointee(param + 1, sizeof(hsa_dim3_t)),
                               pointee(copy.indexOf("range"), sizeof(hsa_dim3_t)))};
  };
  return {rangeOf("dst"), rangeOf("src")};
}

// A kernel may be waiting for a value that the program has written with a plain store.
void ContentTap::followExposedValues(ThreadLog& log, const Function& function, Word signal) {
  const std::lock_guard lock(mutex_);
  if (!isPoll(function.role)) return static_cast<void>(exposed_.erase(signal));
  for (auto& [handle, last] : exposed_) {
    const Word value = runtime_.call<FunctionId::hsa_signal_load_relaxed>(handle);
    if (std::exchange(last, value) == value) continue;
    fb::ContentT content;
    content.kind = fb::Contents::Data;
    content.signal = handle;
    content.bound = asSigned(value);
    log.writeDetail(Origin::Program, content);
  }
}

void ContentTap::beforeCall(ThreadLog& log, const Function& function, const Args& args) {
  const bool frees = function.arity > 0 && function.storage[0].lifetime == Lifetime::Destroyed;
  if (frees || function.role == Role::Unlock || writesSignal(function.role) ||
      function.id == FunctionId::hsa_shut_down)
    watch_.look(log);
  if (function.role == Role::Store || function.id == FunctionId::hsa_signal_destroy)
    watch_.forgetSignal(args[0]);
  if (function.id == FunctionId::hsa_queue_destroy) watch_.forgetQueue(args[0]);
  if (frees || function.role == Role::Unlock) {
    const std::lock_guard lock(mutex_);
    lastSeen_.erase(args[0]);
  }
  if (function.id == FunctionId::hsa_signal_destroy || isPoll(function.role))
    followExposedValues(log, function, args[0]);
  if (!movesBytes(function)) return;

  const auto [to, from] = rangesOf(function, args);
  const bool isFromHost = wantsData() && memoryAt(from.address).isOnHost;
  if (isFromHost) writeData(log, from);
  const Word signal = function.role == Role::Copy ? args[function.indexOf("completion_signal")] : 0;
  CompletionWatch::Work copy{.signal = signal, .isTimed = wantsTimes()};
  // The gaps of a rectangle are not the copy's.
  if (wantsData() && !isFromHost && memoryAt(to.address).isOnHost &&
      function.id != FunctionId::hsa_amd_memory_async_copy_rect) {
    copy.onComplete = [this, range = to, signal](ThreadLog& observer, std::int64_t bound) {
      if (memoryAt(range.address).isOnHost) writeData(observer, range, resultAfter(signal, bound));
    };
  }
  if (signal != 0 && (copy.isTimed || copy.onComplete)) watch_.add(std::move(copy));
}

void ContentTap::afterCall(ThreadLog& log, const Function& function, const Args& args, Word result) {
  if (isPoll(function.role)) return watch_.look(log);
  if (!function.succeeded(result))
    return function.role == Role::Copy ? watch_.forgetSignal(args[function.indexOf("completion_signal")])
                                       : void();
  if (function.id == FunctionId::hsa_memory_copy && wantsData()) {
    const auto [to, from] = rangesOf(function, args);
    if (!memoryAt(from.address).isOnHost && memoryAt(to.address).isOnHost)
      writeData(log, to, resultAfter(0, 0));
  }
  if (function.id == FunctionId::hsa_amd_signal_value_pointer && wantsData()) {
    const std::lock_guard lock(mutex_);
    exposed_[args[0]] = runtime_.call<FunctionId::hsa_signal_load_relaxed>(args[0]);
  }
  if (!wantsTimes()) return;
  // Profiling stays on, whatever the program says.
  if (function.id == FunctionId::hsa_amd_profiling_async_copy_enable) start();
  Word queue = function.id == FunctionId::hsa_amd_profiling_set_profiler_enabled ? args[0] : 0;
  if (function.id == FunctionId::hsa_queue_create ||
      function.id == FunctionId::hsa_amd_queue_intercept_create) {
    queue = *toPointer<const Word>(args[function.arity - 1]);
    const std::lock_guard lock(mutex_);
    gpuOfQueue_[queue] = args[0];
  }
  if (queue != 0) runtime_.call<FunctionId::hsa_amd_profiling_set_profiler_enabled>(queue, 1);
}

}  // namespace hsareplay::capture
