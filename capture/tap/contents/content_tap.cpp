#include "capture/tap/contents/content_tap.h"

#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "capture/tap/calls/call_recorder.h"
#include "os/process/own_memory.h"

namespace hsareplay::capture {
namespace {

// A host allocation is hashed at every dispatch that points into it, so only this much of one is looked at.
constexpr Word kLargestHostAllocation = Word{256} << 20;
constexpr Word kLargestArguments = 64 << 10;

// Data is read and recorded in parts of this size, so that a transfer of any size needs little memory.
constexpr Word kPartBytes = Word{4} << 20;

fb::ContentT resultAfter(Word signal, std::int64_t bound) {
  fb::ContentT content;
  content.result = true;
  content.signal = signal;
  content.bound = bound;
  return content;
}

}  // namespace

void ContentTap::start() {
  if (results_) results_->start();
  if (wantsTimes()) runtime_.call<FunctionId::hsa_amd_profiling_async_copy_enable>(true);
}

void ContentTap::onCode(ThreadLog& log, Origin origin, Word base, Bytes image) {
  fb::ContentT content;
  content.kind = fb::Contents::Code;
  content.address = base;
  if (wants(content.kind)) writer_.write(log, origin, std::move(content), image);
}

// A structure that is passed by value can hold addresses too.
void ContentTap::onSymbol(ThreadLog& log, Origin origin, Word executable, const fb::SymbolT& symbol,
                          const std::shared_ptr<const KernelMetadata>& metadata) {
  if (results_ && origin == Origin::Program) results_->onSymbol(log, executable, symbol, metadata);
  if (!wantsArguments() || !symbol.kernel) return;
  Kernel kernel{std::min<Word>(symbol.kernarg_size, kLargestArguments), {}, 0};
  const std::vector<KernelArgument> all{{.size = static_cast<std::uint32_t>(kernel.argumentBytes)}};
  for (const KernelArgument& argument : metadata != nullptr ? metadata->arguments : all) {
    const Word end = std::min<Word>(Word{argument.offset} + argument.size, kernel.argumentBytes);
    for (std::uint32_t offset = (argument.offset + 7) / 8 * 8; offset + sizeof(Word) <= end;
         offset += sizeof(Word))
      kernel.pointers.push_back(offset);
    if (!argument.isHidden()) kernel.ownPointers = kernel.pointers.size();
  }
  const std::lock_guard lock(mutex_);
  kernels_[symbol.address] = std::move(kernel);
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
  // ROCr 7 names a CPU as the owner of a GPU's virtual memory, and memory from a hidden GPU has no owner.
  constexpr Word kMappedVirtualMemory = 6;
  const Word type = elementOf(bytesOf<hsa_amd_pointer_info_t>({&info, 1}), Type::U32, 1);
  Word owner = HSA_DEVICE_TYPE_GPU;
  if ((type == HSA_EXT_POINTER_TYPE_HSA || type == kMappedVirtualMemory) && info.agentOwner.handle != 0)
    runtime_.call<FunctionId::hsa_agent_get_info>(info.agentOwner.handle, HSA_AGENT_INFO_DEVICE, &owner);
  if (address - onDevice >= info.sizeInBytes) return {.isOnHost = false};
  return {true, owner == HSA_DEVICE_TYPE_CPU, {onDevice, info.sizeInBytes}, 0};
}

// Whatever the runtime says of memory, the CPU may have no access to it. An aperture that the runtime does
// not know is taken for a GPU's memory, which is no data of the host's.
Buffer ContentTap::read(AddressRange range) const {
  const Memory memory = memoryAt(range.address);
  if (memory.isKnown)
    range.size = std::min(range.size, memory.whole.address + memory.whole.size - range.address);
  Buffer bytes(range.size);
  bytes.resize(readOwnMemory(range.address + memory.toHost, bytes,
                             memory.isKnown ? DeviceMemory::Readable : DeviceMemory::Unreadable));
  return bytes;
}

void ContentTap::writeData(ThreadLog& log, AddressRange range, fb::ContentT content, bool onlyChanges) {
  if (const Memory memory = memoryAt(range.address); memory.isKnown)
    range.size = std::min(range.size, memory.whole.address + memory.whole.size - range.address);
  content.kind = fb::Contents::Data;
  content.transfer_size = range.size > kPartBytes ? range.size : 0;
  for (; content.offset < range.size && log.isRecording(); content.offset += kPartBytes) {
    content.address = range.address + content.offset;
    const Buffer part = read({content.address, std::min(kPartBytes, range.size - content.offset)});
    if (part.empty()) return;  // The range runs into unmapped memory.
    if (onlyChanges) {
      const trace::ContentHash hash = trace::hashOfContent(part);
      const std::lock_guard lock(mutex_);
      if (std::exchange(lastSeen_[{range.address, content.offset}], hash) == hash) continue;
    }
    writer_.write(log, Origin::Program, content, part);
  }
}

void ContentTap::writeHostMemoryAt(ThreadLog& log, Word address) {
  const Memory memory = memoryAt(address);
  if (!memory.isKnown || !memory.isOnHost) return;
  const bool isSmall = memory.whole.size <= kLargestHostAllocation;
  writeData(log, isSmall ? memory.whole : AddressRange{address, kLargestHostAllocation}, {}, true);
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
  if (arguments.empty() && kernel.argumentBytes > 0 && content.address != 0 &&
      !warnedOfArguments_.exchange(true))
    warn("a kernel's arguments are in memory that the CPU cannot read, so the trace lacks them");
  for (std::size_t i = 0; wantsData() && i < kernel.ownPointers; ++i)
    writeHostMemoryAt(log, elementOf(arguments, Type::U64, kernel.pointers[i] / sizeof(Word)));
  if (wants(content.kind)) writer_.write(log, Origin::Program, std::move(content), arguments);
}

bool ContentTap::canTime(const AqlPacket& dispatch, const Queue& queue, bool canLend) {
  if (dispatch.completion() == 0 && !canLend) {
    if (!warnedOfTimes_.exchange(true))
      warn(
          "--kernel-times: kernels without a completion signal get no time, because this program's packets "
          "cannot safely be changed");
    return false;
  }
  // A queue that was adopted has no profiling, and no known GPU.
  return queue.gpu != 0;
}

ContentTap::AfterDoorbell ContentTap::onPacket(ThreadLog& log, Word queue, Word index,
                                               const AqlPacket& packet, Word* slot) {
  if (wantsArguments() && packet.isDispatch()) writeArguments(log, queue, index, packet);
  if (!wantsTimes() && !results_) return {};
  std::unique_lock lock(mutex_);
  const Queue known = queues_[queue];
  lock.unlock();
  const bool canChange = slot != nullptr && !known.isReadBack;
  CompletionWatch::Work work{packet.completion(), queue, index, known.gpu};
  work.isTimed = wantsTimes() && packet.isDispatch() && canTime(packet, known, canChange);
  if (work.isTimed) watch_.look(log);
  ResultTap::Following following;
  if (results_) following = results_->onPacket(log, {queue, index, packet, slot != nullptr, canChange});
  if (following.onComplete) {
    work.onComplete = [end = following.onComplete](ThreadLog& observer, std::int64_t) { end(observer); };
    work.isHeld = following.afterDoorbell != nullptr;
    // HIP's kernels release their writes only to the GPU, and leave the rest to a later barrier.
    constexpr unsigned kRelease = HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    if (canChange) slot[0] = (slot[0] & ~(Word{3} << kRelease)) | Word{HSA_FENCE_SCOPE_SYSTEM} << kRelease;
  }
  if (!work.isTimed && !work.onComplete) return {};
  if (const Word lent = watch_.add(std::move(work))) slot[AqlPacket::kCompletion] = lent;
  return following.afterDoorbell;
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

// Whatever the call destroys is forgotten before anything that can throw.
void ContentTap::beforeCall(ThreadLog& log, const Function& function, const Args& args) {
  const bool frees = function.has(Usage::Destroyed) || function.role == Role::Unlock;
  if (frees || writesSignal(function.role) || function.id == FunctionId::hsa_shut_down) watch_.look(log);
  if (function.role == Role::Store || function.destroys(Type::Signal)) watch_.forgetSignal(args[0]);
  if (function.destroys(Type::Queue)) watch_.forgetQueue(args[0]);
  if (frees) {
    const std::lock_guard lock(mutex_);
    lastSeen_.erase(lastSeen_.lower_bound({args[0], 0}), lastSeen_.upper_bound({args[0], ~Word{0}}));
  }
  if (function.destroys(Type::Signal) || isPoll(function.role)) followExposedValues(log, function, args[0]);
  std::function<void(ThreadLog&)> onResults = results_ ? results_->beforeCall(log, function, args) : nullptr;
  if (!function.movesBytes()) return;

  const ApiCall call = ApiCall::live(function, args);
  std::vector<AddressRange> results;
  for (std::size_t i = 0; wantsData() && i < copyCount(call); ++i) {
    const auto [to, from, bytes] = copiedMemory(call, i);
    if (memoryAt(from.address).isOnHost) {
      writeData(log, from);
    } else if (memoryAt(to.address).isOnHost && !function.copiesRectangle()) {
      results.push_back(to);  // The gaps of a rectangle would not be the copy's.
    }
  }
  const Word signal = function.argument(args, Usage::Completion);
  CompletionWatch::Work copy{.signal = signal, .isTimed = wantsTimes()};
  copy.isHeld = results_ && results_->holdsAfterCall();
  if (!results.empty() || onResults) {
    copy.onComplete = [this, results, signal, onResults](ThreadLog& observer, std::int64_t bound) {
      if (onResults) onResults(observer);
      for (const AddressRange& range : results) {
        if (memoryAt(range.address).isOnHost) writeData(observer, range, resultAfter(signal, bound));
      }
    };
  }
  if (signal != 0 && (copy.isTimed || copy.onComplete)) watch_.add(std::move(copy));
}

void ContentTap::beforeCallback(ThreadLog& log) {
  if (!results_) return;
  watch_.look(log);
  results_->beforeCallback();
}

void ContentTap::afterCall(ThreadLog& log, const Function& function, const Args& args, Word result) {
  if (isPoll(function.role)) watch_.look(log);
  if (results_) results_->afterCall(log, function, args, result);
  if (isPoll(function.role)) return;
  if (!function.succeeded(result))
    return function.role == Role::Copy ? watch_.forgetSignal(function.argument(args, Usage::Completion))
                                       : void();
  if (function.movesBytes() && function.role != Role::Copy && wantsData()) {
    const auto [to, from, bytes] = copiedMemory(ApiCall::live(function, args));
    if (!memoryAt(from.address).isOnHost && memoryAt(to.address).isOnHost)
      writeData(log, to, resultAfter(0, 0));
  }
  if (function.id == FunctionId::hsa_amd_signal_value_pointer && wantsData()) {
    const std::lock_guard lock(mutex_);
    exposed_[args[0]] = runtime_.call<FunctionId::hsa_signal_load_relaxed>(args[0]);
  }
  if (function.createsGpuQueue()) {
    const std::lock_guard lock(mutex_);
    queues_[createdBy(function, args)] = {function.argument(args, Usage::Agent),
                                          function.kind == Class::Batch};
  }
  if (!wantsTimes()) return;
  // Profiling stays on, whatever the program says.
  if (function.id == FunctionId::hsa_amd_profiling_async_copy_enable) start();
  Word queue = function.id == FunctionId::hsa_amd_profiling_set_profiler_enabled ? args[0] : 0;
  if (function.createsGpuQueue()) queue = createdBy(function, args);
  if (queue != 0) runtime_.call<FunctionId::hsa_amd_profiling_set_profiler_enabled>(queue, 1);
}

}  // namespace hsareplay::capture
