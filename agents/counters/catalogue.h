// The counters that hsareplay knows of a GPU: the hardware's, and those that are derived from them.
//
// A name means what the files that the user named say, then what our own set says, and last what the file of
// the installed ROCm says. That file is read only when it is needed, and so a list within our own set gives
// the same results on every machine.
#pragma once

#include <list>
#include <map>

#include "agents/counters/expression.h"
#include "rocm/counters/definitions.h"

namespace hsareplay::agents {

// A hardware counter if it has an event, and otherwise a derived one.
struct OfferedCounter {
  std::string_view name;
  std::string_view formula;
  std::string_view meaning;
  const CounterEvent* event = nullptr;
  bool isBasic = false;
  // AMD's definition of it. In AMD's formulas, a hardware counter stands for all its samples.
  const CounterDefinition* definition = nullptr;
};

class Catalogue {
 public:
  // Throws Error if one of the files cannot be read.
  Catalogue(std::string gpuName, const std::vector<std::string>& definitionFiles);
  Catalogue(const Catalogue&) = delete;
  Catalogue& operator=(const Catalogue&) = delete;

  const std::vector<OfferedCounter>& own() const { return own_; }
  // Each name once, with our own first.
  std::vector<OfferedCounter> all();
  // The files of AMD's form that have been read.
  const std::vector<std::string>& files() const { return files_; }
  // Why the installed ROCm's file could not be read, or an empty string.
  const std::string& problem() const { return problem_; }

  // Also for NAME_sum, NAME_avr, NAME_max, NAME_min and NAME[i] of a hardware counter, and for
  // accumulatedName(). Nothing if the name is not known. Throws Error for a definition that cannot be used.
  std::optional<Expression> find(std::string_view name);

 private:
  using Layer = std::map<std::string_view, OfferedCounter>;
  struct Search;

  void read(const std::string& file, Layer& layer);
  void readInstalled();
  const OfferedCounter* findCounter(std::string_view name, bool prefersDefinitions) const;
  std::optional<Expression> findName(std::string_view name, Search& search, bool prefersDefinitions) const;
  std::optional<Expression> findReading(std::string_view name, bool prefersDefinitions) const;
  Expression expand(const OfferedCounter& counter, Search& search) const;
  std::optional<Expression> findInput(std::string_view name, bool isPerSample, Search& search) const;

  const std::string gpuName_;
  std::list<CounterEvent> events_;
  std::list<CounterDefinition> definitions_;
  std::vector<OfferedCounter> own_;
  Layer named_;
  Layer installed_;
  bool hasLookedForInstalled_ = false;
  std::vector<std::string> files_;
  std::string problem_;
};

// SQ_ACCUM_PREV and SQ_ACCUM_PREV_HIRES add up the counter that is listed before them.
inline bool isAccumulator(std::string_view name) {
  return name == "SQ_ACCUM_PREV" || name == "SQ_ACCUM_PREV_HIRES";
}

// A name for such a pair, which means the same anywhere in a list.
inline constexpr std::string_view kAccumulatedInfix = "_of_";
inline std::string accumulatedName(const std::string& accumulator, const std::string& counter) {
  return std::string(accumulator).append(kAccumulatedInfix).append(counter);
}

}  // namespace hsareplay::agents
