#pragma once

#include "os/file.h"

namespace hsareplay::test {

// For a parser that takes a path. The file lasts until the next call.
inline const std::string& asFile(Bytes input) {
  static const File kFile = File::inMemory("input");
  kFile.truncate(0);
  kFile.writeAt(0, input);
  return kFile.name();
}

}  // namespace hsareplay::test
