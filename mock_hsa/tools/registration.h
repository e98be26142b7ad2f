// How rocprofiler-sdk gets the API table. It has no OnLoad: ROCr offers the table to rocprofiler-register,
// which finds the SDK's clients, loads the SDK, and passes the table on.
#pragma once

#include <string>
#include <vector>

#include "rocm/api/table_layout.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

// By the signs that rocprofiler-register looks for.
bool hasSdkClient();

// Makes a library that defines rocprofiler_configure visible to the SDK. Returns why that is of no use, or
// nothing.
std::string addSdkClient(const std::string& name);

struct Registration {
  bool isTaken = false;
  bool shutsOutOtherTools = false;
  std::vector<void*> libraries{};  // Those that now count as the tool.
  std::string problem{};           // Why a client that is present has not got the table.
};

Registration offerForRegistration(RootTable& table, const RocrVersion& rocr);

}  // namespace hsareplay::mock
