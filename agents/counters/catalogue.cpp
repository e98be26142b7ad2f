#include "agents/counters/catalogue.h"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace hsareplay::agents {
namespace {

// By reading's kind.
constexpr std::string_view kSuffixes[] = {"_sum", "_avr", "_max", "_min"};

// What formulas may name besides counters.
constexpr std::string_view kDeviceConstants[] = {"CU_NUM", "SIMD_NUM", "SE_NUM"};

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
    {"FETCH_SIZE", "(TCC_EA0_RDREQ*128-TCC_EA0_RDREQ_32B*96)/1024", "KiB read from memory"},
    {"FETCH_SIZE", "(GL2C_EA_RDREQ_32B+GL2C_EA_RDREQ_64B*2+GL2C_EA_RDREQ_96B*3+GL2C_EA_RDREQ_128B*4)*32/1024",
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
    {"ALUStalledByLDS", "100*SQ_WAIT_INST_LDS*4/SQ_WAVES/GRBM_GUI_ACTIVE",
     "Time that ALUs wait for LDS, in percent"},
    {"LDSBankConflict", "100*SQ_LDS_BANK_CONFLICT/GRBM_GUI_ACTIVE/CU_NUM",
     "Time lost to LDS bank conflicts, in percent"},
    {"LDSBankConflict", "100*SQC_LDS_BANK_CONFLICT/SQC_LDS_IDX_ACTIVE",
     "LDS time lost to bank conflicts, in percent"},
    {"GPUBusy", "100*GRBM_GUI_ACTIVE/GRBM_COUNT", "Time that the GPU has work, in percent"},
    {"GPU_UTIL", "GPUBusy", "Time that the GPU has work, in percent"},
};

struct Evaluation {
  std::string_view rest;
  const std::function<double(std::string_view)>& valueOf;

  bool take(char symbol) {
    const bool isNext = rest.starts_with(symbol);
    rest.remove_prefix(isNext ? 1 : 0);
    return isNext;
  }

  double sum() {
    for (double value = product();;) {
      const bool adds = take('+');
      if (!adds && !take('-')) return value;
      value += adds ? product() : -product();
    }
  }

  double product() {
    for (double value = operand();;) {
      const bool multiplies = take('*');
      if (!multiplies && !take('/')) return value;
      const double other = operand();
      value = multiplies ? value * other : other != 0 ? value / other : 0;
    }
  }

  double operand() {
    if (take('(')) {
      const double value = sum();
      take(')');
      return value;
    }
    const std::string_view word = rest.substr(0, rest.find_first_of("+-*/)"));
    rest.remove_prefix(word.size());
    unsigned number = 0;
    return std::from_chars(word.data(), word.data() + word.size(), number).ec == std::errc{} ? number
                                                                                             : valueOf(word);
  }
};

}  // namespace

std::optional<double> CounterReading::from(const std::vector<double>& instances) const {
  if (instance >= instances.size()) return std::nullopt;
  const double sum = std::accumulate(instances.begin(), instances.end(), 0.0);
  switch (kind) {
    case Sum: return sum;
    case Average: return sum / static_cast<double>(instances.size());
    case Most: return std::ranges::max(instances);
    case Least: return std::ranges::min(instances);
    case Instance: break;
  }
  return instances[instance];
}

Catalogue::Catalogue(Processor processor) : events_(counterEventsOf(processor)) {
  for (const DerivedCounter& counter : kDerivedCounters) {
    if (findDerived(counter.name) == nullptr && eventsInFormula(counter.formula)) derived_.push_back(counter);
  }
}

std::vector<std::string> Catalogue::names() const {
  std::vector<std::string> all;
  all.reserve(derived_.size());
  for (const DerivedCounter& counter : derived_) all.emplace_back(counter.name);
  for (const CounterEvent& event : events_) {
    all.emplace_back(event.name);
    for (const std::string_view suffix : kSuffixes) {
      if (event.block->hasInstances) all.push_back(std::string(event.name).append(suffix));
    }
  }
  return all;
}

std::optional<CounterReading> Catalogue::findReading(std::string_view name) const {
  CounterReading reading;
  const auto* suffix =
      std::ranges::find_if(kSuffixes, [&](std::string_view one) { return name.ends_with(one); });
  if (suffix != std::end(kSuffixes)) {
    reading.kind = static_cast<CounterReading::Kind>(suffix - std::begin(kSuffixes));
    name.remove_suffix(suffix->size());
  } else if (const std::size_t bracket = name.find('[');
             bracket != std::string_view::npos && name.ends_with(']')) {
    const auto [end, error] = std::from_chars(&name[bracket + 1], &name.back(), reading.instance);
    if (error != std::errc{} || end != &name.back()) return std::nullopt;
    reading.kind = CounterReading::Instance;
    name = name.substr(0, bracket);
  }
  const auto event = std::ranges::find(events_, name, &CounterEvent::name);
  if (event == events_.end()) return std::nullopt;
  reading.event = &*event;
  return reading;
}

const DerivedCounter* Catalogue::findDerived(std::string_view name) const {
  const auto found = std::ranges::find(derived_, name, &DerivedCounter::name);
  return found != derived_.end() ? &*found : nullptr;
}

std::optional<Catalogue::Events> Catalogue::eventsFor(std::string_view name) const {
  if (const DerivedCounter* counter = findDerived(name)) return eventsInFormula(counter->formula);
  const std::optional<CounterReading> reading = findReading(name);
  return reading ? std::optional(Events{reading->event}) : std::nullopt;
}

std::optional<Catalogue::Events> Catalogue::eventsInFormula(std::string_view formula) const {
  Events all;
  bool isKnown = true;
  evaluate(formula, [&](std::string_view name) {
    if (std::optional<Events> events = eventsFor(name)) {
      all.merge(*events);
    } else if (std::ranges::count(kDeviceConstants, name) == 0) {
      isKnown = false;
    }
    return 1;
  });
  return isKnown ? std::optional(all) : std::nullopt;
}

double evaluate(std::string_view formula, const std::function<double(std::string_view name)>& valueOf) {
  return Evaluation{formula, valueOf}.sum();
}

}  // namespace hsareplay::agents
