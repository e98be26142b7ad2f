#include "mock_hsa/tools/tool_loader.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <locale>
#include <map>
#include <set>

#include "mock_hsa/aqlprofile/stand_in.h"
#include "mock_hsa/supervision/refusal.h"
#include "mock_hsa/tools/registration.h"
#include "os/process/loaded_libraries.h"
#include "os/text/printable.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::mock {
namespace {

constexpr const char* kPrioritySymbol = "HSA_AMD_TOOL_PRIORITY";

// Never closed: a tool that wraps hsa_shut_down is still on the stack when it is unloaded.
void* openTool(const std::string& name) {
  openAqlProfileStandIn();
  return ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NODELETE);
}

void reportUnloadable(const std::string& name, std::string_view reason, bool required) {
  fmt::print(stderr, "hsareplay: {}\n", printable(fmt::format("cannot load the tool {}: {}", name, reason)));
  if (required) hsareplay_mock_refuse_input();
}

bool isOnlySdkClient(void* library) {
  return ownExport<void>(library, "OnLoad") == nullptr &&
         ownExport<void>(library, "rocprofiler_configure") != nullptr;
}

}  // namespace

void ToolLoader::start(const Tool& tool, RootTable& table, const RocrVersion& rocr,
                       std::vector<std::string>& failed) {
  if (rocr.startsEachToolOnce && std::ranges::count(loaded_, tool.library) > 0) return;
  std::vector<const char*> failedNames(failed.size());
  std::ranges::transform(failed, failedNames.begin(), &std::string::c_str);
  auto* onLoad = ownExport<TestPort::OnLoad>(tool.library, "OnLoad");
  if (tool.required && isOnlySdkClient(tool.library)) {
    if (const std::string problem = addSdkClient(tool.name); !problem.empty())
      reportUnloadable(tool.name, problem, true);
    sdkClients_.push_back(tool);
    return;
  }
  if (onLoad == nullptr || !onLoad(&table, table.version.major, failedNames.size(), failedNames.data())) {
    reportUnloadable(tool.name, onLoad == nullptr ? "undefined symbol: OnLoad" : "its OnLoad returned false",
                     tool.required);
    if (rocr.listsUnloadableTools || onLoad != nullptr) failed.push_back(tool.name);
    return;
  }
  loaded_.push_back(tool.library);
  unloaders_.push_back(ownExport<void()>(tool.library, "OnUnload"));
  // The mock cannot call these two hooks, whose parameters are objects of ROCr's own C++ classes.
  for (const char* hook : {"WrapAgent", "AddAgent"}) {
    if (ownExport<void>(tool.library, hook) != nullptr)
      fmt::print(stderr, "hsareplay: the mock runtime does not call {} of the tool {}\n", hook,
                 printable(tool.name));
  }
}

// Returns whether the older kinds of tool are still loaded.
bool ToolLoader::registerTable(RootTable& table, const RocrVersion& rocr) {
  const Registration registration = offerForRegistration(table, rocr);
  for (const Tool& client : std::exchange(sdkClients_, {})) {
    if (!registration.isTaken)
      reportUnloadable(client.name,
                       "rocprofiler-sdk does not get the API table, because " + registration.problem, true);
    loaded_.push_back(client.library);
  }
  if (!registration.problem.empty())
    fmt::print(
        stderr,
        "hsareplay: warning: the profiler will see nothing. It does not get the API table, because {}\n",
        registration.problem);
  loaded_.insert(loaded_.end(), registration.libraries.begin(), registration.libraries.end());
  return !registration.shutsOutOtherTools;
}

bool ToolLoader::wantsRegistration(const std::vector<std::string>& requiredTools) {
  return hasSdkClient() || std::ranges::any_of(requiredTools, [](const std::string& name) {
           void* library = openTool(name);
           return library != nullptr && isOnlySdkClient(library);
         });
}

void ToolLoader::prepare() {
  if (::dlsym(RTLD_DEFAULT, kPrioritySymbol) == nullptr) noTools_ = loadedLibraryNames();
  ::dlerror();
}

void ToolLoader::load(const RocrVersion& rocr, const std::vector<std::string>& requiredTools) {
  RootTable& table = tables_.open(rocr);
  // ROCr looks before it opens any tool, so it does not find what a tool brings along.
  const std::vector<std::string> present =
      rocr.ranksTools ? loadedLibraryNames() : std::vector<std::string>{};
  std::vector<std::string> failed;
  const auto open = [&](const std::string& name, bool required) {
    const Tool tool{name, openTool(name), required};
    if (tool.library == nullptr) {
      reportUnloadable(name, ::dlerror(), required);
      if (rocr.listsUnloadableTools) failed.push_back(name);
    }
    return tool;
  };

  // Setting up the C++ locale calls pthread_once, and release 0.1's schedules count on that switching point.
  static_cast<void>(std::locale::classic());
  for (const std::string& name : requiredTools) start(open(name, true), table, rocr, failed);
  for (const auto& [onLoad, onUnload] : builtIn_) {
    if (!onLoad(&table, table.version.major, 0, nullptr))
      reportUnloadable("of the test", "its OnLoad returned false", true);
    unloaders_.push_back(onUnload);
  }
  if (!registerTable(table, rocr)) return;

  const std::vector<std::string> listed = listedTools();
  std::multimap<std::uint32_t, Tool> byRank;
  for (const std::string& name : listed) {
    const Tool tool = open(name, false);
    if (tool.library == nullptr) continue;
    if (rocr.ranksTools) {
      byRank.emplace(static_cast<std::uint32_t>(byRank.size()), tool);
    } else {
      start(tool, table, rocr, failed);
    }
  }
  for (const std::string& name : present) {
    void* library =
        std::ranges::count(noTools_, name) == 0 ? ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library == nullptr) continue;
    // The sum wraps as ROCr's does, which puts the very highest priorities first.
    if (const auto* priority = ownExport<const std::uint32_t>(library, kPrioritySymbol)) {
      byRank.emplace(*priority + static_cast<std::uint32_t>(listed.size()), Tool{name, library});
    } else {
      ::dlclose(library);
    }
  }
  std::set<void*> tried;
  for (const auto& [rank, tool] : byRank) {
    if (tried.insert(tool.library).second) start(tool, table, rocr, failed);
  }
}

void ToolLoader::unload() {
  for (; !unloaders_.empty(); unloaders_.pop_back()) {
    if (unloaders_.back() != nullptr) unloaders_.back()();
  }
  loaded_.clear();
  tables_.bypass();
}

}  // namespace hsareplay::mock
