// The functions that take an array of descriptors, each of which makes a queue, a signal or a copy.
//
// Everything else in hsareplay knows only calls that do one thing. So a batch is split where it enters, into
// one call for each descriptor, with the parameters that the API table lists. Whoever passes such a call on
// makes a batch of one from it (callAsBatch). The conversion loses nothing: a descriptor that it could not
// rebuild bit for bit is not split, but handed over as it came.
#pragma once

#include "rocm/api/entries.h"

namespace hsareplay::inline rocm {

// The "operation" of a batch copy is one of these, with kListed if the descriptor gives its copies as arrays.
enum CopyOperation : Word { kLinearCopy, kBroadcastCopy, kSwapCopy, kListed = 0x10000 };

// The first of a queue's Usage::QueueOptions.
enum QueueFlags : std::uint8_t { kRingInVram = 1, kQueueStructureInVram = 2 };

// Why descriptors were not split.
enum class Unsplit : std::uint8_t {
  Invalid,  // Every known ROCr refuses them.
  Unknown,  // They ask for something that the API table cannot describe, such as an SDMA queue.
};

class BatchReceiver {
 public:
  virtual Word element(const Args& args) = 0;
  // `arguments` are those of the C function.
  virtual Word unsplit(const Args& arguments, Unsplit why) = 0;

 protected:
  ~BatchReceiver() = default;
};

// `arguments` are those of the C function, and the result is that function's. It throws nothing of its own.
Word splitBatch(const Function& function, const Args& arguments, BatchReceiver& receiver);

template <class Element, class Rest>
Word splitBatch(const Function& function, const Args& arguments, Element element, Rest unsplit) {
  struct Receiver final : BatchReceiver {
    Receiver(Element& onElement, Rest& onUnsplit) : onElement(onElement), onUnsplit(onUnsplit) {}
    Word element(const Args& args) override { return onElement(args); }
    Word unsplit(const Args& rest, Unsplit why) override { return onUnsplit(rest, why); }

    Element& onElement;
    Rest& onUnsplit;
  } receiver(element, unsplit);
  return splitBatch(function, arguments, receiver);
}

// Calls a batch function with the C function's own arguments.
inline Word callUnsplit(Entry entry, const Args& arguments) {
  return narrowed(Type::Status, callEntry(entry, arguments[0], arguments[1], arguments[2], arguments[3]));
}

// For a tool: what cannot be split goes straight to the function beneath it.
template <class Element>
Word splitOrPassOn(const Function& function, const Args& arguments, const ApiEntries& next, Element element) {
  return splitBatch(function, arguments, element,
                    [&](const Args& rest, Unsplit /*why*/) { return callUnsplit(next[function.id], rest); });
}

}  // namespace hsareplay::inline rocm
