// The API tables that ROCr hands to tools. The library's exports jump through them, so what a tool writes
// there is what the program calls.
#pragma once

#include "trace/api_entries.h"
#include "trace/table_layout.h"

namespace hsareplay::mock {

// For each function id: where its export finds the address to jump to.
using ExportSlots = std::array<const trace::Entry*, trace::kFunctionIdLimit>;

class ToolTables {
 public:
  ToolTables(const trace::ApiEntries& runtime, ExportSlots& exports) : runtime_(runtime), exports_(exports) {
    bypass();
  }

  // Fills the tables with the runtime's own functions, in ROCr 6.3's layout or in 5.2's.
  trace::RootTable& open(bool version6);
  // Has the exports go straight to the runtime.
  void bypass();

 private:
  struct Table {
    trace::TableVersion version;
    std::array<trace::Entry, 128> slots{};
  };

  const trace::ApiEntries& runtime_;
  ExportSlots& exports_;
  struct {
    trace::RootTable common;
    trace::TableVersion* tools = nullptr;
    trace::TableVersion* pcSampling = nullptr;
  } root_;
  Table core_;
  Table amd_;
  Table finalizer_;
  Table image_;
  Table tools_;
  Table pcSampling_;
};

}  // namespace hsareplay::mock
