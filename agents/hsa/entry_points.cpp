// What ROCr calls: the tool protocol, and a wrapper for each function of the API table.
#include "agents/hsa/hsa_agent.h"
#include "rocm/api/thunks.h"

namespace hsareplay::agents {
namespace {

HsaAgent* gHsaAgent = nullptr;

struct ToHsaAgent {
  template <FunctionId Id, class... Words>
  static Word call(Word /*caller*/, Words... words) {
    return gHsaAgent->call(describe(Id), {words...});
  }
};

}  // namespace

const ApiEntries& hsaWrappers() {
  static const ApiEntries kWrappers = makeThunks<ToHsaAgent>();
  return kWrappers;
}

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

extern "C" [[gnu::visibility("default")]] bool OnLoad(const RootTable* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  try {
    if (gHsaAgent == nullptr || gHsaAgent->isAbandoned()) gHsaAgent = launchHsaAgent();
    gHsaAgent->load(*table);
    return true;
  } catch (const std::exception& error) {
    Agent::refuseToStart(error);
  }
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (gHsaAgent != nullptr) gHsaAgent->unload();
}

// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::agents
