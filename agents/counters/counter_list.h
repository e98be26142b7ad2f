// Which counters to collect, and for which dispatches.
#pragma once

#include <string>
#include <vector>

#include "rocm/api/table.h"

namespace hsareplay::agents {

struct CounterList {
  struct Entry {
    std::string name;
    std::string place;  // "counters.txt:3: ", or empty.
  };

  std::vector<Entry> counters;  // Each counter appears once. Empty for the default list.
  // rocprof's filters. Dispatches are counted from 0.
  Word firstDispatch = 0;
  Word endOfDispatches = ~Word{0};
  std::vector<Word> gpus;
  std::vector<std::string> kernels;  // Patterns.

  // A file, or names with commas or blanks between them. Throws Error.
  static CounterList read(const std::string& namesOrFile);
  static bool isFile(const std::string& namesOrFile);
};

}  // namespace hsareplay::agents
