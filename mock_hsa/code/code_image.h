// An AMDGPU code object, read as ROCr's loader reads it: its target, its segments and its symbols.
#pragma once

#include <vector>

#include "mock_hsa/code/target.h"
#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {

struct CodeSymbol {
  std::string name;
  Word offset = 0;  // In the loaded image.
  bool global = true;
  bool kernel = false;
  bool declaration = false;

  // Of a variable.
  std::uint32_t size = 0;
  bool writable = false;

  std::uint32_t alignment = 16;  // Of a variable, or of a kernel's arguments.

  // Of a kernel.
  std::uint32_t kernargSize = 0;
  std::uint32_t groupSize = 0;
  std::uint32_t privateSize = 0;
  std::uint32_t wavefrontSize = 64;
  bool dynamicStack = false;
};

struct CodeImage {
  struct Segment {
    Word offset = 0;
    trace::Bytes contents;
  };

  std::optional<Target> target;  // Nothing for a processor that this build does not know.
  unsigned version = 0;
  Word firstAddress = 0;
  Word loadSize = 0;
  std::vector<Segment> segments;
  std::vector<CodeSymbol> symbols;

  // Refuses anything else with ROCr's status. The segments point into `elf`.
  static CodeImage parse(trace::Bytes elf);
};

}  // namespace hsareplay::mock
