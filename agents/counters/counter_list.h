// Which counters to collect, and for which dispatches.
#pragma once

#include <string>
#include <vector>

#include "trace/api_vocabulary.h"

namespace hsareplay::agents {

struct CounterList {
  struct Entry {
    std::string name;
    std::string place;  // "counters.txt:3: ", or empty.
  };

  std::vector<Entry> counters;  // Each once. None stands for the default.
  // rocprof's filters. Dispatches are counted from 0.
  trace::Word firstDispatch = 0;
  trace::Word endOfDispatches = ~trace::Word{0};
  std::vector<trace::Word> gpus;
  std::vector<std::string> kernels;  // Patterns.

  // A file, or names with commas or blanks between them. Throws Error.
  static CounterList read(const std::string& namesOrFile);
  static bool isFile(const std::string& namesOrFile);
};

}  // namespace hsareplay::agents
