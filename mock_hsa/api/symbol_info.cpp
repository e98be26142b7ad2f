// The attributes of symbols.
#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

constexpr uint32_t kKernelWavefrontSize = 19;
// ROCr answers these two, although no installed header names them.
constexpr uint32_t kKernelObjectSize = 100;
constexpr uint32_t kKernelObjectAlignment = 101;

bool answerKernel(const Runtime& runtime, const CodeSymbol& kernel, uint32_t attribute, void* value) {
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE: put(value, kernel.kernargSize); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT:
      put(value, kernel.kernargAlignment);
      return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE: put(value, kernel.groupSize); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE: put(value, kernel.privateSize); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
      put(value, kernel.dynamicStack && (runtime.rocr.readsDynamicStackBit || !kernel.name.ends_with(".kd")));
      return true;
    case kKernelObjectSize: put(value, kernel.size); return true;
    case kKernelObjectAlignment: put(value, kernel.name.ends_with(".kd") ? 64U : 256U); return true;
    case kKernelWavefrontSize:
      if (runtime.rocr.reportsKernelWavefrontSize) put(value, kernel.wavefrontSize);
      return runtime.rocr.reportsKernelWavefrontSize;
    default: return false;
  }
}

bool answerVariable(const Symbol& symbol, uint32_t attribute, void* value) {
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALLOCATION:
      put(value, symbol.external && symbol.agent != 0 ? HSA_VARIABLE_ALLOCATION_AGENT
                                                      : HSA_VARIABLE_ALLOCATION_PROGRAM);
      return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SEGMENT: put(value, symbol.segment); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALIGNMENT: put(value, symbol.code.alignment); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: put(value, symbol.code.size); return true;
    // ROCr answers true for a writable variable, and so does the mock.
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST: put(value, symbol.code.writable); return true;
    default: return false;
  }
}

// "module::name" stands for both.
std::pair<std::string_view, std::string_view> moduleAndNameOf(const Symbol& symbol) {
  const std::string_view full = symbol.code.name;
  const std::size_t lastColon = symbol.external ? std::string_view::npos : full.rfind(':');
  return {lastColon == std::string_view::npos ? "" : full.substr(0, full.find(':')),
          full.substr(lastColon + 1)};
}

bool answerAnyKind(const Symbol& symbol, uint32_t attribute, void* value) {
  const CodeSymbol& code = symbol.code;
  const auto putLength = [&](std::string_view text) { put(value, static_cast<uint32_t>(text.size())); };
  const auto putText = [&](std::string_view text) { std::ranges::copy(text, static_cast<char*>(value)); };
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
      put(value, code.kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
      return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH: putLength(moduleAndNameOf(symbol).second); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME: putText(moduleAndNameOf(symbol).second); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME_LENGTH: putLength(moduleAndNameOf(symbol).first); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME: putText(moduleAndNameOf(symbol).first); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_LINKAGE:
      put(value, code.global ? HSA_SYMBOL_LINKAGE_PROGRAM : HSA_SYMBOL_LINKAGE_MODULE);
      return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_IS_DEFINITION: put(value, !code.declaration); return true;
    default: return false;
  }
}

bool answerLoaded(const Symbol& symbol, uint32_t attribute, void* value) {
  if (symbol.address == 0 && !symbol.external) return false;
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_CALL_CONVENTION: put(value, uint32_t{0}); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_AGENT: put(value, symbol.agent); return true;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: put(value, symbol.address); return true;
    default: return false;
  }
}

}  // namespace

// For each kernel that it loads, HIP asks every other kernel for an attribute of variables.
hsa_status_t answerSymbol(const Runtime& runtime, const Symbol& symbol, uint32_t attribute, void* value) {
  const bool isAnswered = (symbol.code.kernel ? answerKernel(runtime, symbol.code, attribute, value)
                                              : answerVariable(symbol, attribute, value)) ||
                          answerAnyKind(symbol, attribute, value) || answerLoaded(symbol, attribute, value);
  return isAnswered ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

std::string qualifiedName(const char* module, const char* name) {
  const std::string plain = &output(name);
  return module != nullptr && *module != '\0' && !plain.empty() ? module + ("::" + plain) : plain;
}

}  // namespace hsareplay::mock
