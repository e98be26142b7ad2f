// The little of a 64-bit ELF image that code inside other people's processes needs, and so reads without
// libelf. Whatever lies outside the image reads as absent.
#pragma once

#include <elf.h>

#include "os/types.h"

namespace hsareplay {

class ElfView {
 public:
  struct Code {
    Word address = 0;
    Bytes bytes{};
  };

  struct Function {
    std::string_view name;
    Code code;
    bool isExported = false;
  };

  explicit ElfView(Bytes image);

  // From address 0 to the end of its last segment.
  Word loadedSize() const;

  // The bodies of those notes.
  std::vector<Bytes> notes(std::string_view owner, std::uint32_t type) const;
  std::vector<Function> functions() const;
  // Without bytes if there is no such function, or if it is not exported, as a stand-in's is not.
  Code function(std::string_view name) const;

 private:
  Bytes contentsOf(std::size_t section) const;

  Bytes image_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace hsareplay
