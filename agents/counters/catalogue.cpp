#include "agents/counters/catalogue.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "os/error.h"

namespace hsareplay::agents {
namespace {

// By Expression::Reduction.
constexpr std::string_view kSuffixes[] = {"_sum", "_avr", "_max", "_min"};

// What formulas may name besides counters. Those in small letters are the properties of the driver's
// topology.
constexpr std::pair<std::string_view, GpuProperty> kGpuProperties[] = {
    {"CU_NUM", GpuProperty::ComputeUnits},
    {"SIMD_NUM", GpuProperty::Simds},
    {"SE_NUM", GpuProperty::ShaderEngines},
    {"MAX_WAVE_SIZE", GpuProperty::WaveSize},
    {"simd_count", GpuProperty::Simds},
    {"simd_per_cu", GpuProperty::SimdsPerCu},
    {"num_xcc", GpuProperty::Xccs},
    {"array_count", GpuProperty::Arrays},
    {"simd_arrays_per_engine", GpuProperty::ArraysPerEngine},
    {"wave_front_size", GpuProperty::WaveSize},
    {"max_waves_per_simd", GpuProperty::WavesPerSimd},
    {"lds_size_in_kb", GpuProperty::LdsKibibytes},
};

struct DerivedCounter {
  std::string_view name;
  std::string_view formula;
  std::string_view meaning;
  bool isBasic = true;  // The formulas of the others are read as AMD's are.
};

// In the basic formulas, a hardware counter stands for the sum of its samples. Every XCC has a clock of its
// own, so a counter of GRBM stands for its largest sample, and SE_NUM for the shader engines of one XCC.
//
// Of those with one name, a GPU takes the first whose inputs it has. The definitions are rocprofiler's, under
// the names that RCP used too.
constexpr DerivedCounter kDerivedCounters[] = {
    {"Wavefronts", "SQ_WAVES", "Waves launched"},
    {"VALUInsts", "SQ_INSTS_VALU/SQ_WAVES", "Vector ALU instructions a wave"},
    {"SALUInsts", "SQ_INSTS_SALU/SQ_WAVES", "Scalar ALU instructions a wave"},
    {"VFetchInsts", "(SQ_INSTS_VMEM_RD-TA_FLAT_READ_WAVEFRONTS)/SQ_WAVES",
     "Vector reads a wave, without flat ones"},
    {"VFetchInsts", "SQ_INSTS_TEX_LOAD/SQ_WAVES", "Vector reads a wave, without flat ones"},
    {"SFetchInsts", "SQ_INSTS_SMEM/SQ_WAVES", "Scalar reads a wave"},
    {"VWriteInsts", "(SQ_INSTS_VMEM_WR-TA_FLAT_WRITE_WAVEFRONTS)/SQ_WAVES",
     "Vector writes a wave, without flat ones"},
    {"VWriteInsts", "SQ_INSTS_TEX_STORE/SQ_WAVES", "Vector writes a wave, without flat ones"},
    {"FlatVMemInsts", "(SQ_INSTS_FLAT-SQ_INSTS_FLAT_LDS_ONLY)/SQ_WAVES",
     "Flat instructions a wave that reach memory"},
    {"FlatLDSInsts", "SQ_INSTS_FLAT_LDS_ONLY/SQ_WAVES", "Flat instructions a wave that reach only LDS"},
    {"LDSInsts", "(SQ_INSTS_LDS-SQ_INSTS_FLAT_LDS_ONLY)/SQ_WAVES", "LDS instructions a wave"},
    {"LDSInsts", "SQ_INSTS_LDS/SQ_WAVES", "LDS instructions a wave"},
    {"GDSInsts", "SQ_INSTS_GDS/SQ_WAVES", "GDS instructions a wave"},
    {"VALUUtilization", "100*SQ_THREAD_CYCLES_VALU/(SQ_ACTIVE_INST_VALU*64)", "Active lanes, in percent"},
    {"VALUBusy", "100*SQ_ACTIVE_INST_VALU*4/SIMD_NUM/GRBM_GUI_ACTIVE",
     "Time on vector ALU instructions, in percent"},
    {"SALUBusy", "100*SQ_INST_CYCLES_SALU*4/SIMD_NUM/GRBM_GUI_ACTIVE",
     "Time on scalar ALU instructions, in percent"},
    {"FETCH_SIZE", "TCC_MC_RDREQ*32/1024", "KiB read from memory"},
    {"FETCH_SIZE", "((TCC_EA_RDREQ+TCC_EA1_RDREQ)*64-(TCC_EA_RDREQ_32B+TCC_EA1_RDREQ_32B)*32)/1024",
     "KiB read from memory"},
    {"FETCH_SIZE", "(TCC_EA_RDREQ*64-TCC_EA_RDREQ_32B*32)/1024", "KiB read from memory"},
    {"FETCH_SIZE", "((TCC_EA0_RDREQ+TCC_BUBBLE)*64-TCC_EA0_RDREQ_32B*32)/1024", "KiB read from memory"},
    {"FETCH_SIZE", "(GL2C_EA_RDREQ_32B+GL2C_EA_RDREQ_64B*2+GL2C_EA_RDREQ_96B*3+GL2C_EA_RDREQ_128B*4)*32/1024",
     "KiB read from memory"},
    {"FETCH_SIZE", "(GL2C_EA_RDREQ_32B+GL2C_EA_RDREQ_64B*2+GL2C_EA_RDREQ_128B*4)*32/1024",
     "KiB read from memory"},
    {"FetchSize", "FETCH_SIZE", "KiB read from memory"},
    {"WRITE_REQ_32B", "TCC_MC_WRREQ", "32-byte pieces written to memory"},
    {"WRITE_REQ_32B", "TCC_EA_WRREQ+TCC_EA_WRREQ_64B+TCC_EA1_WRREQ+TCC_EA1_WRREQ_64B",
     "32-byte pieces written to memory"},
    {"WRITE_REQ_32B", "TCC_EA_WRREQ+TCC_EA_WRREQ_64B", "32-byte pieces written to memory"},
    {"WRITE_REQ_32B", "TCC_EA0_WRREQ+TCC_EA0_WRREQ_64B", "32-byte pieces written to memory"},
    {"WRITE_REQ_32B", "GL2C_MC_WRREQ+GL2C_EA_WRREQ_64B", "32-byte pieces written to memory"},
    {"MemWrites32B", "WRITE_REQ_32B", "32-byte pieces written to memory"},
    {"WRITE_SIZE", "WRITE_REQ_32B*32/1024", "KiB written to memory"},
    {"WriteSize", "WRITE_SIZE", "KiB written to memory"},
    {"L2CacheHit", "100*TCC_HIT/(TCC_HIT+TCC_MISS)", "L2 hits, in percent"},
    {"L2CacheHit", "100*GL2C_HIT/(GL2C_HIT+GL2C_MISS)", "L2 hits, in percent"},
    {"CacheHit", "L2CacheHit", "L2 hits, in percent"},
    {"MemUnitBusy", "100*TA_TA_BUSY_max/GRBM_GUI_ACTIVE/SE_NUM",
     "Time that the memory unit works or stalls, in percent"},
    {"MemUnitStalled", "100*TCP_TCP_TA_DATA_STALL_CYCLES_max/GRBM_GUI_ACTIVE/SE_NUM",
     "Time that the memory unit stalls, in percent"},
    {"WriteUnitStalled", "100*TCC_MC_WRREQ_STALL_max/GRBM_GUI_ACTIVE", "Time that writes stall, in percent"},
    {"WriteUnitStalled", "100*TCC_EA_WRREQ_STALL_max/GRBM_GUI_ACTIVE", "Time that writes stall, in percent"},
    {"WriteUnitStalled", "100*TCC_EA0_WRREQ_STALL_max/GRBM_GUI_ACTIVE", "Time that writes stall, in percent"},
    {"WriteUnitStalled", "100*GL2C_MC_WRREQ_STALL_max/GRBM_GUI_ACTIVE", "Time that writes stall, in percent"},
    {"WriteUnitStalled", "100*GL2C_EA_WRREQ_STALL_max/GRBM_GUI_ACTIVE", "Time that writes stall, in percent"},
    {"ALUStalledByLDS", "100*SQ_WAIT_INST_LDS*4/SQ_WAVES/GRBM_GUI_ACTIVE",
     "Time that ALUs wait for LDS, in percent"},
    {"LDSBankConflict", "100*SQ_LDS_BANK_CONFLICT/GRBM_GUI_ACTIVE/CU_NUM",
     "Time lost to LDS bank conflicts, in percent"},
    {"LDSBankConflict", "100*SQC_LDS_BANK_CONFLICT/SQC_LDS_IDX_ACTIVE",
     "LDS time lost to bank conflicts, in percent"},
    {"GPUBusy", "100*GRBM_GUI_ACTIVE/GRBM_COUNT", "Time that the GPU has work, in percent"},
    {"GPU_UTIL", "GPUBusy", "Time that the GPU has work, in percent"},
    {"TA_BUSY_avr", "reduce(TA_TA_BUSY,avr)", "Cycles in which an address unit had work, on average", false},
    {"TA_BUSY_max", "reduce(TA_TA_BUSY,max)", "Cycles in which the busiest address unit had work", false},
    {"TA_BUSY_min", "reduce(TA_TA_BUSY,min)", "Cycles in which the idlest address unit had work", false},
};

Expression samplesOfEvent(const CounterEvent* event) {
  return {.kind = Expression::Kind::Event, .event = event};
}

Expression namedExpression(std::string_view name, Expression inner) {
  return Expression{.kind = Expression::Kind::Named, .name = std::string(name)}.around(std::move(inner));
}

// One sample for each instance in each XCC.
Expression instancesOfEvent(const CounterEvent* event) {
  constexpr unsigned kWithinInstance = Expression::kAllDimensions & ~3U;
  return samplesOfEvent(event).reduced(Expression::Reduction::Sum, kWithinInstance);
}

// An error that already says in which definition it is.
struct UnusableDefinition : Error {
  using Error::Error;
};

}  // namespace

// A few lines of formulas that each name the next twice would otherwise fill the memory or the stack.
struct Catalogue::Search {
  static constexpr unsigned kMostOperands = 500;

  std::set<std::string_view> open;
  unsigned operands = 0;
  bool lacksInput = false;
};

Catalogue::Catalogue(std::string gpuName, const std::vector<std::string>& definitionFiles)
    : gpuName_(std::move(gpuName)) {
  for (const CounterEvent& event : counterEventsOf(Processor::named(gpuName_)))
    own_.push_back({event.name, "", event.meaning, &events_.emplace_back(event), event.isBasic});
  auto derived = 0;
  for (const DerivedCounter& row : kDerivedCounters) {
    if (findCounter(row.name, false) != nullptr) continue;
    const OfferedCounter counter{row.name, row.formula, row.meaning, nullptr, row.isBasic};
    Search search;
    expand(counter, search);
    if (!search.lacksInput) own_.insert(own_.begin() + derived++, counter);
  }
  for (const std::string& file : definitionFiles) read(file, named_);
  // A user's file may build on AMD's.
  if (!definitionFiles.empty()) readInstalled();
}

void Catalogue::read(const std::string& file, Layer& layer) {
  const Processor processor = Processor::named(gpuName_);
  for (CounterDefinition& found : readCounterDefinitions(file, gpuName_)) {
    const CounterDefinition& definition = definitions_.emplace_back(std::move(found));
    OfferedCounter counter{definition.name, definition.formula, definition.meaning, nullptr,
                           false,           &definition};
    if (const CounterBlock* block = findCounterBlock(processor, definition.block))
      counter.event =
          &events_.emplace_back(CounterEvent{definition.name, block, definition.select, definition.meaning});
    layer.emplace(counter.name, counter);
  }
  if (std::ranges::count(files_, file) == 0) files_.push_back(file);
}

void Catalogue::readInstalled() try {
  if (std::exchange(hasLookedForInstalled_, true)) return;
  if (const std::string file = installedCounterDefinitions(); !file.empty()) read(file, installed_);
} catch (const Error& error) {
  problem_ = error.what();
}

std::vector<OfferedCounter> Catalogue::all() {
  readInstalled();
  std::vector<OfferedCounter> counters;
  std::set<std::string_view> names;
  const auto add = [&](const OfferedCounter& counter) {
    const OfferedCounter* meant = findCounter(counter.name, false);
    if (meant == nullptr || (meant->event == nullptr && meant->formula.empty()) ||
        !names.insert(counter.name).second)
      return;
    counters.push_back(*meant);
    counters.back().isBasic = counter.isBasic;
  };
  for (const OfferedCounter& counter : own_) add(counter);
  for (const Layer* layer : {&named_, &installed_}) {
    for (const auto& [name, counter] : *layer) add(counter);
  }
  return counters;
}

const OfferedCounter* Catalogue::findCounter(std::string_view name, bool prefersDefinitions) const {
  if (const auto named = named_.find(name); named != named_.end()) return &named->second;
  const auto own = std::ranges::find(own_, name, &OfferedCounter::name);
  const auto installed = installed_.find(name);
  if (installed != installed_.end() && (prefersDefinitions || own == own_.end())) return &installed->second;
  return own != own_.end() ? &*own : nullptr;
}

std::optional<Expression> Catalogue::findReading(std::string_view name, bool prefersDefinitions) const {
  const auto eventNamed = [&](std::string_view plain) {
    const OfferedCounter* counter = findCounter(plain, prefersDefinitions);
    return counter != nullptr ? counter->event : nullptr;
  };
  for (std::size_t i = 0; i < std::size(kSuffixes); ++i) {
    if (!name.ends_with(kSuffixes[i])) continue;
    if (const CounterEvent* event = eventNamed(name.substr(0, name.size() - kSuffixes[i].size())))
      return instancesOfEvent(event).reduced(static_cast<Expression::Reduction>(i));
  }
  if (const std::size_t bracket = name.find('['); bracket != std::string_view::npos && name.ends_with(']')) {
    std::uint32_t instance = 0;
    const auto [end, error] = std::from_chars(&name[bracket + 1], &name.back(), instance);
    const CounterEvent* event = eventNamed(name.substr(0, bracket));
    if (error != std::errc{} || end != &name.back() || event == nullptr) return std::nullopt;
    return Expression{.kind = Expression::Kind::Element, .number = static_cast<double>(instance)}.around(
        instancesOfEvent(event));
  }
  const std::size_t infix = name.find(kAccumulatedInfix);
  if (infix == std::string_view::npos || !isAccumulator(name.substr(0, infix))) return std::nullopt;
  Expression pair = samplesOfEvent(eventNamed(name.substr(infix + kAccumulatedInfix.size())));
  pair.accumulator = eventNamed(name.substr(0, infix));
  if (pair.event == nullptr || pair.accumulator == nullptr || pair.event->block != pair.accumulator->block)
    return std::nullopt;
  return pair;
}

std::optional<Expression> Catalogue::findName(std::string_view name, Search& search,
                                              bool prefersDefinitions) const {
  const OfferedCounter* counter = findCounter(name, prefersDefinitions);
  std::optional<Expression> reading = findReading(name, prefersDefinitions);
  // The installed file spells out NAME_max and its kin, and must not change what they mean in our own set.
  if (reading && (counter == nullptr || (!prefersDefinitions && !named_.contains(name))))
    return namedExpression(name, std::move(*reading));
  if (counter == nullptr) return std::nullopt;
  if (counter->event != nullptr)
    return namedExpression(name, samplesOfEvent(counter->event).reduced(Expression::Reduction::Sum));
  return namedExpression(name, expand(*counter, search));
}

std::optional<Expression> Catalogue::findInput(std::string_view name, bool isPerSample,
                                               Search& search) const {
  const OfferedCounter* counter = findCounter(name, isPerSample);
  if (const CounterEvent* event = counter != nullptr ? counter->event : nullptr) {
    if (isPerSample) return samplesOfEvent(event);
    if (event->block->id == HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_GRBM)
      return samplesOfEvent(event).reduced(Expression::Reduction::Most);
  }
  const auto* property =
      std::ranges::find_if(kGpuProperties, [&](const auto& one) { return one.first == name; });
  if (property == std::end(kGpuProperties)) return findName(name, search, isPerSample);
  const bool isOfOneXcc = !isPerSample && property->second == GpuProperty::ShaderEngines;
  return Expression{.kind = Expression::Kind::Property,
                    .property = isOfOneXcc ? GpuProperty::EnginesPerXcc : property->second};
}

Expression Catalogue::expand(const OfferedCounter& counter, Search& search) const try {
  if (counter.formula.empty())
    throw Error(fmt::format("hsareplay knows no block {} of {}", counter.definition->block, gpuName_));
  if (!search.open.insert(counter.name).second) throw Error("it is defined by itself");
  const auto resolve = [&](std::string_view name) {
    std::optional<Expression> input = findInput(name, !counter.isBasic, search);
    if (!input && counter.definition != nullptr)
      throw Error(
          fmt::format("its formula names '{}', which hsareplay does not know for {}", name, gpuName_));
    search.lacksInput = search.lacksInput || !input;
    return std::move(input).value_or(Expression{});
  };
  Expression expression = parseFormula(counter.formula, resolve, [&] {
    if (++search.operands > Search::kMostOperands)
      throw Error(fmt::format("written out, the formula has more than {} operands", Search::kMostOperands));
  });
  search.open.erase(counter.name);
  return expression;
} catch (const UnusableDefinition&) {
  throw;
} catch (const Error& error) {
  if (counter.definition == nullptr) throw;
  throw UnusableDefinition(fmt::format("{}: {}: {}", counter.definition->place, counter.name, error.what()));
}

std::optional<Expression> Catalogue::find(std::string_view name) {
  Search search;
  if (std::optional<Expression> found = findName(name, search, false)) return found;
  readInstalled();
  return findName(name, search, false);
}

}  // namespace hsareplay::agents
