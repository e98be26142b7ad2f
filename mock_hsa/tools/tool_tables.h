// The API tables that ROCr hands to tools. The library's exports jump through them, so what a tool writes
// there is what the program calls.
#pragma once

#include "rocm/api/entries.h"
#include "rocm/api/table_layout.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

// For each function id: where its export finds the address to jump to.
using ExportSlots = std::array<const Entry*, kFunctionIdLimit>;

class ToolTables {
 public:
  ToolTables(const ApiEntries& runtime, ExportSlots& exports) : runtime_(runtime), exports_(exports) {
    bypass();
  }

  // Fills the tables with the runtime's own functions, in that version's layout.
  RootTable& open(const RocrVersion& rocr);
  // Makes the exports jump straight to the runtime, past any tool.
  void bypass();

 private:
  struct Table {
    TableVersion version;
    std::array<Entry, kFunctionIdLimit> slots{};
  };

  const ApiEntries& runtime_;
  ExportSlots& exports_;
  struct {
    RootTable common;
    TableVersion* tools = nullptr;
    TableVersion* pcSampling = nullptr;
  } root_;
  Table core_;
  Table amd_;
  Table finalizer_;
  Table image_;
  Table tools_;
  Table pcSampling_;
};

}  // namespace hsareplay::mock
