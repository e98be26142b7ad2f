// ROCr's tool protocol: OnLoad inside the first hsa_init, and OnUnload, in reverse, inside the last
// shut-down.
//
// From the runtime outwards, the table is wrapped by the tools on our own command line, rocprofiler-register,
// HSA_TOOLS_LIB, and libraries already loaded that export HSA_AMD_TOOL_PRIORITY. A successful registration
// with rocprofiler-register shuts out the last two. RocrVersion says which of these steps a version takes.
#pragma once

#include <string>
#include <vector>

#include "mock_hsa/ports/test_port.h"
#include "mock_hsa/tools/tool_tables.h"

namespace hsareplay::mock {

// load() and unload() run the tools' code, so they are called without the runtime lock.
class ToolLoader {
 public:
  explicit ToolLoader(ToolTables& tables) : tables_(tables) {}

  // ROCr skips a tool that does not load, mostly in silence. This says why, and if the tool was asked for on
  // our own command line, ends the process.
  void load(const RocrVersion& rocr, const std::vector<std::string>& requiredTools);
  void unload();
  bool hasUnloaders() const { return std::ranges::any_of(unloaders_, std::identity{}); }
  // Whether there is a client of rocprofiler-sdk, which needs a ROCr that registers. It opens the tools.
  static bool wantsRegistration(const std::vector<std::string>& requiredTools);
  // Called at start-up, while every library is in the global scope, so that one look-up can rule them all out
  // as tools.
  void prepare();

  // Adds a tool that is linked into the program. It starts after the tools of the command line.
  void add(TestPort::OnLoad* onLoad, void (*onUnload)()) { builtIn_.emplace_back(onLoad, onUnload); }

  // The handles of the tools whose OnLoad succeeded, and of the profiler that took the table by registration.
  const std::vector<void*>& loaded() const { return loaded_; }

 private:
  struct Tool {
    std::string name;
    void* library = nullptr;
    bool required = false;
  };

  void start(const Tool& tool, RootTable& table, const RocrVersion& rocr, std::vector<std::string>& failed);
  bool registerTable(RootTable& table, const RocrVersion& rocr);

  ToolTables& tables_;
  std::vector<Tool> sdkClients_;  // Of the command line, until the table has been offered.
  std::vector<std::pair<TestPort::OnLoad*, void (*)()>> builtIn_;
  std::vector<std::string> noTools_;
  std::vector<void*> loaded_;
  std::vector<void (*)()> unloaders_;
};

}  // namespace hsareplay::mock
