// Where each handle and allocation was created and destroyed, so that the report of a use after destruction
// can name all three calls. The API table says which parameters create and destroy an object.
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
  // For an object that is destroyed with its owner, as an executable's symbols are.
  void markDestroyed(Type type, Word handle);

  void afterRefusal(const Function& function, const Args& args, hsa_status_t status);
  // Reports a copy from or to freed memory, which ROCr would accept and fault on later.
  void beforeCopy(const Function& function, const Args& args);

  // Whether --check keeps freed memory at the address mapped. May be empty.
  std::function<bool(Word)> isQuarantined;

 private:
  struct Record {
    CallSite created;
    CallSite destroyed;
    Word size = 1;
  };
  using Key = std::pair<Type, Word>;

  void report(const Function& function, const Key& key, const Record& record);

  Context& context_;
  std::map<Key, Record> records_;
};

}  // namespace hsareplay::mock
