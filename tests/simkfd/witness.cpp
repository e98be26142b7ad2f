// With SIMKFD_WITNESS=FILE, a line for each dispatch that says what its kernel would have worked with. No
// address is in it, so two runs that do the same write the same lines.
#include <hsa/amd_hsa_signal.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>
#include <vector>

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

// Hashes that many bytes at the address, or fewer if the buffer ends sooner.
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
  // The runtime's hidden arguments come after this many bytes, and have uninitialised gaps.
  constexpr uint32_t kMostArgumentBytes = 48;
  static const char* const path = getenv("SIMKFD_WITNESS");
  if (path == nullptr) return;
  const Descriptor& descriptor = *at<Descriptor>(kernelObject);
  const size_t hashOfZeroes = std::hash<std::string>{}(std::string(kDataBytes, 0));
  std::ostringstream line;
  line << std::hex << "code " << hashOfCode(kernelObject + descriptor.entryOffset) << " grid " << gridSize;
  const uint32_t argumentBytes = kernarg != 0 ? std::min(descriptor.argumentBytes, kMostArgumentBytes) : 0;
  for (uint32_t offset = 0; offset < argumentBytes; offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    const size_t bytes = std::min<size_t>(sizeof word, argumentBytes - offset);
    memcpy(&word, translate(kernarg + offset, bytes), bytes);
    if (tryTranslate(word, 1) == nullptr && tryTranslate(word - 1, 1) == nullptr) {
      line << ' ' << word;
    } else if (word % sizeof(amd_signal_t) == offsetof(amd_signal_t, value)) {
      line << " signal";
    } else {
      // The end of a range may or may not be the start of another buffer, which then holds zeroes too.
      line << " *" << (tryTranslate(word, 1) != nullptr ? hashAt(word, kDataBytes) : hashOfZeroes);
    }
  }
  std::ofstream(path, std::ios::app) << line.str() << '\n';
}

}  // namespace simkfd
