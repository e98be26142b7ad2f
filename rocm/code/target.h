// A GPU target, as an ISA's name and a code object's ELF header each spell it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hsareplay::inline rocm {

struct Target {
  enum class Feature : std::uint8_t { Unsupported, Any, Off, On };

  std::string processor;  // "gfx90a"
  Feature sramecc = Feature::Any;
  Feature xnack = Feature::Any;

  // "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-". Nothing for a processor that this build does not know.
  static std::optional<Target> parse(std::string_view isaName);
  static std::optional<Target> ofElf(std::uint32_t flags, std::uint8_t abiVersion);

  std::string isaName() const;
  // For code object version 4 and later: code that runs on this processor whatever its features.
  std::uint32_t elfFlags() const;
  bool runsOn(const Target& agent) const;
  // The generic target whose code this one also runs, with those of its features that the generic one has.
  std::optional<Target> generic() const;
};

}  // namespace hsareplay::inline rocm
