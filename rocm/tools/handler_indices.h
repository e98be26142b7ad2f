// Tells which of the program's packets each packet that an intercept handler gets belongs to.
//
// A handler is given one index, however many packets it gets. They may be several of the program's, which a
// newer ROCr hands over together, or what an outer tool has made of those. The program's packets stay in its
// ring until the handlers return, so they are recognised there.
#pragma once

#include "rocm/aql.h"

namespace hsareplay::inline rocm {

class HandlerIndices {
 public:
  HandlerIndices(const void* ring, Word size) : ring_(static_cast<const Word*>(ring)), size_(size) {}

  // Call this for each packet in order, with the index that the handler was given. What a tool has added
  // between two of the program's packets is counted to the earlier one.
  Word of(const AqlPacket& packet, Word first) {
    if (first != first_) {
      first_ = index_ = first;
      hasSeenOriginal_ = false;
    }
    if (!hasSeenOriginal_ && isRewriteOf(packet, index_)) {
      hasSeenOriginal_ = true;
    } else if ((hasSeenOriginal_ || packet.isDispatch()) && isRewriteOf(packet, index_ + 1)) {
      ++index_;
      hasSeenOriginal_ = true;
    }
    return index_;
  }

 private:
  bool isRewriteOf(const AqlPacket& packet, Word index) const {
    AqlPacket original;
    return index - first_ < size_ && original.loadFrom(ring_ + index % size_ * kPacketWords) &&
           packet.isRewriteOf(original);
  }

  const Word* ring_;
  Word size_;
  Word first_ = ~Word{0};
  Word index_ = 0;
  bool hasSeenOriginal_ = false;
};

}  // namespace hsareplay::inline rocm
