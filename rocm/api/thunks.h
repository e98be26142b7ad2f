// One C function for each entry of the API table, with exactly that entry's number of parameters.
#pragma once

#include <utility>

#include "rocm/api/entries.h"

namespace hsareplay::inline rocm {

template <std::size_t>
using WordFor = Word;

template <class Target, FunctionId Id, class Indices = std::make_index_sequence<describe(Id).arity>>
struct Thunk;

template <class Target, FunctionId Id, std::size_t... Index>
struct Thunk<Target, Id, std::index_sequence<Index...>> {
  static Word call(WordFor<Index>... words) {
    return Target::template call<Id>(toWord(__builtin_return_address(0)), words...);
  }
};

// Each calls `Target::call<Id>(callerAddress, words...)`.
template <class Target>
ApiEntries makeThunks() {
  ApiEntries entries;
#define HSA_FUNCTION(id, name, ...) \
  entries[FunctionId::name] = toEntry(Thunk<Target, FunctionId::name>::call);
#include "rocm/api/functions.def"
#undef HSA_FUNCTION
  return entries;
}

}  // namespace hsareplay::inline rocm
