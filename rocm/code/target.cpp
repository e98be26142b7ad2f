#include "rocm/code/target.h"

#include <algorithm>

namespace hsareplay::inline rocm {
namespace {

using Feature = Target::Feature;

constexpr std::string_view kTriple = "amdgcn-amd-amdhsa--";

struct ElfProcessor {
  std::uint32_t machine;
  std::string_view name;
  bool hasSramecc = false;
  bool hasXnack = false;
  std::string_view generic{};  // The family whose generic code it runs.
};

constexpr ElfProcessor kProcessors[] = {
    {0x22, "gfx700"},
    {0x23, "gfx701"},
    {0x24, "gfx702"},
    {0x28, "gfx801", false, true},
    {0x29, "gfx802"},
    {0x2a, "gfx803"},
    {0x3c, "gfx805"},
    {0x2b, "gfx810", false, true},
    {0x2c, "gfx900", false, true, "gfx9-generic"},
    {0x2d, "gfx902", false, true, "gfx9-generic"},
    {0x2e, "gfx904", false, true, "gfx9-generic"},
    {0x2f, "gfx906", true, true, "gfx9-generic"},
    {0x30, "gfx908", true, true},
    {0x31, "gfx909", false, true, "gfx9-generic"},
    {0x3f, "gfx90a", true, true},
    {0x32, "gfx90c", false, true, "gfx9-generic"},
    {0x40, "gfx940", true, true},
    {0x4b, "gfx941", true, true},
    {0x4c, "gfx942", true, true},
    {0x4f, "gfx950", true, true},
    {0x33, "gfx1010", false, true, "gfx10-1-generic"},
    {0x34, "gfx1011", false, true, "gfx10-1-generic"},
    {0x35, "gfx1012", false, true, "gfx10-1-generic"},
    {0x42, "gfx1013", false, true, "gfx10-1-generic"},
    {0x36, "gfx1030", false, false, "gfx10-3-generic"},
    {0x37, "gfx1031", false, false, "gfx10-3-generic"},
    {0x38, "gfx1032", false, false, "gfx10-3-generic"},
    {0x39, "gfx1033", false, false, "gfx10-3-generic"},
    {0x3e, "gfx1034", false, false, "gfx10-3-generic"},
    {0x3d, "gfx1035", false, false, "gfx10-3-generic"},
    {0x45, "gfx1036", false, false, "gfx10-3-generic"},
    {0x41, "gfx1100", false, false, "gfx11-generic"},
    {0x46, "gfx1101", false, false, "gfx11-generic"},
    {0x47, "gfx1102", false, false, "gfx11-generic"},
    {0x44, "gfx1103", false, false, "gfx11-generic"},
    {0x43, "gfx1150", false, false, "gfx11-generic"},
    {0x4a, "gfx1151", false, false, "gfx11-generic"},
    {0x55, "gfx1152", false, false, "gfx11-generic"},
    {0x48, "gfx1200"},
    {0x4e, "gfx1201"},
    {0x51, "gfx9-generic", false, true},
    {0x52, "gfx10-1-generic", false, true},
    {0x53, "gfx10-3-generic"},
    {0x54, "gfx11-generic"},
};

template <class Key, class Member>
const ElfProcessor* findProcessor(Member member, const Key& key) {
  const auto* found = std::ranges::find(kProcessors, key, member);
  return found == std::end(kProcessors) ? nullptr : found;
}

// Takes ":name+" or ":name-" off the front of `rest`.
Feature takeFeature(std::string_view& rest, std::string_view name, bool supported) {
  if (!supported) return Feature::Unsupported;
  if (!rest.starts_with(name) || rest.size() == name.size()) return Feature::Any;
  const char sign = rest[name.size()];
  if (sign != '+' && sign != '-') return Feature::Any;
  rest.remove_prefix(name.size() + 1);
  return sign == '+' ? Feature::On : Feature::Off;
}

std::string spell(std::string_view name, Feature feature) {
  return feature < Feature::Off ? "" : std::string(name) + (feature == Feature::On ? '+' : '-');
}

}  // namespace

std::optional<Target> Target::parse(std::string_view isaName) {
  if (!isaName.starts_with(kTriple)) return std::nullopt;
  std::string_view rest = isaName.substr(kTriple.size());
  const ElfProcessor* processor = findProcessor(&ElfProcessor::name, rest.substr(0, rest.find(':')));
  if (processor == nullptr) return std::nullopt;
  rest.remove_prefix(processor->name.size());
  Target target{std::string(processor->name)};
  target.sramecc = takeFeature(rest, ":sramecc", processor->hasSramecc);
  target.xnack = takeFeature(rest, ":xnack", processor->hasXnack);
  return rest.empty() ? std::optional(target) : std::nullopt;
}

std::optional<Target> Target::ofElf(std::uint32_t flags, std::uint8_t abiVersion) {
  const ElfProcessor* processor = findProcessor(&ElfProcessor::machine, flags & 0xff);
  if (processor == nullptr) return std::nullopt;
  // From code object version 4 on, a feature takes two bits and can be "any".
  if (constexpr std::uint8_t kVersion4 = 2; abiVersion >= kVersion4)
    return Target{std::string(processor->name), static_cast<Feature>(flags >> 10 & 3),
                  static_cast<Feature>(flags >> 8 & 3)};
  const auto bit = [&](bool supported, std::uint32_t mask) {
    if (!supported) return Feature::Unsupported;
    return (flags & mask) != 0 ? Feature::On : Feature::Off;
  };
  return Target{std::string(processor->name), bit(processor->hasSramecc, 0x200),
                bit(processor->hasXnack, 0x100)};
}

std::string Target::isaName() const {
  return std::string(kTriple) + processor + spell(":sramecc", sramecc) + spell(":xnack", xnack);
}

std::uint32_t Target::elfFlags() const {
  const ElfProcessor& known = *findProcessor(&ElfProcessor::name, processor);
  return known.machine | (known.hasXnack ? 1U << 8 : 0) | (known.hasSramecc ? 1U << 10 : 0);
}

bool Target::runsOn(const Target& agent) const {
  const auto agree = [](Feature code, Feature machine) {
    return code < Feature::Off || machine < Feature::Off || code == machine;
  };
  const ElfProcessor* real = findProcessor(&ElfProcessor::name, agent.processor);
  return (processor == agent.processor || (real != nullptr && processor == real->generic)) &&
         agree(sramecc, agent.sramecc) && agree(xnack, agent.xnack);
}

}  // namespace hsareplay::inline rocm
