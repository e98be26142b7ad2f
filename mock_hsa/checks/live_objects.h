// The signals, queues, memory, streams and events that the program and its tools have made and not released.
#pragma once

#include "mock_hsa/checks/call_makers.h"
#include "mock_hsa/checks/findings.h"
#include "rocm/hip/call_observer.h"

namespace hsareplay::mock {

class LiveObjects {
 public:
  // Whether the tools have had their chance to release what they hold.
  enum class Tools : std::uint8_t { AreDone, AwaitUnloading };

  explicit LiveObjects(CallMakers& makers) : makers_(makers) {}

  void afterSuccess(const Function& function, const Args& args, CallSite site);
  // An object goes at the entry of the call, since another thread may get its handle before the call returns.
  void follow(const HipCall& call);

  // Those that were made through HSA.
  std::vector<LiveObject> list() const;
  // One finding for each place in the code.
  void reportLeaks(Findings& findings, Tools tools) const;

 private:
  enum class Kind : std::uint8_t { Signal, Queue, Memory, LockedMemory, HipMemory, Stream, Event };

  struct Made {
    CallSite site;
    Word bytes = 0;
    Word number = 0;
    bool isOurs = false;
  };

  void add(Kind kind, Word handle, const CallSite& site, Word bytes = 0);
  void remove(Kind kind, Word handle);

  CallMakers& makers_;
  // The same memory may be locked twice.
  std::multimap<std::pair<Kind, Word>, Made> objects_;
  Word made_ = 0;
};

}  // namespace hsareplay::mock
