#include "rocm/api/table_layout.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <set>

namespace hsareplay::inline rocm {

std::string_view nameOf(Table table) {
  constexpr std::string_view kNames[] = {"core", "amd_ext", "image_ext", "loader", "unknown"};
  return kNames[static_cast<std::size_t>(table)];
}

std::string slotText(Word table, Word slot) {
  return fmt::format("slot {} of ROCr's {} table", slot,
                     nameOf(static_cast<Table>(std::min(table, static_cast<Word>(Table::None)))));
}

// Two of AMD's branches each gave slot 92 to a function of their own, so only the library's exports tell
// which one a table has.
bool slotHoldsAnother(const RootTable& table, const Function& function) {
  Dl_info runtime{};
  if (function.id != FunctionId::hsa_amd_signal_create_v2 || ::dladdr(&table, &runtime) == 0) return false;
  void* library = ::dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  const auto exports = [&](const char* name) {
    return library != nullptr && ::dlsym(library, name) != nullptr;
  };
  // The mock exports both, so that the clients of either branch start.
  const bool isOurs = exports("hsa_amd_signal_create_v2") &&
                      (!exports("hsa_amd_agent_set_attribute") || exports("hsareplay_mock_control"));
  if (library != nullptr) ::dlclose(library);
  ::dlerror();
  return !isOurs;
}

std::vector<std::size_t> undescribedSlots(const RootTable& root, Table table) {
  TableVersion* version = root.find(table);
  std::set<const Entry*> described;
  forEachSlot(root, [&](FunctionId /*id*/, Entry& slot) { described.insert(&slot); });
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; version != nullptr && slot < version->slotCount(); ++slot) {
    if (version->slots()[slot] != nullptr && !described.contains(version->slots() + slot))
      slots.push_back(slot);
  }
  return slots;
}

}  // namespace hsareplay::inline rocm
