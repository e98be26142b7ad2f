// Host memory in place of the program's heap and stack. It costs nothing until it is written, and is never
// unmapped, because a copy may still be on its way to it.
#pragma once

#include <map>
#include <mutex>

#include "os/file.h"

namespace hsareplay::replay {

// Throws Error if there is not that much address space.
class StandInMemory {
 public:
  // The caller's own, until it gives it back.
  Word take(Word bytes);
  void giveBack(Word address, Word bytes);

  // Shared by everyone who does not care what is in it.
  Word scratch(Word bytes);

 private:
  Word map(Word bytes);

  std::mutex mutex_;
  std::vector<Mapping> mappings_;
  std::map<Word, std::vector<Word>> freeBySize_;
  Word scratch_ = 0;
  Word scratchBytes_ = 0;
};

}  // namespace hsareplay::replay
