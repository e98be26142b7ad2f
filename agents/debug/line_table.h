// The source line of each instruction that starts one, from DWARF.
#pragma once

#include <map>
#include <string>

#include "trace/event.h"

namespace hsareplay::agents::debug {

struct SourceLine {
  std::string file;
  std::size_t number = 0;

  bool operator==(const SourceLine&) const = default;
};

using LineTable = std::map<trace::Word, SourceLine>;

// Empty without DWARF, and without libdw, which is loaded only now.
LineTable readLineTable(trace::Bytes elf, trace::Word loadAddress);

}  // namespace hsareplay::agents::debug
