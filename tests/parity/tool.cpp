// An HSA tool that only keeps the API table, for the functions that ROCr does not export.

extern "C" {

[[gnu::visibility("default")]] void* parityToolTable;

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
[[gnu::visibility("default")]] bool OnLoad(void* table) {
  parityToolTable = table;
  return true;
}
}
