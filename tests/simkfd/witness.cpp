// With SIMKFD_WITNESS=FILE, a line for each dispatch that says what its kernel would have worked with. No
// address is in it, so two runs that do the same write the same lines.
#include <hsa/hsa.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "simkfd.h"

namespace simkfd {
namespace {

struct Descriptor {
  uint32_t groupBytes;
  uint32_t privateBytes;
  uint32_t argumentBytes;
  uint32_t unused;
  int64_t entryOffset;
};

// Of the first so many bytes, or fewer where the buffer ends.
size_t hashAt(uint64_t address, uint64_t bytes) {
  while (tryTranslate(address, bytes) == nullptr) --bytes;
  return std::hash<std::string_view>{}({static_cast<const char*>(translate(address, bytes)), bytes});
}

size_t hashOfCode(uint64_t entry) {
  constexpr uint32_t kEndProgram = 0xbf810000;
  uint64_t end = entry;
  while (*at<uint32_t>(end) != kEndProgram) end += sizeof kEndProgram;
  return hashAt(entry, end + sizeof kEndProgram - entry);
}

}  // namespace

void witnessDispatch(uint64_t kernelObject, uint64_t kernarg, uint32_t gridSize) {
  constexpr uint64_t kDataBytes = 256;
  static const char* const path = getenv("SIMKFD_WITNESS");
  if (path == nullptr) return;
  const Descriptor& descriptor = *at<Descriptor>(kernelObject);
  std::ostringstream line;
  line << std::hex << "code " << hashOfCode(kernelObject + descriptor.entryOffset) << " grid " << gridSize;
  for (uint32_t offset = 0; kernarg != 0 && offset < descriptor.argumentBytes; offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    const size_t bytes = std::min<size_t>(sizeof word, descriptor.argumentBytes - offset);
    memcpy(&word, translate(kernarg + offset, bytes), bytes);
    tryTranslate(word, 1) != nullptr ? line << " *" << hashAt(word, kDataBytes) : line << ' ' << word;
  }
  std::ofstream(path, std::ios::app) << line.str() << '\n';
}

}  // namespace simkfd
