// Who created and who destroyed each handle and allocation, so that a call which is refused for a stale one
// can be reported with all three. The API table says which parameters begin and end a life.
//
// Signals keep their own history, because the device uses them too.
#pragma once

#include <map>

#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {

class HandleHistory {
 public:
  explicit HandleHistory(Context& context) : context_(context) {}

  void afterSuccess(const Function& function, const Args& args);
  // For what goes with its owner, as an executable's symbols do.
  void markDestroyed(Type type, Word handle);

  void afterRefusal(const Function& function, const Args& args, hsa_status_t status);
  // A copy from or to freed memory is not refused: it would fault later.
  void beforeCopy(const Function& function, const Args& args);

 private:
  struct Life {
    CallSite created;
    CallSite destroyed;
    Word size = 1;
  };
  using Key = std::pair<Type, Word>;

  void report(const Function& function, const Key& key, const Life& life);

  Context& context_;
  std::map<Key, Life> lives_;
};

// Whether the process could read a byte there.
bool isMapped(Word address);

}  // namespace hsareplay::mock
