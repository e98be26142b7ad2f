// The name by which processes know an object that they share. It follows the outputs in the Return of each
// call that exports or imports, as one more pointee. Traces of format 1 lack it.
//
// The name of an IPC handle is its bytes. That of a descriptor is its file's inode and position, and two
// zeroes. Names mean something only among the processes of one host.
#pragma once

#include <xxhash.h>

#include "trace/format/pointees.h"

namespace hsareplay::trace {

using ShareName = std::array<Word, 4>;

// Among the outputs in the text forms.
inline constexpr std::string_view kShareNameField = "shared_as";

// Empty if the call shares nothing, or the trace has no name for it.
inline Bytes shareNameIn(const Function& function, Bytes outputs) {
  return function.shares() ? Pointees::outputs(function, outputs).following() : Bytes{};
}

// Equal for equal names, and never 0.
inline Word keyOfShareName(Bytes name) { return XXH3_64bits(name.data(), name.size()) | 1; }

// The key of what a call has exported or imported. Without a name, it is made of what no other process is
// likely to have.
inline Word shareKeyOf(const Event& returned, EventId id) {
  const Bytes name = shareNameIn(describe(returned.function), returned.data);
  const std::array unique{returned.time, number(id), Word{indexOf(returned.function)}};
  return keyOfShareName(name.empty() ? bytesOf<Word>(unique) : name);
}

}  // namespace hsareplay::trace
