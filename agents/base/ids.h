// The process ids, thread ids and addresses that go into the files. They differ from run to run, even with
// one seed, so on request each is replaced by a number that follows from the order of appearance.
#pragma once

#include <map>

#include "os/types.h"

namespace hsareplay::agents {

class Ids {
 public:
  explicit Ids(bool stable) : stable_(stable) {}

  bool areStable() const { return stable_; }
  Word process() const;
  Word thisThread();

  // The stable form of a pointer or a handle. Addresses within one allocation keep their distances.
  Word address(Word real);
  // Like address(), but only if the word looks like a user-space address.
  Word ifAddress(Word word) { return word >> 44 != 0 && word >> 47 == 0 ? address(word) : word; }

  // For a pointer to something whose life no call shows, such as a callback's data. The heap may or may not
  // give a later object the same address, so outside an allocation it gets a new number each time.
  Word opaque(Word real);

  // Whether the system reuses an address is chance, so a new object never has an old one's number.
  void created(Word real, Word bytes);
  void freed(Word real) { ranges_.erase(real); }

 private:
  struct Range {
    Word bytes;
    Word standIn;
  };

  Word takeStandIn(Word bytes);

  const bool stable_;
  Word threads_ = 0;
  Word nextStandIn_ = 0x10000;
  std::map<Word, Range> ranges_;
};

}  // namespace hsareplay::agents
