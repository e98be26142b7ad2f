// What ROCr calls: the tool protocol, and a wrapper for each function of the API table.
#include "agents/hsa/hsa_agent.h"
#include "rocm/api/table_layout.h"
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

void loadHsaAgent(const RootTable& table) {
  // ROCr 5.2 loads a tool as often as it is named.
  if (gHsaAgent != nullptr && !gHsaAgent->isAbandoned() && gHsaAgent->isLoaded()) return;
  if (gHsaAgent == nullptr || gHsaAgent->isAbandoned()) gHsaAgent = launchHsaAgent();
  static const ApiEntries kWrappers = makeThunks<ToHsaAgent>();
  ApiEntries next;
  forEachSlot(table, [&](FunctionId id, Entry slot) { next[id] = slot; });
  try {
    gHsaAgent->load(next, kWrappers);
  } catch (const std::exception& error) {
    Agent::refuseToStart(error);
  }
  forEachSlot(table, [&](FunctionId id, Entry& slot) {
    if (gHsaAgent->wraps(describe(id))) slot = kWrappers[id];
  });
}

}  // namespace
}  // namespace hsareplay::agents

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.

extern "C" [[gnu::visibility("default")]] bool OnLoad(const hsareplay::RootTable* table,
                                                      std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  hsareplay::agents::loadHsaAgent(*table);
  return true;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  if (hsareplay::agents::gHsaAgent != nullptr) hsareplay::agents::gHsaAgent->unload();
}

// NOLINTEND(readability-identifier-naming)
