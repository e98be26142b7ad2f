// Stands for a ROCr that was built without optimization, whose exports reach its table by a call.
#pragma once

#pragma GCC visibility push(default)
namespace unoptimized {

using Function = void (*)(int);

// Returns the table's address.
const void* fillTable(Function entry);
// The export of the table's one function.
Function exported();
// Code of the runtime's own, which calls that export.
Function internal();

}  // namespace unoptimized
#pragma GCC visibility pop
