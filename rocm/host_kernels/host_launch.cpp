#include "rocm/host_kernels/host_launch.h"

#include <fmt/core.h>

#include "os/text/printable.h"

namespace hsareplay::inline rocm {
namespace {

hsareplay_dim3 asDim3(const std::array<Word, 3>& sizes) {
  const auto narrow = [&](std::size_t axis) {
    return static_cast<std::uint32_t>(std::min<Word>(sizes.at(axis), UINT32_MAX));
  };
  return {narrow(0), narrow(1), narrow(2)};
}

hsareplay_argument_kind argumentKindOf(const KernelArgument& argument) {
  if (argument.kind == "by_value") return HSAREPLAY_ARGUMENT_VALUE;
  return argument.kind == "global_buffer" ? HSAREPLAY_ARGUMENT_POINTER : HSAREPLAY_ARGUMENT_OTHER;
}

}  // namespace

HostLaunch::HostLaunch(HostKernelDevice& device, std::string function, Kernel kernel,
                       const AqlPacket& dispatch, Word number, std::uint32_t gpu)
    : device_(device), function_(std::move(function)), kernel_(std::move(kernel)), dispatch_(dispatch) {
  using Launch = hsareplay_launch*;
  table_ = {
      {.argument = [](Launch l, std::uint32_t index,
                      std::size_t size) { return of(l).argument(index, size); },
       .host_pointer = [](Launch l, Word address,
                          std::size_t* bytes) { return of(l).hostPointer(address, bytes); },
       .device_address = [](Launch l, const void* pointer) { return of(l).deviceAddress(pointer); },
       .variable = [](Launch l, const char* name, std::size_t* bytes) { return of(l).variable(name, bytes); },
       .call_again = [](Launch l) { of(l).end({Outcome::Again}); },
       .never_finish = [](Launch l) { of(l).end({Outcome::Endless}); },
       .fault = [](Launch l, Word address) { of(l).end({Outcome::Fault, address}); }},
      this};
  readArguments();
  const DispatchSizes sizes = DispatchSizes::of(dispatch);
  std::array<Word, 3> blocks{};
  for (std::size_t axis = 0; axis < blocks.size(); ++axis) {
    const Word group = std::max<Word>(sizes.group.at(axis), 1);
    blocks.at(axis) = (sizes.grid.at(axis) + group - 1) / group;
  }
  launch_ = {.version = HSAREPLAY_HOST_KERNELS_VERSION,
             .gpu = gpu,
             .name = kernel_.demangled.c_str(),
             .symbol = kernel_.symbol.c_str(),
             .number = number,
             .grid = asDim3(sizes.grid),
             .workgroup = asDim3(sizes.group),
             .blocks = asDim3(blocks),
             .lds_bytes = static_cast<std::uint32_t>(sizes.groupBytes),
             .argument_count = static_cast<std::uint32_t>(arguments_.size()),
             .kernarg_bytes = static_cast<std::uint32_t>(kernel_.kernargBytes),
             .kernarg = kernarg_.data(),
             .calls = 0,
             .state = nullptr,
             .device = &table_};
}

// A program may leave out the hidden arguments, which few kernels read. What it leaves out reads as 0.
void HostLaunch::readArguments() {
  const Word address = dispatch_.words[AqlPacket::kKernarg];
  const Bytes given = device_.memoryAt(address);
  const Word size =
      std::max<Word>(kernel_.kernargBytes, kernel_.metadata ? kernel_.metadata->kernargSize : 0);
  kernarg_.resize(size / sizeof(Line) + 1);
  auto* copy = reinterpret_cast<std::uint8_t*>(kernarg_.data());
  std::copy_n(given.begin(), std::min<Word>(given.size(), size), copy);
  for (std::uint32_t offset = 0; kernel_.takesWords && offset < std::min<Word>(given.size(), size);
       offset += sizeof(Word))
    arguments_.push_back({HSAREPLAY_ARGUMENT_VALUE, sizeof(Word), offset, 0, copy + offset, ""});
  if (!kernel_.metadata) return;
  for (const KernelArgument& argument : kernel_.metadata->arguments) {
    if (argument.isHidden()) continue;
    if (Word{argument.offset} + argument.size > given.size()) missingKernarg_ = address + given.size();
    arguments_.push_back({.kind = argumentKindOf(argument),
                          .size = argument.size,
                          .offset = argument.offset,
                          .is_const = argument.access == "read_only" || argument.addressSpace == "constant",
                          .value = copy + argument.offset,
                          .name = argument.name.c_str()});
  }
}

HostLaunch::Outcome HostLaunch::call(const std::function<void(hsareplay_launch*)>& function) {
  if (missingKernarg_) return {Outcome::Fault, *missingKernarg_};
  outcome_ = {};
  function(&launch_);
  ++launch_.calls;
  return outcome_;
}

std::string HostLaunch::description() const {
  return fmt::format("the host kernel {} (for {}, launch {})", printable(function_),
                     printable(kernel_.demangled), launch_.number);
}

const hsareplay_argument* HostLaunch::argument(std::uint32_t index, std::size_t size) {
  const bool takesAnySize = size == 0 || (kernel_.takesWords && size < sizeof(Word));
  if (index < arguments_.size() && (takesAnySize || size == arguments_[index].size))
    return &arguments_[index];
  const std::lock_guard lock(mutex_);
  const std::string why =
      index < arguments_.size()
          ? fmt::format(" as a type of {} bytes, but that argument has {}", size, arguments_[index].size)
      : kernel_.metadata || kernel_.takesWords
          ? fmt::format(", but the kernel has {}, counted from 0", arguments_.size())
          : ", but the code object has no metadata for the kernel. The arguments are in launch->kernarg";
  device_.reject(fmt::format("{} reads argument {}{}", description(), index, why));
  std::abort();
}

void* HostLaunch::hostPointer(Word address, std::size_t* bytes) {
  const std::lock_guard lock(mutex_);
  const std::span memory = address != 0 ? device_.memoryAt(address) : std::span<std::uint8_t>{};
  if (bytes != nullptr) *bytes = memory.size();
  if (!memory.empty() || address == 0) return memory.data();
  // The end of a range is a pointer too.
  const std::span before = device_.memoryAt(address - 1);
  return before.empty() ? nullptr : before.data() + 1;
}

Word HostLaunch::deviceAddress(const void* pointer) {
  if (pointer == nullptr) return 0;
  const std::lock_guard lock(mutex_);
  if (const Word address = device_.deviceAddressOf(pointer); address != 0) return address;
  const Word before = device_.deviceAddressOf(static_cast<const char*>(pointer) - 1);
  return before != 0 ? before + 1 : 0;
}

void* HostLaunch::variable(std::string_view name, std::size_t* bytes) {
  using Variable = HostKernelDevice::Variable;
  const std::lock_guard lock(mutex_);
  const std::vector<Variable> variables = device_.variablesBeside(dispatch_.words[AqlPacket::kKernelObject]);
  auto found = std::ranges::find(variables, name, &Variable::symbol);
  if (found == variables.end()) {
    // With relocatable device code, clang gives a static variable's symbol a suffix.
    found = std::ranges::find_if(variables, [&](const Variable& variable) {
      const std::string symbol(variable.symbol.substr(0, variable.symbol.find(".static.")));
      return demangle(symbol) == name;
    });
  }
  if (bytes != nullptr) *bytes = 0;
  if (found == variables.end()) return nullptr;
  std::span memory = device_.memoryAt(found->address);
  // The symbol of a __managed__ variable holds its address. Another symbol has its size and its first value.
  const auto managed =
      std::ranges::find(variables, std::string(found->symbol) + ".managed", &Variable::symbol);
  if (managed != variables.end() && memory.size() >= sizeof(Word)) {
    memory = device_.memoryAt(elementOf(memory, Type::U64, 0));
    found = managed;
  }
  if (bytes != nullptr) *bytes = std::min<Word>(found->bytes, memory.size());
  return memory.data();
}

// A fault outranks running for ever, which outranks waiting. The first fault counts.
void HostLaunch::end(const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  if (outcome.kind > outcome_.kind) outcome_ = outcome;
}

}  // namespace hsareplay::inline rocm
