// GPU instructions as text, by AMD's code object manager, which is loaded only if it is wanted.
#pragma once

#include <string>

#include "trace/elf_view.h"

namespace hsareplay::agents {

class Disassembler {
 public:
  struct Instruction {
    trace::Word address = 0;
    trace::Bytes bytes;
    std::string text;
  };

  // Throws Error if comgr is not installed.
  Disassembler();

  // For a processor such as "gfx90a". Throws Error if comgr does not know it.
  std::vector<Instruction> instructions(const std::string& processor, const trace::ElfView::Code& code) const;

 private:
  trace::Entry create_;
  trace::Entry decode_;
  trace::Entry destroy_;
};

}  // namespace hsareplay::agents
