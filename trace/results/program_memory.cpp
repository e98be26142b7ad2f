#include "trace/results/program_memory.h"

#include "os/address_ranges.h"
#include "os/process/own_memory.h"
#include "rocm/api/table.h"
#include "trace/format/switches.h"

namespace hsareplay::trace {

using Place = ProgramBuffer::Place;

fb::MemoryBufferT ProgramBuffer::description() const {
  fb::MemoryBufferT described;
  described.number = number;
  described.size = size;
  described.name = name;
  described.host_visible = isHostVisible();
  described.pooled = isPooled;
  described.runtimes = isRuntimes;
  return described;
}

void ProgramMemory::Parts::addPool(Word pool, bool isOfCpu, Word globalFlags) {
  constexpr Word kFineGrained = 2;
  constexpr Word kFineGrainedInExtendedScope = 8;
  if (isOfCpu) hostPools.insert(pool);
  if ((globalFlags & (kFineGrained | kFineGrainedInExtendedScope)) != 0) fineGrainedPools.insert(pool);
}

void ProgramMemory::restart(Parts parts) {
  parts_ = std::move(parts);
  allocated_.clear();
  registered_.clear();
  byNumber_.clear();
}

// HIP starts inside the program's first call, which is often hipMalloc. The size tells the program's buffer
// from those that HIP then makes for itself.
const ProgramBuffer& ProgramMemory::add(ProgramBuffer buffer, const Span& span) {
  constexpr Word kLargestRounding = 64 << 10;
  if (span) {
    // The call draws on a stream's pool, or does not say how much it wants.
    const bool mayBeAskedFor =
        span.is(SpanRole::Memory) && (span.function()->streamWord >= 0 || span.detail == 0);
    const bool isAskedFor = span.is(SpanRole::Memory) && buffer.size - span.detail < kLargestRounding;
    buffer.isPooled = mayBeAskedFor || !isAskedFor;
    buffer.isRuntimes = !mayBeAskedFor && !isAskedFor;
  } else {
    buffer.isPooled = buffer.name.empty();
  }
  for (const Word start : {buffer.address, buffer.hostAddress}) {
    if (start < kLowestInData) continue;
    lowest_ = std::min(lowest_, start);
    highest_ = std::max(highest_, start + buffer.size);
  }
  buffer.number = ++count_;
  ProgramBuffer& added = byNumber_[count_] = std::move(buffer);
  if (added.place == Place::Registered) {
    longestRegistered_ = std::max(longestRegistered_, added.size);
    registered_.emplace(added.address, &added);
    if (added.hostAddress != added.address) registered_.emplace(added.hostAddress, &added);
  } else {
    allocated_[added.address] = &added;
  }
  return added;
}

// HIP takes ordinary memory for a fine-grained allocation if the GPU has no other. A user who turns the large
// BAR back on lets the CPU read any of it.
Place ProgramMemory::placeIn(Word pool, Word flags, const Span& span) const {
  constexpr Word kOrderedOverPcie = 1;
  if (parts_.hostPools.contains(pool)) return Place::Host;
  const char* largeBar = std::getenv(kLargeBarVariable);
  const bool isShared =
      parts_.fineGrainedPools.contains(pool) || (flags & kOrderedOverPcie) != 0 ||
      (span && span.function()->name == "hipExtMallocWithFlags") ||
      (largeBar != nullptr && (std::string_view(largeBar) == "1" || std::string_view(largeBar) == "true"));
  return isShared ? Place::Aperture : Place::Device;
}

const ProgramBuffer* ProgramMemory::openToCpu(Word address) {
  const auto found = entryAtOrBelow(allocated_, address);
  if (found == allocated_.end() || address - found->first >= found->second->size ||
      found->second->place != Place::Device)
    return nullptr;
  found->second->place = Place::Aperture;
  return found->second;
}

const ProgramBuffer* ProgramMemory::afterCall(const ApiCall& call, const Span& span) {
  const Function& function = call.function;
  const std::span args = call.args;
  if (function.id == FunctionId::hsa_amd_agents_allow_access) {
    const std::span agents(toPointer<const Word>(args[1]), static_cast<std::uint32_t>(args[0]));
    const bool hasCpu = std::ranges::any_of(agents, [&](Word agent) { return parts_.cpus.contains(agent); });
    return hasCpu ? openToCpu(args[3]) : nullptr;
  }
  if (function.id == FunctionId::hsa_amd_vmem_set_access) {
    // Each descriptor has the permissions and then the agent.
    const std::span words(toPointer<const Word>(args[2]), 2 * args[3]);
    for (std::size_t i = 0; i < words.size(); i += 2) {
      if (static_cast<std::uint32_t>(words[i]) != 0 && parts_.cpus.contains(words[i + 1]))
        return openToCpu(args[0]);
    }
    return nullptr;
  }
  if (function.id == FunctionId::hsa_amd_svm_attributes_set) {
    // Managed memory is the program's own mapping, and HIP unmaps it without a call.
    const ProgramBuffer* known = find(args[0]);
    if (known != nullptr && (known->place != Place::Registered || !span.is(SpanRole::Memory))) return nullptr;
    if (known != nullptr && known->number == count_ && known->address == args[0] && known->size == args[1])
      return nullptr;
    return &add({.address = args[0], .hostAddress = args[0], .size = args[1], .place = Place::Registered},
                span);
  }
  if (!function.creates(Type::Address)) return nullptr;
  ProgramBuffer buffer{.address = call.value(Usage::Created), .size = createdBytes(call)};
  buffer.hostAddress = buffer.address;
  if (function.role == Role::Lock) {
    buffer.hostAddress = args[0];
    buffer.place = Place::Registered;
  } else if (function.id == FunctionId::hsa_amd_memory_pool_allocate) {
    buffer.place = placeIn(args[0], args[2], span);
  } else if (function.id == FunctionId::hsa_memory_allocate) {
    buffer.place = placeIn(args[0], 0, span);
  }
  return buffer.address != 0 && buffer.size != 0 ? &add(std::move(buffer), span) : nullptr;
}

const ProgramBuffer& ProgramMemory::addVariable(Word executable, std::string name, AddressRange range) {
  return add({.address = range.address,
              .hostAddress = range.address,
              .size = range.size,
              .name = std::move(name),
              .executable = executable},
             {});
}

std::vector<const ProgramBuffer*> ProgramMemory::endedBy(const Function& function,
                                                         std::span<const Word> args) const {
  std::vector<const ProgramBuffer*> ended;
  if (function.destroys(Type::Address)) {
    if (const auto found = allocated_.find(args[0]); found != allocated_.end())
      ended.push_back(found->second);
  } else if (function.role == Role::Unlock) {
    const auto [first, end] = registered_.equal_range(args[0]);
    if (first != end) ended.push_back(std::prev(end)->second);
  } else if (function.destroys(Type::Executable)) {
    for (const auto& [number, buffer] : byNumber_) {
      if (buffer.executable == args[0] && args[0] != 0) ended.push_back(&buffer);
    }
  }
  return ended;
}

void ProgramMemory::remove(const ProgramBuffer& buffer) {
  for (const Word address : {buffer.address, buffer.hostAddress}) {
    for (auto [entry, end] = registered_.equal_range(address); entry != end;)
      entry = entry->second == &buffer ? registered_.erase(entry) : std::next(entry);
  }
  if (const auto found = allocated_.find(buffer.address);
      found != allocated_.end() && found->second == &buffer)
    allocated_.erase(found);
  byNumber_.erase(Word{buffer.number});
}

const ProgramBuffer* ProgramMemory::find(Word address) const {
  if (const auto found = entryAtOrBelow(allocated_, address);
      found != allocated_.end() && address - found->first < found->second->size)
    return found->second;
  // HIP pins whole pages for its copies, which may overlap a range of the program's.
  const ProgramBuffer* ofRuntime = nullptr;
  const auto found = nearestEntry(registered_, address, longestRegistered_, [&](const ProgramBuffer* buffer) {
    if (buffer->offsetOf(address) >= buffer->size) return false;
    if (buffer->isRuntimes) ofRuntime = buffer;
    return !buffer->isRuntimes;
  });
  return found != registered_.end() ? found->second : ofRuntime;
}

const ProgramBuffer* ProgramMemory::numbered(Word number) const {
  const auto found = byNumber_.find(number);
  return found != byNumber_.end() ? &found->second : nullptr;
}

Word ProgramMemory::toHost(Word address) const {
  const ProgramBuffer* buffer = find(address);
  return buffer != nullptr ? buffer->hostAddress + buffer->offsetOf(address) : address;
}

std::size_t ProgramMemory::read(Word address, std::span<std::uint8_t> into) const {
  const ProgramBuffer* buffer = find(address);
  if (buffer == nullptr) return readOwnMemory(address, into, DeviceMemory::Unreadable);
  const Word offset = buffer->offsetOf(address);
  if (buffer->place != Place::Host || !liesWithin(offset, into.size(), 0, buffer->size))
    return readOwnMemory(buffer->hostAddress + offset, into, DeviceMemory::Readable);
  std::memcpy(into.data(), toPointer<const void>(address), into.size());
  return into.size();
}

}  // namespace hsareplay::trace
