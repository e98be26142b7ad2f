// Executables, their symbols, and the loader extension's view of them.
#include <hsa/hsa_ven_amd_loader.h>

#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

void createAlt(Runtime& runtime, uint32_t profile, uint32_t rounding, const char* /*options*/,
               Word* executable) {
  require(profile <= HSA_PROFILE_FULL && rounding <= HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR &&
          executable != nullptr);
  Executable& created = runtime.loader.executables.add(std::make_unique<Executable>());
  created.profile = static_cast<hsa_profile_t>(profile);
  created.rounding = static_cast<hsa_default_float_rounding_mode_t>(rounding);
  output(executable) = toWord(&created);
}

void createExecutable(Runtime& runtime, uint32_t profile, uint32_t state, const char* options,
                      Word* executable) {
  require(state <= HSA_EXECUTABLE_STATE_FROZEN);
  createAlt(runtime, profile, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, options, executable);
  runtime.loader.executables.get(output(executable)).frozen = state == HSA_EXECUTABLE_STATE_FROZEN;
}

void destroyExecutable(Runtime& runtime, Word executable) { runtime.loader.destroy(executable); }

void loadForAgent(Runtime& runtime, Word executable, Word agent, Word reader, const char* /*options*/,
                  Word* loaded) {
  runtime.loader.executables.get(executable);
  const Word code = runtime.loader.load(executable, agent, runtime.loader.readers.get(reader));
  if (loaded != nullptr) *loaded = code;
}

void loadForProgram(Runtime& runtime, Word executable, Word reader, const char* options, Word* loaded) {
  loadForAgent(runtime, executable, 0, reader, options, loaded);
}

void loadCodeObject(Runtime& runtime, Word executable, Word agent, Word codeObject, const char* /*options*/) {
  runtime.loader.executables.get(executable);
  runtime.loader.load(executable, agent, runtime.loader.codeObjects.get(codeObject));
}

void freeze(Runtime& runtime, Word executable, const char* /*options*/) {
  require(!std::exchange(runtime.loader.executables.get(executable).frozen, true),
          HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
}

void getExecutableInfo(Runtime& runtime, Word handle, uint32_t attribute, void* value) {
  require(value != nullptr);
  const Executable& executable = runtime.loader.executables.get(handle);
  switch (attribute) {
    case HSA_EXECUTABLE_INFO_PROFILE: return put(value, executable.profile);
    case HSA_EXECUTABLE_INFO_STATE: return put(value, static_cast<uint32_t>(executable.frozen));
    case HSA_EXECUTABLE_INFO_DEFAULT_FLOAT_ROUNDING_MODE: return put(value, executable.rounding);
    default: throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  }
}

template <hsa_variable_segment_t Segment>
void defineForAgent(Runtime& runtime, Word executable, Word agent, const char* name, Word address) {
  runtime.loader.define(executable, {{.name = &output(name)}, agent, address, true, Segment});
}

void defineForProgram(Runtime& runtime, Word executable, const char* name, Word address) {
  defineForAgent<HSA_VARIABLE_SEGMENT_GLOBAL>(runtime, executable, 0, name, address);
}

void validate(Runtime& runtime, Word executable, uint32_t* result) {
  require(result != nullptr);
  runtime.loader.executables.get(executable);
  output(result) = 0;
}

void validateAlt(Runtime& runtime, Word executable, const char* /*options*/, uint32_t* result) {
  validate(runtime, executable, result);
}

hsa_status_t getSymbolByName(Runtime& runtime, Word executable, const char* name, const Word* agent,
                             Word* symbol) {
  require(name != nullptr && symbol != nullptr);
  const auto& symbols = runtime.loader.executables.get(executable).byAgentAndName;
  const auto found = symbols.find({agent != nullptr ? *agent : 0, &output(name)});
  if (found == symbols.end() || found->first.second.empty()) return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  output(symbol) = found->second;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t getSymbol(Runtime& runtime, Word executable, const char* module, const char* name, Word agent,
                       int /*convention*/, Word* symbol) {
  require(symbol != nullptr);
  const std::string full = qualifiedName(module, name);
  require(!full.empty(), HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
  const bool ofProgram = runtime.loader.executables.get(executable).byAgentAndName.contains({0, full});
  return getSymbolByName(runtime, executable, full.c_str(), ofProgram ? nullptr : &agent, symbol);
}

hsa_status_t getSymbolInfo(Runtime& runtime, Word symbol, uint32_t attribute, void* value) {
  require(value != nullptr);
  return answerSymbol(runtime, runtime.loader.symbols.get(symbol), attribute, value);
}

Word iterateSymbols(Runtime& runtime, Word executable, Entry callback, Word data) {
  require(callback != nullptr);
  const SymbolList symbols = runtime.loader.symbolsOf(executable, std::nullopt);
  return iterateInPlace(runtime, *symbols, callback, data, executable);
}

Word iterateAgentSymbols(Runtime& runtime, Word executable, Word agent, Entry callback, Word data) {
  require(callback != nullptr);
  runtime.topology.agent(agent);
  const SymbolList symbols = runtime.loader.symbolsOf(executable, agent);
  return iterateInPlace(runtime, *symbols, callback, data, executable, agent);
}

Word iterateProgramSymbols(Runtime& runtime, Word executable, Entry callback, Word data) {
  require(callback != nullptr);
  const SymbolList symbols = runtime.loader.symbolsOf(executable, 0);
  return iterateInPlace(runtime, *symbols, callback, data, executable);
}

Word iterateExecutables(Runtime& runtime, Entry callback, Word data) {
  return iterate(runtime, runtime.loader.executables.handles(), callback, data);
}

Word iterateLoadedCode(Runtime& runtime, Word executable, Entry callback, Word data) {
  require(callback != nullptr);
  return iterate(runtime, runtime.loader.executables.get(executable).loaded, callback, data, executable);
}

// Loaded code is in host memory to begin with.
void queryHostAddress(Runtime& runtime, Word address, Word* host) {
  require(runtime.loader.codeAt(address) != nullptr);
  output(host) = address;
}

void queryExecutable(Runtime& runtime, Word address, Word* executable) {
  output(executable) = output(runtime.loader.codeAt(address)).executable;
}

void querySegments(Runtime& runtime, hsa_ven_amd_loader_segment_descriptor_t* segments, Word* count) {
  require((output(count) == 0) == (segments == nullptr));
  const std::vector<Word> all = runtime.loader.loaded.handles();
  if (segments == nullptr) {
    output(count) = all.size();
    return;
  }
  require(output(count) == all.size(), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  for (const Word handle : all) {
    const LoadedCode& code = runtime.loader.loaded.get(handle);
    *segments++ = {{code.agent},
                   {code.executable},
                   HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY,
                   code.source.bytes.data(),
                   code.fileSize,
                   0,
                   code.memory->start(),
                   code.size};
  }
}

void getLoadedCodeInfo(Runtime& runtime, Word handle, uint32_t attribute, void* value) {
  require(value != nullptr);
  const LoadedCode& code = runtime.loader.loaded.get(handle);
  switch (attribute) {
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_EXECUTABLE: return put(value, code.executable);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_KIND:
      return put(value, code.agent == 0 ? HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_PROGRAM
                                        : HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT:
      require(code.agent != 0);
      return put(value, code.agent);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_TYPE:
      return put(value, HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_MEMORY);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE:
      return put(value, toWord(code.source.bytes.data()));
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE:
      return put(value, code.fileSize);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA:
      return put(value, code.base() - code.firstAddress);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE: return put(value, code.base());
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE: return put(value, code.size);
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH:
      return put(value, static_cast<uint32_t>(code.source.uri.size()));
    case HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI:
      std::ranges::copy(code.source.uri, static_cast<char*>(value));
      return;
    default: throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  }
}

}  // namespace

void bindExecutableApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_executable_create, createExecutable>();
  bindings.bind<hsa_executable_create_alt, createAlt>();
  bindings.bind<hsa_executable_destroy, destroyExecutable>();
  bindings.bind<hsa_executable_load_agent_code_object, loadForAgent>();
  bindings.bind<hsa_executable_load_program_code_object, loadForProgram>();
  bindings.bind<hsa_executable_load_code_object, loadCodeObject>();
  bindings.bind<hsa_executable_freeze, freeze>();
  bindings.bind<hsa_executable_get_info, getExecutableInfo>();
  bindings.bind<hsa_executable_global_variable_define, defineForProgram>();
  bindings.bind<hsa_executable_agent_global_variable_define, defineForAgent<HSA_VARIABLE_SEGMENT_GLOBAL>>();
  bindings.bind<hsa_executable_readonly_variable_define, defineForAgent<HSA_VARIABLE_SEGMENT_READONLY>>();
  bindings.bind<hsa_executable_validate, validate>();
  bindings.bind<hsa_executable_validate_alt, validateAlt>();
  bindings.bind<hsa_executable_get_symbol, getSymbol>();
  bindings.bind<hsa_executable_get_symbol_by_name, getSymbolByName>();
  bindings.bind<hsa_executable_symbol_get_info, getSymbolInfo>();
  bindings.bind<hsa_executable_iterate_symbols, iterateSymbols>();
  bindings.bind<hsa_executable_iterate_agent_symbols, iterateAgentSymbols>();
  bindings.bind<hsa_executable_iterate_program_symbols, iterateProgramSymbols>();
  bindings.bind<hsa_ven_amd_loader_query_host_address, queryHostAddress>();
  bindings.bind<hsa_ven_amd_loader_query_segment_descriptors, querySegments>();
  bindings.bind<hsa_ven_amd_loader_query_executable, queryExecutable>();
  bindings.bind<hsa_ven_amd_loader_executable_iterate_loaded_code_objects, iterateLoadedCode>();
  bindings.bind<hsa_ven_amd_loader_loaded_code_object_get_info, getLoadedCodeInfo>();
  bindings.bind<hsa_ven_amd_loader_iterate_executables, iterateExecutables>();
}

}  // namespace hsareplay::mock
