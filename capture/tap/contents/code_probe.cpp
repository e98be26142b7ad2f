#include "capture/tap/contents/code_probe.h"

#include <elf.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ven_amd_loader.h>

#include "rocm/aql.h"
#include "rocm/code/kernel_metadata.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

// A detail is closed at this size and a name is cut at it, so that a record stays well within its limit.
constexpr std::size_t kDetailBytes = RecordHeader::kMaxDataBytes / 4;
constexpr std::size_t kSymbolOverhead = 224;
constexpr FunctionId kSymbolInfo = FunctionId::hsa_executable_symbol_get_info;

fb::SymbolT describeSymbol(const ApiEntries& api, Word handle, const MetadataBySymbol& metadata) {
  const auto get = [&](Word attribute) { return api.attribute<kSymbolInfo>(handle, attribute); };
  const auto get32 = [&](Word attribute) { return static_cast<std::uint32_t>(get(attribute)); };
  const auto text = [&](Word lengthAttribute, Word attribute) {
    std::string value(get(lengthAttribute), '\0');
    api.call<kSymbolInfo>(handle, attribute, value.data());
    return value;
  };
  fb::SymbolT symbol;
  symbol.handle = handle;
  symbol.address = get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
  const std::string module =
      text(HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME_LENGTH, HSA_EXECUTABLE_SYMBOL_INFO_MODULE_NAME);
  symbol.name = (module.empty() ? "" : module + "::") +
                text(HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, HSA_EXECUTABLE_SYMBOL_INFO_NAME);
  symbol.name.resize(std::min(symbol.name.size(), kDetailBytes));
  symbol.weak = get(HSA_EXECUTABLE_SYMBOL_INFO_LINKAGE) != HSA_SYMBOL_LINKAGE_PROGRAM;
  symbol.kernel = get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == HSA_SYMBOL_KIND_KERNEL;
  if (!symbol.kernel) {
    symbol.size = get32(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE);
    symbol.alignment = get32(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ALIGNMENT);
    // ROCr has this the wrong way round.
    symbol.writable = get(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST) != 0;
    return symbol;
  }
  symbol.kernarg_size = get32(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE);
  symbol.group_size = get32(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE);
  symbol.private_size = get32(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE);
  symbol.alignment = get32(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT);
  if (const auto found = metadata.find(symbol.name); found != metadata.end()) {
    symbol.registers = std::make_unique<fb::RegistersT>();
    symbol.registers->sgprs = found->second->sgprs;
    symbol.registers->vgprs = found->second->vgprs;
    symbol.registers->agprs = found->second->agprs;
  }
  // The descriptor itself may be in memory that the host cannot read.
  const std::uint8_t* copy = nullptr;
  if (api.call<FunctionId::hsa_ven_amd_loader_query_host_address>(symbol.address, &copy) ==
      HSA_STATUS_SUCCESS)
    symbol.descriptor.assign(copy, copy + kDescriptorBytes);
  return symbol;
}

}  // namespace

void logLoadedCode(const ApiEntries& api, ThreadLog& log, Origin origin, const Function& load,
                   const Args& args, ContentTap* contents) {
  fb::CodeObjectT code;
  code.executable = args[0];
  code.from_reader = load.typeOf(Usage::Code) == Type::Reader;
  code.source = load.argument(args, Usage::Code);
  if (const auto* returned = toPointer<const Word>(load.argument(args, Usage::Created))) {
    code.loaded = *returned;
  } else {
    const std::vector<Word> all =
        collect(api, FunctionId::hsa_ven_amd_loader_executable_iterate_loaded_code_objects, code.executable);
    if (all.empty()) return;
    code.loaded = all.back();
  }
  const auto get = [&](Word attribute) {
    return api.attribute<FunctionId::hsa_ven_amd_loader_loaded_code_object_get_info>(code.loaded, attribute);
  };
  code.agent = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT);
  code.load_base = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE);
  code.load_size = get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE);
  const auto* start = toPointer<const std::uint8_t>(
      get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE));
  const Bytes image(
      start,
      start != nullptr ? get(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE) : 0);
  MetadataBySymbol metadata;
  if (start != nullptr) {
    Elf64_Ehdr header;
    std::memcpy(&header, start, sizeof header);
    code.elf_flags = header.e_flags;
    code.elf_abi_version = header.e_ident[EI_ABIVERSION];
    metadata = metadataOfCodeObject(image);
  }

  std::size_t bytes = 0;
  for (const Word handle : collect(api, FunctionId::hsa_executable_iterate_symbols, code.executable)) {
    const Word address = api.attribute<kSymbolInfo>(handle, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
    // The others are an earlier code object's, or were defined by the program.
    if (address - code.load_base > code.load_size) continue;
    if (bytes >= kDetailBytes) {
      log.writeDetail(origin, code);
      code.symbols.clear();
      ++code.part;
      bytes = 0;
    }
    const fb::SymbolT& symbol =
        *code.symbols.emplace_back(std::make_unique<fb::SymbolT>(describeSymbol(api, handle, metadata)));
    bytes += symbol.name.size() + kSymbolOverhead;
    if (const auto found = metadata.find(symbol.name); contents != nullptr)
      contents->onSymbol(log, origin, code.executable, symbol,
                         found != metadata.end() ? found->second : nullptr);
  }
  log.writeDetail(origin, code);
  if (contents != nullptr) contents->onCode(log, origin, code.load_base, image);
}

}  // namespace hsareplay::capture
