// Which ROCr version the mock imitates, and how that version describes a machine.
#pragma once

#include "rocm/rocr_versions.h"
#include "trace/format/machine.h"

namespace hsareplay::mock {

// The ROCr versions that a process can run on.
struct ClientNeeds {
  // The oldest that has all the functions that the process imports.
  const RocrVersion* oldest = kRocrVersions;
  // Set if the process has a HIP that finds no GPU, or aborts, on any later version.
  const RocrVersion* newest = nullptr;
};

// The version that described the machine, or the nearest that the table has.
const RocrVersion& rocrOf(const trace::Machine& machine);

// The version to give that process on that machine. Null if the machine serves as it was recorded.
const RocrVersion* rocrFor(const ClientNeeds& needs, const trace::Machine& machine);

bool knowsAttribute(const RocrVersion& version, Domain domain, Word id);

// The machine without the attributes, pools and ISAs that came after that version, and with those that came
// after the version that described it.
trace::Machine asSeenBy(const RocrVersion& version, trace::Machine machine);

}  // namespace hsareplay::mock
