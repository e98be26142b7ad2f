#include "mock_hsa/device/counter_banks.h"

#include "mock_hsa/device/counter_model.h"
#include "rocm/gpu/counter_events.h"

namespace hsareplay::mock {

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
  if (commands.count > UINT16_MAX) throw Unreachable{request.commands};
  Bank& bank = banks_[agent];
  if (request.operation == CounterPacket::Start)
    return start(bank, loader_.topology().agent(agent), request.commands, commands.count);
  read(bank, commands);
  if (request.operation == CounterPacket::Stop) bank.counts = false;
}

void CounterBanks::start(Bank& bank, const Part& agent, Word commands, Word count) const {
  using Select = CounterCommands::Select;
  const Word selects = reachable_.toHost(commands, sizeof(CounterCommands) + count * sizeof(Select),
                                         ReachableMemory::Use::Read) +
                       sizeof(CounterCommands);
  const std::vector<CounterEvent> events = counterEventsOf(agent.processor());
  bank = {.counts = true, .counters = {}, .given = {}};
  for (const Select& select : std::span(toPointer<const Select>(selects), count)) {
    const auto event = std::ranges::find_if(events, [&](const CounterEvent& one) {
      return one.block->id == select.block && one.select == select.event;
    });
    bank.counters.push_back({select, std::string(event != events.end() ? event->name : "")});
  }
}

void CounterBanks::count(Bank& bank, const Part& agent, const AqlPacket& dispatch) const {
  const Symbol* kernel = loader_.kernelOf(dispatch);
  const DispatchShape shape =
      DispatchShape::of(dispatch, kernel != nullptr && kernel->code.wavefrontSize == 32 ? 32 : 64);
  const Word simds = agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) *
                     agent.number(Domain::Agent, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
  for (auto& [select, name, value] : bank.counters) {
    const Word instances = std::max(select.instances, 1U);
    const std::optional<GivenCounters::Value> given = bank.given.find(name);
    const auto total = static_cast<Word>(
        std::clamp(given ? given->number : modelledCount(name, shape, simds, instances), 0.0, 1e19));
    value += total / instances + (select.instance < total % instances ? 1 : 0);
  }
}

void CounterBanks::read(const Bank& bank, const CounterCommands& commands) const {
  auto* values = toPointer<Word>(reachable_.toHost(
      commands.output, commands.count * sizeof(Word) + sizeof(GivenCounters), ReachableMemory::Use::Write));
  for (std::size_t i = 0; i < commands.count; ++i)
    values[i] = i < bank.counters.size() ? bank.counters[i].value : 0;
  std::memcpy(values + commands.count, &bank.given, sizeof bank.given);
}

}  // namespace hsareplay::mock
