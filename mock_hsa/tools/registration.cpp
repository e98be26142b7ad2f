#include "mock_hsa/tools/registration.h"

#include <fmt/core.h>
#include <strings.h>

#include <set>

#include "mock_hsa/aqlprofile/stand_in.h"
#include "os/process/loaded_libraries.h"
#include "rocm/installed_rocm.h"

namespace hsareplay::mock {
namespace {

constexpr const char* kRegisterLibrary = "librocprofiler-register.so.0";
constexpr const char* kRegisterFunction = "rocprofiler_register_library_api_table";
constexpr const char* kSdkFunction = "rocprofiler_set_api_table";
constexpr const char* kClientFunction = "rocprofiler_configure";
constexpr int kNoTools = 1;

std::string toolSetting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool isSettingOn(const char* name) {
  const std::string value = toolSetting(name);
  const auto spells = [&](const char* word) { return ::strcasecmp(value.c_str(), word) == 0; };
  const bool zero = !value.empty() && value.find_first_not_of('0') == std::string::npos;
  return std::getenv(name) != nullptr && !zero &&
         std::ranges::none_of(std::array{"off", "false", "no", "n", "f"}, spells);
}

// Under Python, HIP and what it links are outside the global scope.
void* globalOrIn(const char* library, const char* name) {
  void* found = ::dlsym(RTLD_DEFAULT, name);
  if (void* loaded = found == nullptr ? openIfLoaded(library) : nullptr) found = ::dlsym(loaded, name);
  ::dlerror();
  return found;
}

void* inSdk(const char* name) { return globalOrIn("librocprofiler-sdk.so", name); }

// ROCr links this library, and neither the SDK nor rocprofv3 does. An installation has it beside the SDK.
bool openRegister() {
  // A client's own RPATH may be all that leads to the SDK.
  if (const std::string clients = toolSetting("ROCP_TOOL_LIBRARIES");
      !clients.empty() && inSdk(kSdkFunction) == nullptr)
    ::dlopen(clients.substr(0, clients.find(':')).c_str(), RTLD_LAZY | RTLD_GLOBAL);
  std::vector<std::string> folders{""};
  if (Dl_info sdk{}; ::dladdr(inSdk(kSdkFunction), &sdk) != 0) {
    const std::string path = sdk.dli_fname;
    folders.push_back(path.substr(0, path.rfind('/') + 1));
  }
  folders.push_back(rocmFolder() + "/lib/");
  return std::ranges::any_of(folders, [](const std::string& folder) {
    return ::dlopen((folder + kRegisterLibrary).c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr;
  });
}

// rocprofiler-register finds the runtime's library by this function's address, and may call it at any time.
std::uint32_t gRegisteredVersion = 0;
std::uint32_t registeredVersion() { return gRegisteredVersion; }

// A library of the program's may have a client in it, as PyTorch's has. Only one that the user named is all
// tool.
std::vector<void*> librariesOfProfiler() {
  warnOfOtherAqlProfile(inSdk);
  const std::string named = toolSetting("ROCP_TOOL_LIBRARIES") + ':' + toolSetting("LD_PRELOAD");
  std::vector<void*> libraries;
  for (const std::string& name : loadedLibraryNames()) {
    void* library = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const auto defines = [&](const char* function) { return ownExport<void>(library, function) != nullptr; };
    const bool isNamed = named.find(name.substr(name.rfind('/') + 1)) != std::string::npos;
    if (defines(kSdkFunction) || defines("aqlprofile_pmc_create_packets") ||
        (isNamed && defines(kClientFunction))) {
      libraries.push_back(library);
    } else {
      ::dlclose(library);
    }
  }
  return libraries;
}

}  // namespace

bool hasSdkClient() {
  const bool isLinked = ::dlsym(RTLD_DEFAULT, kClientFunction) != nullptr;
  ::dlerror();
  return isLinked || isSettingOn("ROCPROFILER_REGISTER_FORCE_LOAD") ||
         !(toolSetting("ROCP_TOOL_LIBRARIES") + toolSetting("ROCPROFILER_REGISTER_LIBRARY")).empty();
}

std::string addSdkClient(const std::string& name) {
  // The runtime may be started again.
  static auto& added = *new std::set<std::string>;
  if (!added.insert(name).second) return {};
  int status = 0;
  if (void* isInitialized = inSdk("rocprofiler_is_initialized"))
    reinterpret_cast<int (*)(int*)>(isInitialized)(&status);
  if (status != 0 && toolSetting("ROCP_TOOL_LIBRARIES").find(name) == std::string::npos)
    return "rocprofiler-sdk has already started with other clients; name this one in ROCP_TOOL_LIBRARIES "
           "instead";
  return ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) != nullptr ? "" : ::dlerror();
}

Registration offerForRegistration(RootTable& table, const RocrVersion& rocr) {
  using Register = int(const char* name, std::uint32_t (*import)(), std::uint32_t version, void** tables,
                       std::uint64_t count, std::uint64_t* identifier);
  using SetTable = int(const char* name, std::uint64_t version, std::uint64_t instance, void** tables,
                       std::uint64_t count);
  const bool hasClient = hasSdkClient();
  const auto refusal = [&](const std::string& why) { return Registration{.problem = hasClient ? why : ""}; };
  if (!rocr.offersTableToRocprofilerRegister)
    return refusal(fmt::format("ROCr {} does not offer it; choose a later version with --abi", rocr.name));
  if (toolSetting("HSA_TOOLS_DISABLE_REGISTER") == "1") return refusal("HSA_TOOLS_DISABLE_REGISTER is set");

  const bool hasRegister = hasClient && openRegister();
  gRegisteredVersion = rocr.library;
  void* tables = &table;
  std::uint64_t identifier = 0;
  int status = kNoTools;
  if (void* offer = globalOrIn(kRegisterLibrary, kRegisterFunction)) {
    status = reinterpret_cast<Register*>(offer)("hsa", registeredVersion, registeredVersion(), &tables, 1,
                                                &identifier);
    if (status != 0 && toolSetting("HSA_TOOLS_REPORT_REGISTER_FAILURE") == "1")
      fmt::print(stderr, "hsareplay: {} returned {}\n", kRegisterFunction, status);
  }
  if (status == 0) return {true, !isSettingOn("HSA_TOOLS_ROCPROFILER_V1_TOOLS"), librariesOfProfiler()};
  if (!hasClient || hasRegister || status != kNoTools)
    return refusal(fmt::format("rocprofiler-register has refused it, with status {}", status));

  // A machine without GPUs may have the SDK and nothing else of ROCm.
  void* setTable = inSdk(kSdkFunction);
  if (setTable == nullptr)
    return refusal(fmt::format(
        "neither {} nor rocprofiler-sdk can be found; set ROCM_PATH or LD_LIBRARY_PATH", kRegisterLibrary));
  static std::uint64_t instances = 0;
  status = reinterpret_cast<SetTable*>(setTable)("hsa", registeredVersion(), instances++, &tables, 1);
  if (status != 0) return refusal(fmt::format("rocprofiler-sdk has refused it, with status {}", status));
  return {.isTaken = true, .libraries = librariesOfProfiler()};
}

}  // namespace hsareplay::mock
