// This is a file of its own, so that only the targets that call linkedLibdw() refer to libdw's symbols.
#include "os/symbols/libdw.h"
#include "os/symbols/symbolizer.h"

namespace hsareplay {

const Libdw* linkedLibdw() {
#define HSAREPLAY_ADDRESS(name) &::name,
  static constexpr Libdw kLinked{HSAREPLAY_LIBDW_FUNCTIONS(HSAREPLAY_ADDRESS)};
  return &kLinked;
}

}  // namespace hsareplay
