#include "mock_hsa/process/launch.h"

#include <fmt/core.h>
#include <xxhash.h>

#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/hip_limits.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "mock_hsa/process/client_needs.h"
#include "os/error.h"
#include "protocol/playback.h"
#include "trace/format/switches.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::mock {
namespace {

// The launch must have recordings.
const protocol::Launch::Recording& ownRecordingIn(const protocol::Launch& launch) {
  const auto recordings = recordingsFor(launch, Rank::ofThisProcess(), program_invocation_short_name);
  const auto named =
      std::ranges::find(recordings, program_invocation_short_name, &protocol::Launch::Recording::program);
  return named != recordings.end() ? **named : *recordings.front();
}

// The ranks of a recorded job may have seen different GPUs.
const std::vector<Buffer>& ownMachineIn(const protocol::Launch& launch) {
  if (launch.playback.empty()) return launch.machine;
  const std::vector<Buffer>& own = ownRecordingIn(launch).machine;
  return own.empty() ? launch.machine : own;
}

}  // namespace

std::vector<Buffer> packMachine(const trace::Machine& machine) {
  std::vector<Buffer> details(machine.entities.size());
  std::ranges::transform(machine.entities, details.begin(), trace::packDetail<fb::EntityT>);
  return details;
}

const RocrVersion* requestedRocr(const protocol::Launch& launch) {
  return launch.abi.empty() ? nullptr : &rocrNamed(launch.abi);
}

trace::Machine machineAsDescribed(const protocol::Launch& launch) {
  trace::Machine machine;
  const std::vector<Buffer>& details = ownMachineIn(launch);
  if (details.empty()) machine = buildMachine(hostWith(kDefaultDevice, 1).value_or(std::vector<AgentSpec>{}));
  for (const Buffer& detail : details) {
    if (!trace::isValidDetail(detail)) throw Error("the run file's machine is damaged");
    machine.observe({.kind = trace::Kind::Detail, .data = detail});
  }
  return machine;
}

Word hashOfMachine(const protocol::Launch& launch) {
  Word hash = 0;
  for (const Buffer& detail : ownMachineIn(launch))
    hash = XXH3_64bits_withSeed(detail.data(), detail.size(), hash);
  return hash;
}

trace::Machine machineOf(const protocol::Launch& launch) {
  trace::Machine machine = machineAsDescribed(launch);
  const RocrVersion* rocr = launch.abi.empty() ? rocrFor(clientNeeds(), machine) : requestedRocr(launch);
  if (rocr == nullptr) return machine;
  return asSeenBy(*rocr, std::move(machine));
}

void setSwitchesOfRank(const protocol::Launch& launch) {
  if (launch.playback.size() < 2) return;
  const protocol::Launch::Recording& own = ownRecordingIn(launch);
  const Rank rank = Rank::ofThisProcess();
  // A launcher may have a rank too, from an outer one, and would pass that rank's switches on to all.
  if (!rank.number || rank.number != own.rank.number || rank.worldSize != own.rank.worldSize ||
      own.program != program_invocation_short_name)
    return;
  const trace::TraceSource source = trace::TraceSource::open(own.trace);
  for (const auto& [name, value] : trace::switchesOf(trace::TraceReader(source).header()))
    ::setenv(name.c_str(), value.c_str(), 0);
}

void warnIfHipRefuses(const trace::Machine& machine) {
  if (const std::optional<std::string> reason = whyHipRefuses(machine, clientNeeds(), hipKnowsTarget))
    fmt::print(stderr, "hsareplay: {}\n", *reason);
}

Word machineKey(const protocol::Launch& launch) {
  const ClientNeeds needs = launch.abi.empty() ? clientNeeds() : ClientNeeds{};
  const std::array versions{toWord(requestedRocr(launch)), toWord(needs.oldest), toWord(needs.newest)};
  return XXH3_64bits_withSeed(versions.data(), sizeof versions, hashOfMachine(launch));
}

}  // namespace hsareplay::mock
