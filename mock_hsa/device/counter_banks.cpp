#include "mock_hsa/device/counter_banks.h"

#include <hsa/hsa.h>

#include <cmath>
#include <cstring>
#include <string_view>

#include "rocm/aql.h"

namespace hsareplay::mock {
namespace {

// What a dispatch adds to each hardware counter when the user gives no value. No instruction runs, so apart
// from the waves the values are made up, to be plausible and repeatable. docs/counters.md has the figures.

struct DispatchShape {
  Word items = 0;
  Word waves = 0;
  bool usesLds = false;
};

enum class Per : std::uint8_t { Wave, WaveWithLds, Item, Cycle };

struct Rate {
  std::string_view counter;
  Per unit;
  double count;
};

// Each item reads eight bytes and writes four, and half of the accesses hit L2.
constexpr Rate kRates[] = {
    {"GRBM_COUNT", Per::Cycle, 1},
    {"GRBM_GUI_ACTIVE", Per::Cycle, 1},
    {"SQ_CYCLES", Per::Cycle, 1},
    {"TCC_CYCLE", Per::Cycle, 1},
    {"SQ_BUSY_CYCLES", Per::Cycle, 1},
    {"TA_TA_BUSY", Per::Cycle, 0.5},
    {"SQ_WAVES", Per::Wave, 1},
    {"SQ_ITEMS", Per::Item, 1},
    {"SQ_WAVE_CYCLES", Per::Wave, 128},
    {"SQ_WAIT_ANY", Per::Wave, 32},
    {"SQ_WAIT_INST_ANY", Per::Wave, 8},
    {"SQ_INSTS", Per::Wave, 96},
    {"SQ_INSTS_VALU", Per::Wave, 64},
    {"SQ_ACTIVE_INST_VALU", Per::Wave, 64},
    {"SQ_THREAD_CYCLES_VALU", Per::Item, 64},
    {"SQ_INSTS_SALU", Per::Wave, 16},
    {"SQ_INST_CYCLES_SALU", Per::Wave, 16},
    {"SQ_INSTS_SMEM", Per::Wave, 4},
    {"SQ_INSTS_BRANCH", Per::Wave, 2},
    {"SQ_INSTS_VMEM", Per::Wave, 3},
    {"SQ_INSTS_VMEM_RD", Per::Wave, 2},
    {"SQ_INSTS_TEX_LOAD", Per::Wave, 2},
    {"SQ_INSTS_VMEM_WR", Per::Wave, 1},
    {"SQ_INSTS_TEX_STORE", Per::Wave, 1},
    {"SQ_INSTS_LDS", Per::WaveWithLds, 4},
    {"SQC_LDS_IDX_ACTIVE", Per::WaveWithLds, 8},
    {"TCC_REQ", Per::Item, 24. / 64},
    {"TCC_READ", Per::Item, 16. / 64},
    {"TCC_WRITE", Per::Item, 8. / 64},
    {"TCC_HIT", Per::Item, 12. / 64},
    {"TCC_MISS", Per::Item, 12. / 64},
    {"GL2C_HIT", Per::Item, 12. / 64},
    {"GL2C_MISS", Per::Item, 12. / 64},
    {"TCC_MC_RDREQ", Per::Item, 8. / 32},
    {"TCC_EA_RDREQ", Per::Item, 8. / 64},
    {"TCC_EA0_RDREQ", Per::Item, 8. / 128},
    {"TCC_BUBBLE", Per::Item, 8. / 128},
    {"GL2C_EA_RDREQ", Per::Item, 8. / 64},
    {"GL2C_MC_RDREQ", Per::Item, 8. / 64},
    {"GL2C_EA_RDREQ_64B", Per::Item, 8. / 64},
    {"TCC_MC_WRREQ", Per::Item, 4. / 32},
    {"TCC_EA_WRREQ", Per::Item, 4. / 64},
    {"TCC_EA_WRREQ_64B", Per::Item, 4. / 64},
    {"TCC_EA0_WRREQ", Per::Item, 4. / 64},
    {"TCC_EA0_WRREQ_64B", Per::Item, 4. / 64},
    {"GL2C_MC_WRREQ", Per::Item, 4. / 64},
    {"GL2C_EA_WRREQ", Per::Item, 4. / 64},
    {"GL2C_EA_WRREQ_64B", Per::Item, 4. / 64},
};

constexpr double kCyclesToLaunch = 1000;
constexpr double kCyclesPerRound = 512;

DispatchShape shapeOf(const AqlPacket& dispatch, Word waveSize) {
  const DispatchSizes sizes = DispatchSizes::of(dispatch);
  DispatchShape shape{.items = sizes.items(), .usesLds = sizes.groupBytes > 0};
  // In each dimension a group is whole, or is the part that is left at the grid's edge.
  for (unsigned atEdge = 0; atEdge < 8; ++atEdge) {
    Word groups = 1;
    Word items = 1;
    for (unsigned axis = 0; axis < 3; ++axis) {
      const Word grid = sizes.grid.at(axis);
      const Word group = std::max<Word>(sizes.group.at(axis), 1);
      const bool isPart = (atEdge >> axis & 1) != 0;
      groups *= isPart ? 1 : grid / group;
      items *= isPart ? grid % group : group;
    }
    shape.waves += groups * ((items + waveSize - 1) / waveSize);
  }
  return shape;
}

// Summed over the block's instances in all XCCs.
double modelledCount(std::string_view counter, const DispatchShape& shape, Word simds, Word instances) {
  const Rate* rate = std::ranges::find(kRates, counter, &Rate::counter);
  if (rate == std::end(kRates)) return 0;
  const auto waves = static_cast<double>(shape.waves);
  switch (rate->unit) {
    case Per::Wave: return rate->count * waves;
    case Per::WaveWithLds: return shape.usesLds ? rate->count * waves : 0;
    case Per::Item: return std::ceil(rate->count * static_cast<double>(shape.items));
    case Per::Cycle: break;
  }
  const double rounds = std::ceil(waves / static_cast<double>(std::max<Word>(simds, 1)));
  return rate->count * (kCyclesToLaunch + kCyclesPerRound * rounds) * static_cast<double>(instances);
}

}  // namespace

void CounterBanks::apply(Word agent, const AqlPacket& packet, const GivenCounters& given) {
  if (packet.isDispatch()) {
    const auto bank = banks_.find(agent);
    if (bank == banks_.end() || !bank->second.counts) return;
    bank->second.given = given;
    return count(bank->second, loader_.topology().agent(agent), packet);
  }
  if (!CounterPacket::is(packet)) return;
  const auto request = std::bit_cast<CounterPacket>(packet.words);
  const auto commands = *toPointer<const CounterCommands>(
      reachable_.toHost(request.commands, sizeof(CounterCommands), ReachableMemory::Use::Read));
  const Selects selects = selectsAt(request.commands, commands.count);
  Bank& bank = banks_[agent];
  if (request.operation == CounterPacket::Start) {
    bank = {.counts = true, .counters = {}, .given = {}};
    for (const CounterCommands::Select& select : selects)
      bank.counters.push_back(
          {select, {select.name.data(), ::strnlen(select.name.data(), select.name.size())}});
    return;
  }
  read(bank, selects, commands.output);
  if (request.operation == CounterPacket::Stop) bank.counts = false;
}

// The program may have overwritten the buffer.
CounterBanks::Selects CounterBanks::selectsAt(Word commands, Word count) const {
  using Select = CounterCommands::Select;
  if (count > UINT16_MAX) throw Unreachable{commands};
  const Word start = reachable_.toHost(commands, sizeof(CounterCommands) + count * sizeof(Select),
                                       ReachableMemory::Use::Read);
  const Selects selects(toPointer<const Select>(start + sizeof(CounterCommands)), count);
  for (const Select& select : selects) {
    if (select.instance >= select.instances || select.samples() > UINT16_MAX) throw Unreachable{commands};
  }
  return selects;
}

void CounterBanks::count(Bank& bank, const Part& agent, const AqlPacket& dispatch) const {
  const Symbol* kernel = loader_.kernelOf(dispatch);
  const DispatchShape shape =
      shapeOf(dispatch, kernel != nullptr && kernel->code.wavefrontSize == 32 ? 32 : 64);
  const Word simds = agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) *
                     agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
  for (auto& [select, name, total] : bank.counters) {
    const std::optional<GivenCounters::Value> given = name.empty() ? std::nullopt : bank.given.find(name);
    const double modelled =
        select.isModelled != 0 ? modelledCount(name, shape, simds, Word{select.instances} * select.xccs) : 0;
    total += static_cast<Word>(std::clamp(given ? given->number : modelled, 0.0, 1e19));
  }
}

void CounterBanks::read(const Bank& bank, Selects selects, Word output) const {
  const Word start =
      reachable_.toHost(output, CounterCommands::outputBytesFor(selects), ReachableMemory::Use::Write);
  std::memcpy(toPointer<void>(start), &bank.given, sizeof bank.given);
  auto* value = toPointer<Word>(start + sizeof bank.given);
  for (std::size_t i = 0; i < selects.size(); ++i) {
    const CounterCommands::Select select = selects[i];
    const Word total = i < bank.counters.size() ? bank.counters[i].total : 0;
    const Word shares = select.instances * select.samples();
    for (Word sample = 0; sample < select.samples(); ++sample)
      *value++ = total / shares + (sample * select.instances + select.instance < total % shares ? 1 : 0);
  }
}

}  // namespace hsareplay::mock
