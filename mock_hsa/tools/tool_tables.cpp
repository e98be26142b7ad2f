#include "mock_hsa/tools/tool_tables.h"

#include <hsa/hsa.h>

#include <cstdio>

namespace hsareplay::mock {

namespace {

Word refuseExtension() {
  static_cast<void>(
      std::fputs("hsareplay: the mock runtime supports neither the finalizer nor PC sampling\n", stderr));
  return HSA_STATUS_ERROR;
}

}  // namespace

void ToolTables::bypass() {
  for (const Function& function : kFunctions) exports_[indexOf(function.id)] = runtime_.slotOf(function.id);
}

RootTable& ToolTables::open(bool version6) {
  const auto reset = [](Table& table, std::uint32_t major, std::size_t slots, std::uint32_t step = 0,
                        Entry filler = nullptr) {
    table.version = {major, static_cast<std::uint32_t>(sizeof table.version + slots * sizeof(Entry)), step};
    table.slots.fill(filler);
    return &table.version;
  };
  const std::uint32_t major = version6 ? 2 : 1;
  const Entry refuse = toEntry(refuseExtension);
  root_.common = {
      .version = version6 ? TableVersion{3, sizeof root_, 1} : TableVersion{1, sizeof root_.common, 0},
      .core = reset(core_, major, 125),
      .amd = version6 ? reset(amd_, major, 71, 4) : reset(amd_, major, 48),
      .finalizer = reset(finalizer_, major, 6, 0, refuse),
      .image = reset(image_, major, 13)};
  root_.tools = reset(tools_, 1, 6);
  root_.pcSampling = reset(pcSampling_, 1, 7, 0, refuse);

  bypass();
  for (const Function& function : kFunctions) {
    TableVersion* table = root_.common.find(function.table);
    const std::optional<std::size_t> slot =
        table != nullptr ? slotIn(function, table->slotCount()) : std::nullopt;
    if (!slot) continue;
    table->slots()[*slot] = runtime_[function.id];
    exports_[indexOf(function.id)] = &table->slots()[*slot];
  }
  return root_.common;
}

}  // namespace hsareplay::mock
