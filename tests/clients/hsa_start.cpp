// Starts and stops the runtime. Given an argument, it tries the aqlprofile extension in between.
#include <hsa/hsa.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include "expect.h"

int main(int argc, char** /*argv*/) {
  EXPECT(hsa_init() == HSA_STATUS_SUCCESS);
  if (argc > 1) {
    hsa_ven_amd_aqlprofile_pfn_t table{};
    EXPECT(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_AQLPROFILE,
                                                hsa_ven_amd_aqlprofile_VERSION_MAJOR, sizeof table,
                                                &table) == HSA_STATUS_SUCCESS);
    std::printf("version %u.%u\n", table.hsa_ven_amd_aqlprofile_version_major(),
                table.hsa_ven_amd_aqlprofile_version_minor());
    hsa_ven_amd_aqlprofile_profile_t profile{};
    profile.type = HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_TRACE;
    hsa_ext_amd_aql_pm4_packet_t packet{};
    EXPECT(table.hsa_ven_amd_aqlprofile_start(&profile, &packet) == HSA_STATUS_ERROR);
    const char* reason = nullptr;
    EXPECT(table.hsa_ven_amd_aqlprofile_error_string(&reason) == HSA_STATUS_SUCCESS);
    std::puts(reason);
  }
  EXPECT(hsa_shut_down() == HSA_STATUS_SUCCESS);
}
