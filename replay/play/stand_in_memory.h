// Host memory in place of the program's heap and stack. It costs nothing until it is written, and is never
// unmapped, because a copy may still be on its way to it.
#pragma once

#include <map>
#include <mutex>

#include "trace/file.h"

namespace hsareplay::replay {

// Throws Error if there is not that much address space.
class StandInMemory {
 public:
  // The caller's own, until it gives it back.
  trace::Word take(trace::Word bytes);
  void giveBack(trace::Word address, trace::Word bytes);

  // Shared by everyone who does not care what is in it.
  trace::Word scratch(trace::Word bytes);

 private:
  trace::Word map(trace::Word bytes);

  std::mutex mutex_;
  std::vector<trace::Mapping> mappings_;
  std::map<trace::Word, std::vector<trace::Word>> freeBySize_;
  trace::Word scratch_ = 0;
  trace::Word scratchBytes_ = 0;
};

}  // namespace hsareplay::replay
