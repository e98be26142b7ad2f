// Who created and who destroyed each handle and allocation, so that a call which is refused for a stale one
// can be reported with all three. The API table says which parameters begin and end a life.
//
// Signals keep their own history, because the device uses them too.
#pragma once

#include <map>

#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {

class Graveyard {
 public:
  explicit Graveyard(Context& context) : context_(context) {}

  void afterSuccess(const trace::Function& function, const trace::Args& args);
  // For what goes with its owner, as an executable's symbols do.
  void bury(trace::Type type, Word handle);

  void afterRefusal(const trace::Function& function, const trace::Args& args, hsa_status_t status);
  // A copy from or to freed memory is not refused: it would fault later.
  void beforeCopy(const trace::Function& function, const trace::Args& args);

 private:
  struct Life {
    Deed created;
    Deed destroyed;
    Word size = 1;
  };
  using Key = std::pair<trace::Type, Word>;

  void report(const trace::Function& function, const Key& key, const Life& life);

  Context& context_;
  std::map<Key, Life> lives_;
};

// Whether the process could read a byte there.
bool isMapped(Word address);

}  // namespace hsareplay::mock
