// A GPU's instruction set, by the version in its name: gfx90a is 9.0.10.
#pragma once

#include <charconv>
#include <string_view>

namespace hsareplay::inline rocm {

struct Processor {
  unsigned major = 0;  // 0 for a name that is no GPU's.
  unsigned minor = 0;
  unsigned stepping = 0;

  static Processor named(std::string_view name) {
    name = name.substr(0, name.find(':'));
    Processor processor;
    if (!name.starts_with("gfx") || name.size() < 6) return processor;
    const char* end = name.data() + name.size();
    std::from_chars(name.data() + 3, end - 2, processor.major);
    std::from_chars(end - 2, end - 1, processor.minor, 16);
    std::from_chars(end - 1, end, processor.stepping, 16);
    return processor;
  }

  bool operator==(const Processor&) const = default;

  bool isRdna() const { return major >= 10; }
  // From CDNA 2 on, ordinary and accumulation registers share one file.
  bool hasUnifiedRegisters() const { return major == 9 && (minor >= 4 || stepping == 10); }
};

}  // namespace hsareplay::inline rocm
