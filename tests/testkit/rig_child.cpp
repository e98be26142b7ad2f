// A program for a test to execute. It prints the machine and the ROCr version that it finds.
#include <hsareplay/rig.h>

#include <array>
#include <cstdio>

namespace {

hsa_status_t printName(hsa_agent_t agent, void* /*data*/) {
  std::array<char, 64> name{};
  hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name.data());
  std::puts(name.data());
  return HSA_STATUS_SUCCESS;
}

}  // namespace

int main() {
  hsareplay_take_control();
  if (hsa_init() != HSA_STATUS_SUCCESS) return 1;
  hsa_iterate_agents(printName, nullptr);
  // ROCr 5.2 does not know HSA_AMD_SYSTEM_INFO_XNACK_ENABLED.
  const auto xnackEnabled = static_cast<hsa_system_info_t>(0x206);
  std::uint64_t value = 0;
  const bool isKnown = hsa_system_get_info(xnackEnabled, &value) == HSA_STATUS_SUCCESS;
  std::puts(isKnown ? "ROCr 6.3" : "ROCr 5.2");
  return hsa_shut_down() == HSA_STATUS_SUCCESS ? 0 : 1;
}
