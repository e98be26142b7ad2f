// Which counters to collect, and for which dispatches: the lists of RCP and rocprof, and rocprofv3's input
// files.
#pragma once

#include <memory>
#include <optional>

#include "agents/counters/description.h"

namespace hsareplay::agents {

// The filters of one job in a YAML or JSON input.
struct CounterJob {
  enum class Naming : std::uint8_t { Demangled, Mangled, Truncated };

  std::function<bool(const std::string&)> includes;
  std::function<bool(const std::string&)> excludes;
  Naming naming = Naming::Demangled;
  // First and last, counted for each kernel from 1. Empty for all.
  std::vector<std::pair<Word, Word>> launches;

  bool wantsKernel(const std::string& symbol) const;
  bool wantsLaunch(Word launch) const;
};

struct CounterList {
  // One mention of a counter. It is collected for the dispatches that any of its mentions asks for.
  struct Use {
    std::optional<Word> gpu;                // From NAME:device=N.
    std::shared_ptr<const CounterJob> job;  // Null if there are no such filters.
  };
  struct Entry {
    std::string name;
    std::string place;          // "counters.txt:3: ", or empty.
    std::string accumulated{};  // For an accumulator: the counter of SQ that was listed before it, if any.
    std::vector<Use> uses{};
  };

  std::vector<Entry> counters;  // Each counter appears once. Empty for the default list.
  std::vector<std::string> definitionFiles;
  // rocprof's filters. Dispatches are counted from 0.
  Word firstDispatch = 0;
  Word endOfDispatches = ~Word{0};
  std::vector<Word> gpus;
  std::vector<std::string> kernels;  // Patterns.

  // `settings.counters` is a file, or names with commas or blanks between them. Throws Error.
  static CounterList read(const CounterSettings& settings);
};

}  // namespace hsareplay::agents
