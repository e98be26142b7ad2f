#include "mock_hsa/code/reachable_memory.h"

#include <hsa/amd_hsa_signal.h>

#include <fstream>

namespace hsareplay::mock {
namespace {

// Slow, and so only for memory of which the runtime keeps no list.
Word bytesMappedFrom(Word address, ReachableMemory::Use use) {
  std::ifstream maps("/proc/self/maps");
  Word reached = address;
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const Word start = std::strtoull(line.c_str(), &rest, 16);
    const Word end = std::strtoull(rest + 1, &rest, 16);
    if (end <= reached) continue;
    if (start > reached ||
        !std::string_view(rest).starts_with(use == ReachableMemory::Use::Read ? " r" : " rw"))
      break;
    reached = end;
  }
  return reached - address;
}

}  // namespace

Word ReachableMemory::bytesInObjectFrom(Word address) const {
  if (const std::shared_ptr<Allocation> allocation = memory_.find(address))
    return allocation->start + allocation->size - memory_.toHost(address);
  if (const LoadedCode* code = loader_.codeAt(address)) return code->base() + code->size - address;
  return 0;
}

Word ReachableMemory::toHost(Word address, Word size, Use use) const {
  const Word available = bytesInObjectFrom(address);
  if (size <= available) return memory_.toHost(address);
  if (virtualMemory_.isMapped(address, size)) return address;
  // hsa_amd_signal_value_pointer hands these out, and HIP's stream operations are aimed at them.
  if (isSignal_ && size <= sizeof(hsa_signal_value_t) && isSignal_(address - offsetof(amd_signal_t, value)))
    return address;
  if (reachesProcessMemory(address) && size <= bytesMappedFrom(address, use)) return address;
  throw Unreachable{address + available};
}

std::span<std::uint8_t> ReachableMemory::from(Word address) const {
  if (const Word bytes = bytesInObjectFrom(address); bytes != 0)
    return {toPointer<std::uint8_t>(memory_.toHost(address)), bytes};
  Word bytes = virtualMemory_.bytesMappedFrom(address);
  if (bytes == 0 && isSignal_ && isSignal_(address - offsetof(amd_signal_t, value)))
    bytes = sizeof(hsa_signal_value_t);
  if (bytes == 0 && reachesProcessMemory(address)) bytes = bytesMappedFrom(address, Use::Read);
  return {bytes != 0 ? toPointer<std::uint8_t>(address) : nullptr, bytes};
}

// With SVM, managed memory is the program's own mapping, and locked ranges may overlap.
bool ReachableMemory::reachesProcessMemory(Word address) const {
  return loader_.topology().system().number(Domain::System, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED) != 0 &&
         !memory_.findAllocation(address);
}

}  // namespace hsareplay::mock
