// Code object readers, and the deprecated code object functions that OpenMP still uses.
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

std::string memoryUri(const void* start, Word size) {
  return fmt::format("memory://{}#offset={:#x}&size={}", ::getpid(), toWord(start), size);
}

std::string fileUri(int file, Word offset, Word size) {
  std::error_code ignored;
  std::string uri = "file://";
  for (const char c :
       std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file), ignored).string()) {
    const bool plain = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                       std::string_view("/-_.~").find(c) != std::string_view::npos;
    uri += plain ? std::string(1, c) : fmt::format("%{:02x}", static_cast<unsigned char>(c));
  }
  return size == 0 ? uri : fmt::format("{}#offset={}&size={}", uri, offset, size);
}

std::unique_ptr<CodeSource> owning(Buffer bytes) {
  auto owned = std::make_shared<const Buffer>(std::move(bytes));
  return std::make_unique<CodeSource>(CodeSource{owned, *owned, memoryUri(owned->data(), owned->size())});
}

// A size of 0 stands for the whole file.
void readFile(Runtime& runtime, int file, Word offset, Word size, Word* reader) {
  require(reader != nullptr && file != -1);
  const off_t end = ::lseek(file, 0, SEEK_END);
  require(end >= 0, HSA_STATUS_ERROR_INVALID_FILE);
  require(offset < static_cast<Word>(end), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  ::lseek(file, 0, SEEK_SET);
  // ROCr maps the range, and so takes one that runs past the end.
  const Word rest = static_cast<Word>(end) - offset;
  Buffer bytes(size != 0 ? std::min(size, rest) : rest);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got = ::pread(file, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    require(got > 0, HSA_STATUS_ERROR_INVALID_FILE);
    done += static_cast<std::size_t>(got);
  }
  std::unique_ptr<CodeSource> source = owning(std::move(bytes));
  // Replay's files have no name by which a debugger could open them.
  if (const std::string uri = fileUri(file, offset, offset == 0 && size == rest ? 0 : size);
      !uri.starts_with("file:///memfd%3ahsareplay"))
    source->uri = uri;
  output(reader) = toWord(&runtime.loader.readers.add(std::move(source)));
}

void readerFromFile(Runtime& runtime, int file, Word* reader) { readFile(runtime, file, 0, 0, reader); }

void readerFromFileRange(Runtime& runtime, int file, Word offset, Word size, Word* reader) {
  require(reader != nullptr);
  require(size != 0, HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  readFile(runtime, file, offset, size, reader);
}

void readerFromMemory(Runtime& runtime, const std::uint8_t* bytes, Word size, Word* reader) {
  require(bytes != nullptr && reader != nullptr && size != 0);
  output(reader) = toWord(&runtime.loader.readers.add(
      std::make_unique<CodeSource>(CodeSource{nullptr, {bytes, size}, memoryUri(bytes, size)})));
}

void destroyReader(Runtime& runtime, Word reader) { runtime.loader.readers.erase(reader); }

// The handle is the address of the copy, which some programs rely on.
void deserialize(Runtime& runtime, const std::uint8_t* bytes, Word size, const char* /*options*/,
                 Word* codeObject) {
  require(bytes != nullptr && codeObject != nullptr && size != 0);
  std::unique_ptr<CodeSource> source = owning({bytes, bytes + size});
  output(codeObject) = toWord(source->bytes.data());
  runtime.loader.codeObjects.add(std::move(source), output(codeObject));
}

void destroyCodeObject(Runtime& runtime, Word codeObject) {
  Loader& loader = runtime.loader;
  for (const Word symbol : loader.codeObjects.get(codeObject).codeSymbols) loader.codeSymbols.erase(symbol);
  loader.codeObjects.erase(codeObject);
}

const std::vector<Word>& symbolsOfCodeObject(Loader& loader, Word codeObject) {
  CodeSource& source = loader.codeObjects.get(codeObject);
  if (!source.codeSymbols.empty()) return source.codeSymbols;
  for (CodeSymbol& symbol : CodeImage::parse(source.bytes).symbols) {
    // ROCr reports a descriptor as a kernel only in an executable, not in a code object.
    if (symbol.name.ends_with(".kd")) symbol.kernel = false;
    source.codeSymbols.push_back(toWord(&loader.codeSymbols.add(std::make_unique<Symbol>(Symbol{symbol}))));
    source.codeSymbolsByName.try_emplace(symbol.name, source.codeSymbols.back());
  }
  return source.codeSymbols;
}

void getCodeObjectInfo(Runtime& runtime, Word codeObject, uint32_t attribute, void* value) {
  require(value != nullptr);
  CodeImage::parse(runtime.loader.codeObjects.get(codeObject).bytes);
  switch (attribute) {
    // ROCr looks the ISA up by a spelling that ended with code object version 2.
    case HSA_CODE_OBJECT_INFO_ISA: throw Refusal{HSA_STATUS_ERROR_INVALID_ISA_NAME};
    // These come from notes that compilers no longer write.
    case HSA_CODE_OBJECT_INFO_VERSION:
    case HSA_CODE_OBJECT_INFO_MACHINE_MODEL:
    case HSA_CODE_OBJECT_INFO_PROFILE:
    case HSA_CODE_OBJECT_INFO_DEFAULT_FLOAT_ROUNDING_MODE:
      throw Refusal{HSA_STATUS_ERROR_INVALID_CODE_OBJECT};
    default: throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  }
}

void getCodeSymbolFromName(Runtime& runtime, Word codeObject, const char* module, const char* name,
                           Word* symbol) {
  require(symbol != nullptr);
  const std::string wanted = qualifiedName(module, name);
  symbolsOfCodeObject(runtime.loader, codeObject);
  const auto& byName = runtime.loader.codeObjects.get(codeObject).codeSymbolsByName;
  const auto found = byName.find(wanted);
  require(found != byName.end(), HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
  output(symbol) = found->second;
}

void getCodeSymbol(Runtime& runtime, Word codeObject, const char* name, Word* symbol) {
  getCodeSymbolFromName(runtime, codeObject, nullptr, name, symbol);
}

hsa_status_t getCodeSymbolInfo(Runtime& runtime, Word symbol, uint32_t attribute, void* value) {
  require(value != nullptr);
  return answerSymbol(runtime, runtime.loader.codeSymbols.get(symbol), attribute, value);
}

Word iterateCodeSymbols(Runtime& runtime, Word codeObject, Entry callback, Word data) {
  require(callback != nullptr);
  return iterate(runtime, symbolsOfCodeObject(runtime.loader, codeObject), callback, data, codeObject);
}

}  // namespace

void bindCodeApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_code_object_reader_create_from_file, readerFromFile>();
  bindings
      .bind<hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size, readerFromFileRange>();
  bindings.bind<hsa_code_object_reader_create_from_memory, readerFromMemory>();
  bindings.bind<hsa_code_object_reader_destroy, destroyReader>();
  bindings.bind<hsa_code_object_deserialize, deserialize>();
  bindings.bind<hsa_code_object_destroy, destroyCodeObject>();
  bindings.bind<hsa_code_object_get_info, getCodeObjectInfo>();
  bindings.bind<hsa_code_object_get_symbol, getCodeSymbol>();
  bindings.bind<hsa_code_object_get_symbol_from_name, getCodeSymbolFromName>();
  bindings.bind<hsa_code_symbol_get_info, getCodeSymbolInfo>();
  bindings.bind<hsa_code_object_iterate_symbols, iterateCodeSymbols>();
}

}  // namespace hsareplay::mock
