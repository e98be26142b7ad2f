#include "agents/rgp/description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mock_hsa/pal/gpu.h"
#include "os/error.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

std::uint32_t within32Bits(Word value, Word least) {
  if (value < least || value > UINT32_MAX)
    throw Error(fmt::format("it must be from {} to {}", least, UINT32_MAX));
  return static_cast<std::uint32_t>(value);
}

std::uint32_t megabytesIn(std::string_view text) {
  constexpr Word kMegabyte = 1 << 20;
  const Word bytes = parseSize(text);
  if (bytes == 0 || bytes % kMegabyte != 0)
    throw Error("it must be whole megabytes with their unit, as in 256M or 4G");
  return within32Bits(bytes / kMegabyte, 1);
}

RgpSettings::Window windowIn(const std::string& text) {
  const std::size_t colon = text.find(':');
  RgpSettings::Window window;
  if (colon != 0) window.first = parseCount(text.substr(0, colon));
  if (colon != text.size() - 1) window.last = parseCount(text.substr(colon + 1));
  if (window.first == 0) throw Error("dispatches count from 1");
  if (window.last.value_or(window.first) < window.first)
    throw Error(fmt::format("the window {} is empty: it ends before it starts", text));
  return window;
}

std::vector<RgpSettings::Window> windowsIn(std::string_view text) {
  std::vector<RgpSettings::Window> windows;
  for (const std::string& word : wordsIn(text)) {
    const RgpSettings::Window window = windowIn(word);
    if (!windows.empty() && windows.back().last.value_or(window.first) >= window.first)
      throw Error(fmt::format("the window {} starts before the one in front of it has ended", word));
    windows.push_back(window);
  }
  if (windows.empty()) throw Error("it names no window; write FIRST:LAST");
  return windows;
}

// BLOCK:EVENT or BLOCK[INSTANCE]:EVENT
pal::CounterId streamedCounterIn(const std::string& text) {
  const std::size_t colon = text.find(':');
  const std::size_t bracket = std::min(text.find('['), colon);
  const auto* block =
      std::ranges::find(pal::kCounterBlocks, text.substr(0, bracket), &pal::CounterBlock::name);
  if (colon == std::string::npos || block == std::end(pal::kCounterBlocks) ||
      (bracket < colon && text[colon - 1] != ']')) {
    std::vector<std::string_view> names;
    for (const pal::CounterBlock& known : pal::kCounterBlocks) names.push_back(known.name);
    throw Error(fmt::format("'{}' is not BLOCK:EVENT or BLOCK[INSTANCE]:EVENT, with one of {}", text,
                            fmt::join(names, ", ")));
  }
  pal::CounterId id{.block = block->id, .event = within32Bits(parseCount(text.substr(colon + 1)), 0)};
  if (bracket < colon)
    id.instance = within32Bits(parseCount(text.substr(bracket + 1, colon - bracket - 2)), 0);
  return id;
}

}  // namespace

void RgpSettings::apply(std::string_view option, const char* value) {
  if (option == "--rgp-window") windows = windowsIn(value);
  if (option == "--rgp-prepare") parameters.preparation = parseCount(value);
  if (option == "--rgp-queue") queue = within32Bits(parseCount(value), 1);
  if (option == "--rgp-idle") idle = std::max<Word>(parseTime(value), 1);
  if (option == "--rgp-se-mask") parameters.engineMask = within32Bits(parseCount(value), 0);
  if (option == "--rgp-instructions") parameters.wantsInstructions = parseSwitch(value);
  if (option == "--rgp-memory") parameters.megabytesPerEngine = megabytesIn(value);
  if (option == "--rgp-counter-memory") parameters.counterMegabytes = megabytesIn(value);
  if (option == "--rgp-counter-interval") parameters.counterInterval = within32Bits(parseCount(value), 32);
  if (option == "--rgp-fault") faults = pal::PalFault::parse(value);
  if (option != "--rgp-counters") return;
  for (const std::string& word : wordsIn(value)) parameters.counters.push_back(streamedCounterIn(word));
}

AgentDescription describeRgpAgent() {
  const auto prepare = [](const OptionValues& options, const GpuNames& /*gpus*/, AgentSetup& setup) {
    const auto settings = readSettings<RgpSettings>(options);
    if (!settings.windows.empty()) setup.awaitedDispatch = {settings.windows.back().first, "--rgp-window"};
  };
  return {.name = "rgp",
          .settings = RgpSettings::kAll,
          .files = {files::kCapture, "capture-*.rgp"},
          .prepare = prepare};
}

}  // namespace hsareplay::agents
