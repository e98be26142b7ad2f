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
  tools_.slots.fill(nullptr);
}

RootTable& ToolTables::open(const RocrVersion& rocr) {
  const auto headerOf = [](RocrVersion::TableShape shape) {
    return TableVersion{shape.major,
                        static_cast<std::uint32_t>(sizeof(TableVersion) + shape.slots * sizeof(Entry)),
                        shape.step};
  };
  const auto reset = [&](Table& table, RocrVersion::TableShape shape, Entry filler = nullptr) {
    table.version = headerOf(shape);
    table.slots.fill(filler);
    return &table.version;
  };
  const Entry refuse = toEntry(refuseExtension);
  root_.common = {.version = headerOf(rocr.rootTable),
                  .core = reset(core_, rocr.coreTable),
                  .amd = reset(amd_, rocr.amdTable),
                  .finalizer = reset(finalizer_, rocr.finalizerTable, refuse),
                  .image = reset(image_, rocr.imageTable)};
  root_.tools = reset(tools_, rocr.toolsTable);
  root_.pcSampling = reset(pcSampling_, rocr.pcSamplingTable, refuse);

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
