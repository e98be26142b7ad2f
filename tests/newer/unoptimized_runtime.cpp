#include "tests/newer/unoptimized_runtime.h"

namespace unoptimized {
namespace {

Function gTable = nullptr;

void callTable(int argument) { gTable(argument); }
void callExport(int argument) { callTable(argument); }

}  // namespace

const void* fillTable(Function entry) {
  gTable = entry;
  return static_cast<const void*>(&gTable);
}

Function exported() { return callTable; }
Function internal() { return callExport; }

}  // namespace unoptimized
