#include "rocm/code/kernel_name.h"

#include <fnmatch.h>

#include <algorithm>

#include "os/text/printable.h"

namespace hsareplay::inline rocm {
namespace {

// "void ns::scale<float>(float*)" gives "ns::scale".
std::string bareNameOf(std::string_view demangled) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string bare;
  int depth = 0;
  for (std::size_t i = 0; i < demangled.size(); ++i) {
    if (demangled.substr(i).starts_with(kAnonymous)) {
      i += kAnonymous.size() - 1;
      continue;
    }
    const char c = demangled[i];
    if (c == '(' && depth == 0) break;
    depth += c == '<' ? 1 : 0;
    if (depth == 0 && c == ' ') bare.clear();
    if (depth == 0 && c != ' ') bare += c;
    depth -= c == '>' && depth > 0 ? 1 : 0;
  }
  return bare;
}

}  // namespace

std::string_view kernelNameOf(std::string_view symbol) {
  constexpr std::string_view kSuffix = ".kd";
  return symbol.ends_with(kSuffix) ? symbol.substr(0, symbol.size() - kSuffix.size()) : symbol;
}

KernelName::KernelName(std::string_view symbol) {
  spellings_[0] = kernelNameOf(symbol);
  spellings_[1] = demangle(spellings_[0]);
  spellings_[2] = bareNameOf(spellings_[1]);
}

bool KernelName::is(const std::string& name) const { return std::ranges::count(spellings_, name) > 0; }

bool KernelName::matches(const std::string& pattern) const {
  return pattern == spellings_[0] + ".kd" || std::ranges::any_of(spellings_, [&](const std::string& name) {
           return name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
         });
}

}  // namespace hsareplay::inline rocm
