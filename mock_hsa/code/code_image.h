// An AMDGPU code object, read as ROCr's loader reads it: its target, segments, symbols and relocations.
#pragma once

#include <vector>

#include "mock_hsa/runtime/context.h"
#include "rocm/code/kernel_metadata.h"
#include "rocm/code/target.h"

namespace hsareplay::mock {

struct CodeSymbol {
  std::string name;
  Word offset = 0;  // In the loaded image.
  std::uint32_t size = 0;
  bool global = true;
  bool local = false;  // An executable leaves it out.
  bool kernel = false;
  bool declaration = false;

  // These two come from the symbol's section.
  std::uint32_t alignment = 0;
  bool writable = false;

  // The rest are set for kernels only.
  std::uint32_t kernargSize = 0;
  std::uint32_t kernargAlignment = 16;
  std::uint32_t groupSize = 0;
  std::uint32_t privateSize = 0;
  std::uint32_t wavefrontSize = 64;
  bool dynamicStack = false;
  std::shared_ptr<const KernelMetadata> metadata{};  // Null if the code object has none for it.
};

// A place in the loaded image that is to hold an address.
struct CodeRelocation {
  enum class Kind : std::uint8_t { Low32 = 1, High32 = 2, Absolute64 = 3, Absolute32 = 6, Relative64 = 13 };

  Kind kind = Kind::Absolute64;
  Word offset = 0;
  // The address is that of the external symbol, or else of the loaded image, plus the addend.
  std::optional<std::string> external;
  Word addend = 0;

  Word bytes() const { return kind == Kind::Absolute64 || kind == Kind::Relative64 ? 8 : 4; }
};

struct CodeImage {
  struct Segment {
    Word offset = 0;
    Bytes contents;
  };

  std::optional<Target> target;  // Nothing for a processor that this build does not know.
  unsigned version = 0;
  Word firstAddress = 0;
  Word loadSize = 0;
  Word fileSize = 0;  // Without whatever follows the ELF file in its buffer.
  std::vector<Segment> segments;
  std::vector<CodeSymbol> symbols;
  std::vector<CodeRelocation> relocations;

  // Throws a Refusal with ROCr's status for an invalid code object. The segments point into `elf`.
  static CodeImage parse(Bytes elf);
};

}  // namespace hsareplay::mock
