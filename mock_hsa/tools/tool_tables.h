// The API tables that ROCr hands to tools. The library's exports jump through them, so what a tool writes
// there is what the program calls.
#pragma once

#include <algorithm>

#include "rocm/api/entries.h"
#include "rocm/api/table_layout.h"
#include "rocm/rocr_versions.h"
#include "rocm/tools/scratch_events.h"

namespace hsareplay::mock {

class ToolTables {
 public:
  explicit ToolTables(const ApiEntries& runtime) : runtime_(runtime) { bypass(); }

  // The address that the function's export jumps to.
  Entry targetOf(FunctionId function) const { return *exports_[indexOf(function)]; }
  bool isWrapped() const {
    return std::ranges::any_of(kFunctions,
                               [&](const Function& one) { return targetOf(one.id) != runtime_[one.id]; });
  }
  // The slots through which the runtime tells tools of events. Each is null until a tool fills it.
  std::span<const Entry> toolEvents() const { return std::span(tools_.slots).first(ScratchEvent::kKinds); }

  // Fills the tables with the runtime's own functions, in that version's layout.
  RootTable& open(const RocrVersion& rocr);
  // Makes the exports jump straight to the runtime, past any tool, and ends the events.
  void bypass();

 private:
  struct Table {
    TableVersion version;
    std::array<Entry, kFunctionIdLimit> slots{};
  };

  const ApiEntries& runtime_;
  std::array<const Entry*, kFunctionIdLimit> exports_{};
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
