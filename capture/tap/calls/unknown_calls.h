// The calls that the API table cannot describe: those through the slots of a newer ROCr, and batches of an
// unknown form. They pass through untouched, and the trace gets their slot and their result, so that no
// reader takes the trace for all that happened.
#pragma once

#include "capture/tap/tap_context.h"

namespace hsareplay::capture {

// Of all tables together. Calls through any further slots are not counted, and the trace's header says so.
inline constexpr std::size_t kMostUnknownSlots = 96;

// The tables that the taps wrap.
inline constexpr std::array kTappedTables{Table::Core, Table::Amd, Table::Image};

// Puts a wrapper into each slot of those tables that no entry describes.
void wrapUnknownSlots(TapContext& context, const RootTable& table);

Word recordUnknownCall(TapContext& context, Table table, Word slot, Word caller, Word (*invoke)(void*),
                       void* callable);

// `invoke` makes the call.
template <class Invoke>
Word recordUnknownCall(TapContext& context, Table table, Word slot, Word caller, Invoke invoke) {
  return recordUnknownCall(
      context, table, slot, caller, [](void* callable) { return (*static_cast<Invoke*>(callable))(); },
      &invoke);
}

}  // namespace hsareplay::capture
