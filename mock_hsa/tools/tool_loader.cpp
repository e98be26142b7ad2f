#include "mock_hsa/tools/tool_loader.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <locale>
#include <map>
#include <set>

#include "mock_hsa/supervision/refusal.h"
#include "os/process/loaded_libraries.h"
#include "os/text/printable.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::mock {
namespace {

constexpr const char* kPrioritySymbol = "HSA_AMD_TOOL_PRIORITY";

std::string toolSetting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Never closed: a tool that wraps hsa_shut_down is still on the stack when it is unloaded.
void* openTool(const std::string& name) { return ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NODELETE); }

// dlsym also searches a library's dependencies, which may be tools themselves.
template <class T>
T* ownExport(void* library, const char* name) {
  void* address = ::dlsym(library, name);
  ::dlerror();
  Dl_info ignored;
  void* owner = nullptr;
  link_map* wanted = nullptr;
  const bool own = address != nullptr && ::dladdr1(address, &ignored, &owner, RTLD_DL_LINKMAP) != 0 &&
                   ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&wanted)) == 0 && owner == wanted;
  return own ? reinterpret_cast<T*>(address) : nullptr;
}

void reportUnloadable(const std::string& name, std::string_view reason, bool required) {
  fmt::print(stderr, "hsareplay: {}\n", printable(fmt::format("cannot load the tool {}: {}", name, reason)));
  if (required) hsareplay_mock_refuse_input();
}

// rocprofiler-register finds the library by this function's address, and may call it at any time.
std::uint32_t gRegisteredVersion = 0;
std::uint32_t registeredVersion() { return gRegisteredVersion; }

// Whether rocprofiler-register found a profiler, and gave it the table.
bool offerForRegistration(RootTable& table, const RocrVersion& rocr) {
  using Register = int(const char* name, std::uint32_t (*import)(), std::uint32_t version, void** tables,
                       std::uint64_t count, std::uint64_t* identifier);
  constexpr const char* kName = "rocprofiler_register_library_api_table";
  if (toolSetting("HSA_TOOLS_DISABLE_REGISTER") == "1") return false;
  void* function = ::dlsym(RTLD_DEFAULT, kName);
  // Under Python, HIP and what it links are outside the global scope.
  if (void* library = function != nullptr ? nullptr : openIfLoaded("librocprofiler-register.so.0"))
    function = ::dlsym(library, kName);
  ::dlerror();
  if (function == nullptr) return false;
  gRegisteredVersion = rocr.library;
  void* tables = &table;
  std::uint64_t identifier = 0;
  const int status = reinterpret_cast<Register*>(function)("hsa", registeredVersion, registeredVersion(),
                                                           &tables, 1, &identifier);
  if (status != 0 && toolSetting("HSA_TOOLS_REPORT_REGISTER_FAILURE") == "1")
    fmt::print(stderr, "hsareplay: {} returned {}\n", kName, status);
  return status == 0;
}

bool wantsToolsBesideRegistration() {
  const char* setting = std::getenv("HSA_TOOLS_ROCPROFILER_V1_TOOLS");
  if (setting == nullptr) return false;
  const std::string_view value = setting;
  const auto spells = [&](const char* word) { return ::strcasecmp(setting, word) == 0; };
  const bool zero = !value.empty() && value.find_first_not_of('0') == std::string_view::npos;
  return !zero && std::ranges::none_of(std::array{"off", "false", "no", "n", "f"}, spells);
}

}  // namespace

void ToolLoader::start(const Tool& tool, RootTable& table, const RocrVersion& rocr,
                       std::vector<std::string>& failed) {
  if (rocr.startsEachToolOnce && std::ranges::count(loaded_, tool.library) > 0) return;
  std::vector<const char*> failedNames(failed.size());
  std::ranges::transform(failed, failedNames.begin(), &std::string::c_str);
  auto* onLoad = ownExport<TestPort::OnLoad>(tool.library, "OnLoad");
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
  if (rocr.offersTableToRocprofilerRegister && offerForRegistration(table, rocr) &&
      !wantsToolsBesideRegistration())
    return;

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
