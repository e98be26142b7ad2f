// ROCr's tool protocol: OnLoad inside the first hsa_init, and OnUnload, in reverse, inside the last
// shut-down.
#pragma once

#include <string>
#include <vector>

#include "mock_hsa/tool_tables.h"

namespace hsareplay::mock {

// Both functions run the tools' code, so they are called from outside the scheduler.
class ToolLoader {
 public:
  explicit ToolLoader(ToolTables& tables) : tables_(tables) {}

  // ROCr skips a tool that does not load, mostly in silence. This says why, and if the tool was asked for on
  // our own command line, ends the process.
  void load(bool version6);
  void unload();

 private:
  ToolTables& tables_;
  std::vector<void*> loaded_;
};

// HSA_TOOLS_LIB is split at spaces, except inside double quotes or after a backslash.
std::vector<std::string> splitToolList(std::string_view list);

}  // namespace hsareplay::mock
