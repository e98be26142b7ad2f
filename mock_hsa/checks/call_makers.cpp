#include "mock_hsa/checks/call_makers.h"

#include <link.h>

#include "os/symbols/place.h"

namespace hsareplay::mock {
namespace {

// dladdr would wait for the lock of a thread that is loading a library, which may be waiting for the
// runtime's.
std::string loadedFileAt(Word address) {
  std::pair<Word, std::string> search{address, {}};
  const auto consider = [](dl_phdr_info* file, std::size_t /*size*/, void* data) {
    auto& [wanted, path] = *static_cast<decltype(search)*>(data);
    for (const Elf64_Phdr& segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || wanted - (file->dlpi_addr + segment.p_vaddr) >= segment.p_memsz)
        continue;
      path = *file->dlpi_name != 0 ? file->dlpi_name : program_invocation_name;
      return 1;
    }
    return 0;
  };
  ::dl_iterate_phdr(consider, &search);
  return search.second;
}

}  // namespace

CallMaker CallMakers::at(Word returnAddress) {
  const auto [known, isNew] = known_.try_emplace(returnAddress, CallMaker::User);
  if (!isNew) return known->second;
  const std::string name = fileNameOf(loadedFileAt(returnAddress));
  // A Python package may bring its own copy, with a hash in the name.
  if (name.starts_with("libamdhip64") || name.starts_with("libamdocl")) known->second = CallMaker::Hip;
  if (name.starts_with("libomptarget") || name.starts_with("libLLVMOffload") ||
      name.starts_with("libgomp-plugin"))
    known->second = CallMaker::OpenMp;
  if (name.starts_with("librccl.") || name.starts_with("librccl-")) known->second = CallMaker::Rccl;
  if (isOurModule(name)) known->second = CallMaker::Hsareplay;
  return known->second;
}

}  // namespace hsareplay::mock
