// For each kernel that it loads, HIP goes through all symbols and asks each one a question. With rocBLAS that
// makes 10^8 calls, so whatever lists calls has to fold them.
#pragma once

#include "rocm/api/entries.h"

namespace hsareplay::inline rocm {

// So many are listed one by one. That is more than HIP's own kernels take on 8 GPUs, and makes some 60 kB of
// a trace.
inline constexpr Word kMostSymbolCallbacks = 1 << 14;

inline bool iteratesOverSymbols(const Function& function) {
  using enum CallbackKind;
  return function.callback() != nullptr &&
         isOneOf<Symbol, AgentSymbol, CodeSymbol>(function.callback()->callback);
}

constexpr bool queriesSymbol(FunctionId id) {
  return id == FunctionId::hsa_executable_symbol_get_info || id == FunctionId::hsa_code_symbol_get_info;
}

}  // namespace hsareplay::inline rocm
