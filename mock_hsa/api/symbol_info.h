#pragma once

#include "mock_hsa/runtime/runtime.h"

namespace hsareplay::mock {

// An attribute of an executable's symbol or, if it has no address, of a code object's.
void answerSymbol(const Runtime& runtime, const Symbol& symbol, std::uint32_t attribute, void* value);

// "module::name", or the name alone.
std::string qualifiedName(const char* module, const char* name);

}  // namespace hsareplay::mock
