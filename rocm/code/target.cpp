#include "rocm/code/target.h"

#include "rocm/gpu/processor.h"

namespace hsareplay::inline rocm {
namespace {

using Feature = Target::Feature;

constexpr std::string_view kTriple = "amdgcn-amd-amdhsa--";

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
  const Processor* processor = Processor::find(rest.substr(0, rest.find(':')));
  if (processor == nullptr) return std::nullopt;
  rest.remove_prefix(processor->name.size());
  Target target{std::string(processor->name)};
  target.sramecc = takeFeature(rest, ":sramecc", processor->has(Processor::kSramecc));
  target.xnack = takeFeature(rest, ":xnack", processor->has(Processor::kXnack));
  return rest.empty() ? std::optional(target) : std::nullopt;
}

std::optional<Target> Target::ofElf(std::uint32_t flags, std::uint8_t abiVersion) {
  const Processor* processor = Processor::findByElfFlags(flags);
  if (processor == nullptr) return std::nullopt;
  // From code object version 4 on, a feature takes two bits and can be "any".
  if (constexpr std::uint8_t kVersion4 = 2; abiVersion >= kVersion4)
    return Target{std::string(processor->name), static_cast<Feature>(flags >> 10 & 3),
                  static_cast<Feature>(flags >> 8 & 3)};
  const auto bit = [&](bool supported, std::uint32_t mask) {
    if (!supported) return Feature::Unsupported;
    return (flags & mask) != 0 ? Feature::On : Feature::Off;
  };
  return Target{std::string(processor->name), bit(processor->has(Processor::kSramecc), 0x200),
                bit(processor->has(Processor::kXnack), 0x100)};
}

std::string Target::isaName() const {
  return std::string(kTriple) + processor + spell(":sramecc", sramecc) + spell(":xnack", xnack);
}

std::uint32_t Target::elfFlags() const {
  const Processor known = Processor::named(processor);
  return known.elfMachine | (known.has(Processor::kXnack) ? 1U << 8 : 0) |
         (known.has(Processor::kSramecc) ? 1U << 10 : 0);
}

std::optional<Target> Target::generic() const {
  const Processor* own = Processor::find(processor);
  const Processor* family = own != nullptr ? Processor::find(own->generic) : nullptr;
  if (family == nullptr) return std::nullopt;
  return Target{std::string(family->name), family->has(Processor::kSramecc) ? sramecc : Feature::Unsupported,
                family->has(Processor::kXnack) ? xnack : Feature::Unsupported};
}

bool Target::runsOn(const Target& agent) const {
  const auto agree = [](Feature code, Feature machine) {
    return code < Feature::Off || machine < Feature::Off || code == machine;
  };
  const Processor* real = Processor::find(agent.processor);
  return (processor == agent.processor || (real != nullptr && processor == real->generic)) &&
         agree(sramecc, agent.sramecc) && agree(xnack, agent.xnack);
}

}  // namespace hsareplay::inline rocm
