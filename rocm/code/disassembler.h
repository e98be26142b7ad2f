// GPU instructions as text, by AMD's code object manager, which is loaded only if it is wanted.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "os/elf_view.h"
#include "rocm/api/table.h"

namespace hsareplay::inline rocm {

class Disassembler {
 public:
  struct Instruction {
    Word address = 0;
    Bytes bytes{};
    std::string text{};            // Empty if the bytes are no instruction.
    std::optional<Word> target{};  // Of a branch.
  };

  // Throws Error if comgr is not installed.
  static void requireLibrary();

  // For a processor such as "gfx90a". Throws Error, also if comgr does not know it.
  explicit Disassembler(const std::string& processor);

  Instruction first(const ElfView::Code& code) const;
  std::vector<Instruction> all(const ElfView::Code& code) const;

 private:
  Entry decode_;
  std::shared_ptr<void> info_;
};

}  // namespace hsareplay::inline rocm
