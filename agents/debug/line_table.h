// The source line of each instruction that starts one, from DWARF.
#pragma once

#include <map>
#include <string>

#include "os/types.h"

namespace hsareplay::agents::debug {

struct SourceLine {
  std::string file;
  std::size_t number = 0;

  bool operator==(const SourceLine&) const = default;
};

using LineTable = std::map<Word, SourceLine>;

// Empty without DWARF, and without libdw, which is loaded only now.
LineTable readLineTable(Bytes elf, Word loadAddress);

}  // namespace hsareplay::agents::debug
