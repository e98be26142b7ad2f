// What the compiler says of each kernel, in the MessagePack note of code object versions 3 and later.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "os/types.h"

namespace hsareplay::inline rocm {

struct KernelArgument {
  // Compilers often leave these two out.
  std::string name{};
  std::string typeName{};
  std::string kind{};          // "by_value", "global_buffer", "hidden_global_offset_x" and so on.
  std::string addressSpace{};  // Of a pointer.
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::string access{};  // Of a pointer, if the compiler knows: "read_only", "write_only" or "read_write".

  // The runtime supplies it, not the kernel's caller.
  bool isHidden() const { return kind.starts_with("hidden_"); }
};

// A number that the note lacks is 0.
struct KernelMetadata {
  std::string name;                         // Without ".kd".
  std::vector<KernelArgument> arguments{};  // Each lies within kernargSize.
  std::uint32_t kernargSize = 0;
  std::uint32_t sgprs = 0;
  std::uint32_t vgprs = 0;
  std::uint32_t agprs = 0;
};

// By the name of the kernel's descriptor symbol.
using MetadataBySymbol = std::map<std::string, std::shared_ptr<const KernelMetadata>>;

// Linking several objects leaves a note from each.
MetadataBySymbol metadataOfCodeObject(Bytes elf);

// A whole ELF note, which gives those kernels' register counts and nothing else.
Buffer registerCountsNote(const std::map<std::string, KernelMetadata>& bySymbol);

}  // namespace hsareplay::inline rocm
