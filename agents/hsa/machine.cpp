#include "agents/hsa/machine.h"

#include <hsa/hsa_ext_amd.h>

namespace hsareplay::agents {

std::vector<Device> devicesOf(const ApiEntries& api) {
  std::vector<Device> devices;
  Word gpus = 0;
  for (const Word handle : collect(api, FunctionId::hsa_iterate_agents)) {
    const auto attribute = [&](Word id) { return api.attribute<FunctionId::hsa_agent_get_info>(handle, id); };
    std::array<char, 65> name{};
    api.call<FunctionId::hsa_agent_get_info>(handle, HSA_AGENT_INFO_NAME, name.data());
    Device& device = devices.emplace_back();
    device.handle = handle;
    device.node = attribute(HSA_AGENT_INFO_NODE);
    device.name = name.data();
    device.isGpu = attribute(HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU;
    if (!device.isGpu) continue;
    device.gpuIndex = gpus++;
    device.processor = Processor::named(device.name);
    device.computeUnits = attribute(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
    device.simdsPerCu = attribute(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU);
    device.shaderEngines = attribute(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES);
    device.largestGroup = attribute(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE);
    device.largestGrid = attribute(HSA_AGENT_INFO_GRID_MAX_SIZE);
  }
  return devices;
}

}  // namespace hsareplay::agents
