// The API tables that ROCr hands to tools. The library's exports jump through them, so what a tool writes
// there is what the program calls.
#pragma once

#include "rocm/api/entries.h"
#include "rocm/api/table_layout.h"

namespace hsareplay::mock {

// For each function id: where its export finds the address to jump to.
using ExportSlots = std::array<const Entry*, kFunctionIdLimit>;

class ToolTables {
 public:
  ToolTables(const ApiEntries& runtime, ExportSlots& exports) : runtime_(runtime), exports_(exports) {
    bypass();
  }

  // Fills the tables with the runtime's own functions, in ROCr 6.3's layout or in 5.2's.
  RootTable& open(bool version6);
  // Has the exports go straight to the runtime.
  void bypass();

 private:
  struct Table {
    TableVersion version;
    std::array<Entry, 128> slots{};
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
