#include "mock_hsa/aqlprofile/counter_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "os/error.h"
#include "rocm/counters/definitions.h"
#include "rocm/gpu/counter_events.h"

namespace hsareplay::mock {
namespace {

thread_local std::array<char, 160> tProfileError{};

// The user gives values by name, so the device needs the names of events that it has no model of.
std::string definedNameOf(const Processor& processor, const CounterBlock& block, unsigned select,
                          const std::string& rocmFolder) {
  static constinit std::mutex mutex;
  // Never freed, since a profiler still works while the process exits.
  static constinit std::map<std::string_view, std::vector<CounterDefinition>>* byProcessor = nullptr;
  const std::lock_guard lock(mutex);
  if (byProcessor == nullptr) byProcessor = new std::remove_pointer_t<decltype(byProcessor)>;
  const auto [place, isNew] = byProcessor->try_emplace(processor.name);
  if (isNew) {
    const char* named = std::getenv(kCounterDefinitionsVariable);
    for (const std::string& file :
         {std::string(named != nullptr ? named : ""), installedCounterDefinitions(rocmFolder)}) {
      if (file.empty()) continue;
      try {
        std::ranges::move(readCounterDefinitions(file, processor.name), std::back_inserter(place->second));
      } catch (const Error& error) {
        fmt::print(stderr, "hsareplay: some counters cannot take the values given for them: {}\n",
                   error.what());
      }
    }
  }
  const auto found = std::ranges::find_if(place->second, [&](const CounterDefinition& definition) {
    return definition.block == block.name && definition.select == select;
  });
  return found != place->second.end() ? found->name : std::string();
}

}  // namespace

void ProfiledGpu::requireCounters() const {
  requireForProfile(!blocks_.empty(), "the mock runtime knows no counters of that agent");
}

const CounterBlock* ProfiledGpu::findBlock(const aqlprofile::Event& event) const {
  requireCounters();
  constexpr unsigned kSelects = 512;
  const auto found = std::ranges::find_if(blocks_, [&](const CounterBlock* block) {
    return block->id == event.block && event.instance < layoutOf(*block).extent(SampleDimension::Instance);
  });
  const bool hasValidFlags = event.accumulation == 0 ||
                             (event.accumulation <= 2 && event.block == HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ);
  return found != blocks_.end() && event.select < kSelects && hasValidFlags ? *found : nullptr;
}

const CounterBlock& ProfiledGpu::blockOf(const aqlprofile::Event& event) const {
  const CounterBlock* block = findBlock(event);
  requireForProfile(block != nullptr, "the profile has an event that is not valid");
  return *block;
}

void ProfiledGpu::describeBlock(hsa_ven_amd_aqlprofile_id_query_t& query) const {
  requireCounters();
  const CounterBlock* block = findCounterBlock(processor(), query.name != nullptr ? query.name : "");
  requireForProfile(block != nullptr, "the mock runtime has no such block");
  query.id = block->id;
  query.instance_count = layoutOf(*block).extent(SampleDimension::Instance);
}

SampleLayout ProfiledGpu::layoutOf(const CounterBlock& block) const {
  CounterBlock used = block;
  // Up to gfx9, these instances are those of the compute units, and the library leaves out most that are
  // absent.
  if (interface_ == Interface::Library && !processor().isRdna() && block.innermost == SampleDimension::Engine)
    used.instances = std::min(block.instances, shape_.computeUnitsPerArray() + 1);
  return SampleLayout::of(used, shape_);
}

CounterProgram::CounterProgram(const ProfiledGpu& gpu, std::span<const aqlprofile::Event> events,
                               const std::string& rocmFolder) {
  const std::vector<CounterEvent> known = counterEventsOf(gpu.processor());
  std::map<std::pair<unsigned, unsigned>, unsigned> used;
  std::set<unsigned> plainOfSq;
  for (const aqlprofile::Event& event : events) {
    if (event.block == HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ && event.accumulation == 0)
      plainOfSq.insert(event.select);
  }
  for (const aqlprofile::Event& event : events) {
    const CounterBlock& block = gpu.blockOf(event);
    // An accumulation reads the register before its own, which must count the plain event.
    const unsigned registers = event.accumulation != 0 && plainOfSq.erase(event.select) == 0 ? 2 : 1;
    const unsigned inBlock = used[{block.id, event.instance}] += registers;
    if (inBlock > block.capacity)
      throw Error(fmt::format("the block {} counts at most {} events at a time", block.name, block.capacity));

    const SampleLayout layout = gpu.layoutOf(block);
    Select& select = selects_.emplace_back(Select{.instance = event.instance,
                                                  .instances = layout.extent(SampleDimension::Instance),
                                                  .xccs = layout.extent(SampleDimension::Xcc),
                                                  .samplesPerXcc = layout.samplesPerInstance()});
    if (event.accumulation != 0) continue;
    const auto own = std::ranges::find_if(
        known, [&](const CounterEvent& one) { return one.block == &block && one.select == event.select; });
    select.isModelled = own != known.end() ? 1 : 0;
    const std::string name = own != known.end()
                                 ? std::string(own->name)
                                 : definedNameOf(gpu.processor(), block, event.select, rocmFolder);
    name.copy(select.name.data(), select.name.size());
  }
}

std::uint32_t CounterProgram::commandBytesFor(std::size_t events) {
  return static_cast<std::uint32_t>(sizeof(CounterCommands) + events * sizeof(Select));
}

std::uint32_t CounterProgram::outputBytes() const {
  return static_cast<std::uint32_t>(CounterCommands::outputBytesFor(selects_));
}

Buffer CounterProgram::commandsFor(const void* output) const {
  const CounterCommands head{toWord(output), selects_.size()};
  Buffer commands(commandBytesFor(selects_.size()));
  std::memcpy(commands.data(), &head, sizeof head);
  std::ranges::copy(selects_, reinterpret_cast<Select*>(commands.data() + sizeof head));
  return commands;
}

hsa_status_t forEachSample(std::span<const CounterCommands::Select> selects, const void* output,
                           const std::function<hsa_status_t(const ReadSample&)>& visit) {
  for (std::uint32_t xcc = 0; !selects.empty() && xcc < selects.front().xccs; ++xcc) {
    const Word* values = toPointer<const Word>(toWord(output) + sizeof(GivenCounters));
    for (std::size_t event = 0; event < selects.size(); values += selects[event++].samples()) {
      const std::uint32_t count = selects[event].samplesPerXcc;
      for (std::uint32_t sample = 0; sample < count; ++sample) {
        const hsa_status_t status = visit({event, xcc, sample, values[xcc * count + sample]});
        if (status != HSA_STATUS_SUCCESS)
          return status == HSA_STATUS_INFO_BREAK ? HSA_STATUS_SUCCESS : status;
      }
    }
  }
  return HSA_STATUS_SUCCESS;
}

void fillCounterPacket(Pm4Packet& packet, CounterPacket::Operation operation, const void* commands) {
  const auto made =
      std::bit_cast<Pm4Packet>(CounterPacket{.commands = toWord(commands), .operation = operation});
  std::ranges::copy(made.pm4_command, std::begin(packet.pm4_command));
}

void answerQueueSwitch(hsa_ven_amd_aqlprofile_profile_t& profile, void* packet) {
  if (packet == nullptr) {
    profile.command_buffer.size = sizeof(CounterCommands);
    return;
  }
  requireForProfile(profile.command_buffer.ptr != nullptr, "the profile's command buffer is null");
  fillCounterPacket(*static_cast<Pm4Packet*>(packet), CounterPacket::Nothing, profile.command_buffer.ptr);
}

void requireForProfile(bool condition, const char* otherwise) {
  if (!condition) throw Error(otherwise);
}

void refuseProfileFeature(const char* feature) {
  const std::string message = fmt::format("the mock runtime does not support {}", feature);
  fmt::print(stderr, "hsareplay: {}\n", message);
  throw Error(message);
}

const char* profileError() { return tProfileError.data(); }

void setProfileError(std::string_view reason) {
  tProfileError = {};
  reason.copy(tProfileError.data(), tProfileError.size() - 1);
}

}  // namespace hsareplay::mock
