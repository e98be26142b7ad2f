#include "mock_hsa/process/launch.h"

#include <fmt/core.h>
#include <xxhash.h>

#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/hip_limits.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "mock_hsa/process/client_needs.h"
#include "os/error.h"
#include "protocol/playback.h"

namespace hsareplay::mock {
namespace {

// The ranks of a recorded job may have seen different GPUs.
const std::vector<Buffer>& ownMachineIn(const protocol::Launch& launch) {
  if (launch.playback.empty()) return launch.machine;
  const protocol::Launch::Recording& own =
      *recordingsFor(launch, Rank::ofThisProcess(), program_invocation_short_name).front();
  return own.machine.empty() ? launch.machine : own.machine;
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
