#include "mock_hsa/process/launch.h"

#include <xxhash.h>

#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "os/error.h"
#include "os/process/loaded_libraries.h"

namespace hsareplay::mock {
namespace {

// The version that is asked for, or else the one that a HIP in this process needs. Null if the machine
// decides.
const RocrVersion* rocrToImitate(const protocol::Launch& launch) {
  if (const RocrVersion* requested = requestedRocr(launch)) return requested;
  for (const RocrVersion& version : kRocrVersions) {
    void* hip = version.requiredByHip != nullptr ? openIfLoaded(version.requiredByHip) : nullptr;
    ::dlerror();
    if (hip == nullptr) continue;
    ::dlclose(hip);
    return &version;
  }
  return nullptr;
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

trace::Machine machineOf(const protocol::Launch& launch) {
  trace::Machine machine;
  if (launch.machine.empty())
    machine = buildMachine(hostWith(kDefaultDevice, 1).value_or(std::vector<AgentSpec>{}));
  for (const Buffer& detail : launch.machine) {
    if (!trace::isValidDetail(detail)) throw Error("the run file's machine is damaged");
    machine.observe({.kind = trace::Kind::Detail, .data = detail});
  }
  const RocrVersion* rocr = rocrToImitate(launch);
  return rocr != nullptr ? asSeenBy(*rocr, machine) : machine;
}

Word machineKey(const protocol::Launch& launch) {
  Word key = toWord(rocrToImitate(launch));
  for (const Buffer& detail : launch.machine) key = XXH3_64bits_withSeed(detail.data(), detail.size(), key);
  return key;
}

}  // namespace hsareplay::mock
