// What the mock dbgapi sees of the process.
#include <algorithm>
#include <utility>

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {
namespace {

// If the kernel's code was unloaded while it ran, only its packet is known.
void addCodeOf(RunningKernel& kernel, const Loader& loader) {
  constexpr std::size_t kEntryOffsetWord = 2;
  const Word object = kernel.packet.words[AqlPacket::kKernelObject];
  const Symbol* symbol = loader.kernelOf(kernel.packet);
  const LoadedCode* code = loader.codeAt(object);
  if (symbol == nullptr || code == nullptr) return;
  kernel.codeEnd = code->base() + code->size;
  const Word bytes = symbol->code.name.ends_with(".kd") ? kDescriptorBytes : kLegacyDescriptorBytes;
  const auto* descriptor = toPointer<const std::uint8_t>(object);
  kernel.descriptor.assign(descriptor, descriptor + std::min(bytes, kernel.codeEnd - object));
  kernel.resources =
      KernelResources::of(Processor::named(kernel.processor), kernel.descriptor, symbol->code.metadata.get());
  kernel.entry = object + elementOf(kernel.descriptor, Type::U64, kEntryOffsetWord);
  if (loader.codeAt(kernel.entry) != code) kernel.codeEnd = kernel.entry;
}

}  // namespace

bool Process::attach(int notifier) {
  const RuntimeLock lock(context_.scheduler());
  if (runtime_) context_.debugger().attach(notifier);
  return runtime_ != nullptr;
}

std::vector<RunningKernel> Process::listKernels() const {
  std::vector<RunningKernel> kernels;
  if (!runtime_) return kernels;
  for (const Word handle : runtime_->queues.handles()) {
    const Queue& queue = runtime_->queues.get(handle);
    if (queue.processor() == nullptr) continue;
    for (RunningKernel& kernel : queue.processor()->runningKernels()) {
      const Part& gpu = *queue.agent();
      kernel.processor = gpu.text(Domain::Agent, HSA_AGENT_INFO_NAME);
      kernel.waveSlots = gpu.number(Domain::Agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) *
                         gpu.number(Domain::Agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU);
      addCodeOf(kernel, runtime_->loader);
      kernels.push_back(std::move(kernel));
    }
  }
  return kernels;
}

std::vector<DebuggedCode> Process::loadedCode() {
  const RuntimeLock lock(context_.scheduler());
  std::vector<DebuggedCode> all;
  if (!runtime_) return all;
  const Loader& loader = runtime_->loader;
  for (const Word handle : loader.loaded.handles()) {
    const LoadedCode& code = loader.loaded.get(handle);
    if (loader.executables.get(code.executable).frozen)
      all.push_back({code.base() - code.firstAddress, code.source.uri});
  }
  return all;
}

}  // namespace hsareplay::mock
