// Code object readers, executables and their symbols.
#pragma once

#include "mock_hsa/code/code_image.h"
#include "mock_hsa/runtime/handle_table.h"
#include "mock_hsa/runtime/topology.h"
#include "os/file.h"
#include "rocm/aql.h"

namespace hsareplay::mock {

// The bytes of a code object. Those of a reader made from memory stay the program's.
struct CodeSource {
  std::shared_ptr<const Buffer> owned;
  Bytes bytes;
  std::string uri;
  // Of a deprecated hsa_code_object_t, once they are asked for.
  std::vector<Word> codeSymbols{};
  std::map<std::string, Word> codeSymbolsByName{};
};

struct Symbol {
  CodeSymbol code;
  Word agent = 0;
  Word address = 0;
  bool external = false;
  hsa_variable_segment_t segment = HSA_VARIABLE_SEGMENT_GLOBAL;
};

struct LoadedCode {
  Word executable = 0;
  Word agent = 0;
  CodeSource source;
  std::shared_ptr<Mapping> memory;
  Word size = 0;
  Word firstAddress = 0;
  Word fileSize = 0;

  Word base() const { return toWord(memory->start()); }
};

// Shared with the iterations that are under way, whose callbacks may change or destroy the executable.
using SymbolList = std::shared_ptr<const std::vector<Word>>;

struct Executable {
  hsa_profile_t profile = HSA_PROFILE_BASE;
  hsa_default_float_rounding_mode_t rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
  bool frozen = false;
  std::vector<Word> loaded;
  std::vector<Word> symbols;
  std::map<std::pair<Word, std::string>, Word> byAgentAndName;
  std::map<std::optional<Word>, SymbolList> listsByAgent;  // Until the next symbol is defined.
};

class Loader {
 public:
  explicit Loader(const Topology& topology) : topology_(topology) {}

  HandleTable<CodeSource, HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER> readers;
  HandleTable<CodeSource, HSA_STATUS_ERROR_INVALID_CODE_OBJECT> codeObjects;
  HandleTable<Symbol, HSA_STATUS_ERROR_INVALID_CODE_SYMBOL> codeSymbols;
  HandleTable<Executable, HSA_STATUS_ERROR_INVALID_EXECUTABLE> executables;
  HandleTable<LoadedCode, HSA_STATUS_ERROR_INVALID_CODE_OBJECT> loaded;
  HandleTable<Symbol, HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL> symbols;

  // Returns the loaded code object. An agent of 0 loads for the program as a whole.
  Word load(Word executable, Word agent, const CodeSource& source);
  void define(Word executable, Symbol symbol);
  void destroy(Word executable);

  // The symbols of that agent, or of the program for 0. With no agent, all of them, and the program's first.
  SymbolList symbolsOf(Word executable, std::optional<Word> agent);

  // Null if no loaded code holds the address.
  const LoadedCode* codeAt(Word address) const;
  // Null unless the packet is a dispatch of a kernel that is loaded.
  const Symbol* kernelOf(const AqlPacket& packet) const;

  const Topology& topology() const { return topology_; }

 private:
  const Topology& topology_;
  std::map<Word, const LoadedCode*> byBase_;
  std::map<Word, const Symbol*> kernels_;
};

}  // namespace hsareplay::mock
