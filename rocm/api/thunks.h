// One C function for each entry of the API table, with exactly that entry's number of parameters.
#pragma once

#include <utility>

#include "rocm/api/batches.h"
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

template <class Target, FunctionId Id>
Word batchThunk(Word first, Word second, Word third, Word fourth) {
  return Target::callBatch(describe(Id), toWord(__builtin_return_address(0)), {first, second, third, fourth});
}

template <class Target, FunctionId Id>
Entry thunkFor() {
  if constexpr (describe(Id).kind == Class::Batch) {
    return toEntry(batchThunk<Target, Id>);
  } else {
    return toEntry(Thunk<Target, Id>::call);
  }
}

// Each calls `Target::call<Id>(callerAddress, words...)`. That of a batch function calls
// `Target::callBatch(function, callerAddress, arguments)` with the C function's own arguments, for
// splitBatch().
template <class Target>
ApiEntries makeThunks() {
  ApiEntries entries;
#define HSA_FUNCTION(id, name, ...) entries[FunctionId::name] = thunkFor<Target, FunctionId::name>();
#include "rocm/api/functions.def"
#undef HSA_FUNCTION
  return entries;
}

}  // namespace hsareplay::inline rocm
