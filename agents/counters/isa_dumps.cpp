#include "agents/counters/isa_dumps.h"

#include <fmt/core.h>

#include "agents/counters/description.h"
#include "os/error.h"
#include "os/text/printable.h"
#include "rocm/code/disassembler.h"

namespace hsareplay::agents {
namespace {

// The kernel's number keeps it unique.
std::string isaFileNameOf(const Kernel& kernel) {
  constexpr std::size_t kLongestName = 160;
  std::string name = kernel.symbol.substr(0, kLongestName);
  std::ranges::replace_if(name, [](unsigned char c) { return c > 'z' || std::isalnum(c) == 0; }, '_');
  return fmt::format("{}/{}-{}.isa", files::kIsaFolder, kernel.id, name);
}

}  // namespace

void dumpIsa(const output::OutputFolder& folder, const Kernel& kernel, const Device& gpu) try {
  const ElfView::Code code = kernel.image ? ElfView(*kernel.image).function(kernel.symbol) : ElfView::Code{};
  if (code.bytes.empty()) throw Error("their code is not present, as in a replay of a trace without it");
  std::string text = fmt::format("; {}\n; {}\n", printable(kernel.name), printable(gpu.name));
  for (auto& [address, bytes, instruction, target] : Disassembler(gpu.name).all(code)) {
    if (instruction.empty()) instruction = "<not an instruction>";
    if (target) instruction += fmt::format(" <{:#x}>", *target);
    text += fmt::format("  {:<59} // {:012X}:", instruction, address);
    for (std::size_t i = 0; i < bytes.size() / sizeof(std::uint32_t); ++i)
      text += fmt::format(" {:08X}", elementOf(bytes, Type::U32, i));
    text += '\n';
  }
  folder.create(isaFileNameOf(kernel)).writeAt(0, bytesOf(text));
} catch (const Error& error) {
  warnOnce(fmt::format("some kernels have no ISA dump: {}", error.what()));
}

}  // namespace hsareplay::agents
