// What lies at a return address, in a form that needs neither the process nor its files.
#pragma once

#include "os/symbols/symbolizer.h"

namespace hsareplay {

struct Place {
  Word address = 0;
  std::string module{};  // The ELF file's name, without its folder. Empty if the address is in none.
  Buffer buildId{};
  Word offset = 0;  // From the start of the module.
  // Inlined functions come before the one that holds them.
  std::vector<Symbolizer::SourceFrame> sources{};
};

Place placeAt(const Symbolizer& symbols, Word returnAddress);

inline std::string fileNameOf(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

// These take a module's name. hsareplay's own include the mock.
bool isOurModule(std::string_view name);
bool isLanguageModule(std::string_view name);  // The C or C++ library, or the dynamic loader.
bool isSystemModule(std::string_view name);    // Any of those, or ROCr.
bool isHipModule(std::string_view name);

// With the C library's debug information, its functions go by their internal names.
inline bool runsExitHandlers(std::string_view module, std::string_view function) {
  return isLanguageModule(module) && (function == "exit" || function == "__GI_exit");
}
inline bool runsForkHandlers(std::string_view module, std::string_view function) {
  return isLanguageModule(module) && (function == "fork" || function.ends_with("_fork"));
}

}  // namespace hsareplay
