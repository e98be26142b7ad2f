#include "mock_hsa/pal/gpu.h"

#include <algorithm>
#include <utility>

#include "rocm/rgp/tokens.h"

namespace hsareplay::pal {
namespace {

using rgp::U32;

constexpr Word kHertz = 1'000'000'000;
constexpr Word kCyclesOfDispatch = 1000;
constexpr Word kCyclesOfRound = 512;
constexpr Word kCyclesOfBarrier = 200;

constexpr U32 kSqBlock = 6;
constexpr U32 kWavesEvent = 4;

// An RGP file has room for this many shader engines.
constexpr Word kMostEngines = 32;

}  // namespace

Gpu::Gpu(GpuProperties properties)
    : properties_(std::move(properties)), processor_(Processor::named(properties_.name)) {
  properties_.engines = std::clamp<Word>(properties_.engines, 1, kMostEngines);
  properties_.computeUnits = std::clamp<Word>(properties_.computeUnits, 1, 32 * kMostEngines);
  properties_.simdsPerCu = std::clamp<Word>(properties_.simdsPerCu, 1, 4);
}

void Gpu::run(std::vector<Command> commands) {
  const Word simds = properties_.computeUnits * properties_.simdsPerCu;
  for (Command& command : commands) {
    command.start = cycle_;
    // The thread trace's longest step of time has 36 bits.
    if (command.kind == Command::Dispatch)
      cycle_ +=
          kCyclesOfDispatch + kCyclesOfRound * std::min<Word>((command.waves + simds - 1) / simds, 1 << 24);
    if (command.kind == Command::Barrier) cycle_ += kCyclesOfBarrier;
    command.end = cycle_;
    const bool wasTracing = isTracing_;
    isTracing_ = command.kind == Command::StartTrace || (isTracing_ && command.kind != Command::StopTrace);
    if (wasTracing || isTracing_) traced_.push_back(std::move(command));
  }
}

void Gpu::reset() {
  isTracing_ = false;
  traced_.clear();
}

U32 Gpu::instancesOf(U32 block) const {
  constexpr Word kChannels = 16;
  const auto* found = std::ranges::find(kCounterBlocks, block, &CounterBlock::id);
  if (found == std::end(kCounterBlocks) ||
      (processor_.isRdna() ? found->name == "TCC" : found->name.starts_with("GL")))
    return 0;
  return static_cast<U32>(
      std::array{Word{1}, properties_.engines, properties_.computeUnits, kChannels}.at(found->scope));
}

rgp::AsicInfo Gpu::asicInfo() const {
  constexpr U32 kDiscrete = 2;
  const bool isRdna = processor_.isRdna();
  const auto cus =
      static_cast<U32>((properties_.computeUnits + properties_.engines - 1) / properties_.engines);
  rgp::AsicInfo info{.shaderHertz = kHertz,
                     .memoryHertz = kHertz,
                     .vgprsPerSimd = processor_.vgprsPerSimd,
                     .sgprsPerSimd = isRdna ? 2048U : 800U,
                     .shaderEngines = static_cast<U32>(properties_.engines),
                     .cusPerEngine = cus,
                     .simdsPerCu = static_cast<U32>(properties_.simdsPerCu),
                     .wavesPerSimd = processor_.wavesPerSimd,
                     .leastVgprs = 4,
                     .vgprGranule = processor_.vgprGranule,
                     .leastSgprs = isRdna ? 128U : 16U,
                     .sgprGranule = isRdna ? 128U : 16U,
                     .hardwareContexts = 8,
                     .gpuType = kDiscrete,
                     .gfxLevel = processor_.rgpLevel,
                     .ldsBytes = processor_.ldsBytes(),
                     .ticksPerSecond = kHertz / kCyclesPerTick,
                     .mostShaderHertz = kHertz,
                     .mostMemoryHertz = kHertz,
                     .ldsGranule = processor_.ldsGranule};
  properties_.name.copy(info.name.data(), info.name.size() - 1);
  const U32 inFirst = std::min(isRdna || cus > 16 ? (cus + 1) / 2 : cus, 16U);
  for (auto& arrays : std::span(info.cuMasks).first(properties_.engines))
    arrays = {static_cast<std::uint16_t>((1U << inFirst) - 1),
              static_cast<std::uint16_t>((1U << std::min(cus - inFirst, 16U)) - 1)};
  return info;
}

Word Gpu::wavesOn(U32 engine, const Command& command) const {
  return command.waves / properties_.engines + (engine < command.waves % properties_.engines ? 1 : 0);
}

// One wave stands for an engine's share of each dispatch. A stream that is too long ends after a whole
// command.
bool Gpu::addStream(rgp::RgpFile& file, U32 engine, Word limit) const {
  const U32 version = processor_.sqttVersion;
  rgp::TokenWriter tokens(version);
  std::size_t fitting = tokens.size();
  for (const Command& command : traced_) {
    tokens.marker(command.words);
    const bool hasWave = wavesOn(engine, command) > 0;
    if (hasWave) tokens.waveStart();
    if (command.end > command.start) tokens.advanceTo(command.end - traced_.front().start);
    if (hasWave) tokens.waveEnd();
    if (tokens.size() > limit) break;
    fitting = tokens.size();
  }
  const bool fits = fitting == tokens.size();
  file.streams.push_back({{engine, version}, std::move(tokens).finish(fitting)});
  return fits;
}

// Only the waves are known; every other counter stays at 0.
bool Gpu::addCounters(rgp::RgpFile& file, const SampleConfig& config) const {
  if (config.counters.empty() || traced_.empty()) return true;
  const Word start = traced_.front().start;
  const Word interval = std::max(config.counterInterval, 1U);
  const Word wanted = (traced_.back().end - start) / interval + 1;
  const Word samples = std::min(wanted, config.counterBytes / (sizeof(Word) + 2 * config.counters.size()));
  file.counterInterval = config.counterInterval;
  for (Word i = 1; i <= samples; ++i) file.counterTimes.push_back((start + i * interval) / kCyclesPerTick);
  for (const auto& [block, instance, event] : config.counters) {
    std::vector<U32> values(samples);
    for (const Command& command : traced_) {
      if (const Word sample = (command.start - start) / interval;
          block == kSqBlock && event == kWavesEvent && sample < samples)
        values[sample] =
            static_cast<U32>(std::min<Word>(values[sample] + wavesOn(instance, command), 0xffff));
    }
    file.counters.push_back({{block, instance, event}, std::move(values)});
  }
  return samples == wanted;
}

bool Gpu::describe(rgp::RgpFile& file, const SampleConfig& config) const {
  file.gpu = asicInfo();
  file.api.start = static_cast<U32>(config.firstDispatch);
  file.api.end =
      file.api.start + static_cast<U32>(std::ranges::count(traced_, Command::Dispatch, &Command::kind));
  file.api.tracesInstructions = config.wantsInstructions ? 1 : 0;
  file.api.engineMask = config.engineMask;
  bool fits = addCounters(file, config);
  for (U32 engine = 0; engine < properties_.engines; ++engine)
    fits = addStream(file, engine, config.bytesPerEngine) && fits;
  return fits;
}

}  // namespace hsareplay::pal
