#include "mock_hsa/checks/missing_results.h"

#include <fmt/core.h>
#include <unistd.h>

#include "mock_hsa/runtime/runtime.h"
#include "os/text/printable.h"

namespace hsareplay::mock {
namespace {

// For each parameter in "void f<int>(float*, float const*, int)", whether it points to constant data.
std::vector<bool> constParametersOf(std::string_view name) {
  std::vector<bool> isConst;
  if (!name.ends_with(')')) return isConst;
  std::size_t end = name.size() - 1;
  int depth = 0;
  for (std::size_t i = end; i-- > 0 && depth >= 0;) {
    depth += name[i] == ')' || name[i] == '>' ? 1 : name[i] == '(' || name[i] == '<' ? -1 : 0;
    if (depth > 0 || (depth == 0 && name[i] != ',')) continue;
    isConst.insert(isConst.begin(), name.substr(0, std::exchange(end, i)).ends_with(" const*"));
  }
  return isConst;
}

}  // namespace

void MissingResults::begin(const Runtime& runtime) {
  const std::lock_guard guard(lock_);
  runtime_ = &runtime;
  deviceMemory_.clear();
  marks_.clear();
}

void MissingResults::say(const char* what, const Kernel& kernel) {
  if (isSaid_.exchange(true)) return;
  const std::string line = fmt::format(
      "hsareplay: note: {} that kernel {} may have written, but the mock executes no kernels. For real "
      "results, use "
      "`record --with results` on a GPU and then `run --from TRACE`, or stand in for the kernel with "
      "--host-kernels. If the program never ends without them, --time-limit stops it.\n",
      what, printable(kernel.name));
  if (isPrinted_ == nullptr || isPrinted_->exchange(true)) return;
  // The C library's write would be a switching point.
  kernel::call(SYS_write, STDERR_FILENO, reinterpret_cast<long>(line.data()), static_cast<long>(line.size()));
}

Word MissingResults::endOfDeviceMemory(Word address) const {
  const auto found = entryAtOrBelow(deviceMemory_, address);
  return found != deviceMemory_.end() && address < found->second ? found->second : 0;
}

const MissingResults::Kernel* MissingResults::markIn(Word start, Word size) const {
  const auto last = entryAtOrBelow(marks_, saturatingMultiplyAdd(1, start, size) - 1);
  return size != 0 && last != marks_.end() && last->second.end > start ? last->second.kernel : nullptr;
}

// A null kernel removes the marks.
void MissingResults::setMark(Word start, Word size, const Kernel* kernel) {
  const Word end = saturatingMultiplyAdd(1, start, size);
  if (size == 0) return;
  if (const auto same = marks_.find(start);
      same != marks_.end() && same->second.end == end && kernel != nullptr) {
    same->second.kernel = kernel;
    return;
  }
  if (const auto last = entryAtOrBelow(marks_, end - 1); last != marks_.end() && last->second.end > end)
    marks_.emplace(end, last->second);
  marks_.erase(marks_.lower_bound(start), marks_.lower_bound(end));
  if (const auto first = entryAtOrBelow(marks_, start); first != marks_.end())
    first->second.end = std::min(first->second.end, start);
  if (kernel != nullptr) marks_[start] = {end, kernel};
}

void MissingResults::afterSuccess(const Function& function, const Args& args) {
  if (isSaid_ || function.role != Role::Action) return;
  const Memory& memory = runtime_->memory;
  if (function.id == FunctionId::hsa_memory_copy)
    return copy({memory.toHost(args[0])}, {memory.toHost(args[1])}, {args[2]});
  if (function.id == FunctionId::hsa_amd_memory_fill)
    return fill({args[0]}, {args[2] * sizeof(std::uint32_t)});
  const std::lock_guard guard(lock_);
  if (function.id == FunctionId::hsa_amd_vmem_map) deviceMemory_[args[0]] = args[0] + args[1];
  if (function.creates(Type::Address)) {
    const auto made = memory.findAllocation(ApiCall::live(function, args).value(Usage::Created));
    if (made && made->owner->isGpu()) deviceMemory_[made->start] = made->start + made->size;
  }
  if (function.destroys(Type::Address) || function.id == FunctionId::hsa_amd_vmem_unmap) {
    if (const auto ended = deviceMemory_.extract(args[0]))
      setMark(args[0], ended.mapped() - args[0], nullptr);
  }
}

const MissingResults::Kernel& MissingResults::kernelOf(const Symbol& symbol) {
  const auto [known, isNew] = kernels_.try_emplace(symbol.code.name);
  Kernel& kernel = known->second;
  if (!isNew) return kernel;
  kernel = {KernelName(symbol.code.name).demangled(), symbol.code.name.starts_with(kHipKernelPrefix)};
  kernel.isConst = constParametersOf(kernel.name);
  const KernelMetadata* metadata = symbol.code.metadata.get();
  // The compiler leaves out a parameter that is an empty structure.
  if (metadata == nullptr ||
      std::cmp_not_equal(std::ranges::count(metadata->arguments, false, &KernelArgument::isHidden),
                         kernel.isConst.size()))
    kernel.isConst.clear();
  return kernel;
}

void MissingResults::skipKernel(const AqlPacket& dispatch, const Span& span) {
  const Symbol* symbol = isSaid_ ? nullptr : runtime_->loader.kernelOf(dispatch);
  if (symbol == nullptr) return;
  const Kernel& kernel = kernelOf(*symbol);
  if (kernel.isHips) return;
  const std::lock_guard guard(lock_);
  lastKernel_ = &kernel;
  symbolsSetSince_.clear();
  forEachArgumentWord(*symbol, dispatch, runtime_->memory, [&](const ArgumentWord& word) {
    const bool isConst = word.argument < kernel.isConst.size() && kernel.isConst[word.argument];
    if (!word.mayBeAddress() || isConst || word.access == "read_only") return;
    if (const Word end = endOfDeviceMemory(word.value)) return setMark(word.value, end - word.value, &kernel);
    const auto isManaged = [&](const SvmSetting& setting) {
      return word.value - setting.address < setting.size;
    };
    // RCCL passes its kernels their orders in pinned memory.
    if (word.isPointer && !span.isRccls() &&
        (runtime_->memory.find(word.value) || std::ranges::any_of(runtime_->svmSettings, isManaged)))
      say("the program shares pinned or managed memory", kernel);
  });
}

void MissingResults::copy(const Rows& to, const Rows& from, const Extent& extent) {
  if (isSaid_) return;
  const std::lock_guard guard(lock_);
  const Kernel* kernel = markIn(from.address, extent.spanIn(from));
  if (endOfDeviceMemory(to.address) != 0) return setMark(to.address, extent.spanIn(to), kernel);
  if (kernel != nullptr) say("the program reads back memory", *kernel);
}

void MissingResults::fill(const Rows& to, const Extent& extent) {
  if (isSaid_) return;
  const std::lock_guard guard(lock_);
  setMark(to.address, extent.spanIn(to), nullptr);
}

void MissingResults::follow(const HipCall& call) {
  if (!call.hasSucceeded || !call.span.is(SpanRole::Copy) || isSaid_) return;
  const std::string_view name = call.name();
  const auto& words = call.words;
  if (name.starts_with("hipMemcpyToSymbol") || name.starts_with("hipMemcpyFromSymbol")) {
    const std::lock_guard guard(lock_);
    if (name.starts_with("hipMemcpyTo")) symbolsSetSince_.insert(words[0]);
    if (name.starts_with("hipMemcpyFrom") && lastKernel_ != nullptr && !symbolsSetSince_.contains(words[1]))
      say("the program reads back a variable", *lastKernel_);
    return;
  }
  const bool isLinear = name == "hipMemcpy" || name == "hipMemcpyAsync" || name == "hipMemcpyWithStream" ||
                        name.starts_with("hipMemcpyHtoD") || name.starts_with("hipMemcpyDtoH");
  if (!isLinear) return;
  std::unique_lock guard(lock_);
  // A copy within the GPU may still be waiting for its turn.
  if (endOfDeviceMemory(words[0]) != 0 && endOfDeviceMemory(words[1]) != 0) return;
  guard.unlock();
  copy({words[0]}, {words[1]}, {words[2]});
}

}  // namespace hsareplay::mock
