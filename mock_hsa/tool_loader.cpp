#include "mock_hsa/tool_loader.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "mock_hsa/launch.h"
#include "trace/value_text.h"

namespace hsareplay::mock {
namespace {

constexpr int kBadInputStatus = 2;

struct WantedTool {
  std::string name;
  bool required;
};

std::vector<WantedTool> wantedTools() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  std::vector<WantedTool> tools;
  std::istringstream lines(variable(kToolsVariable));
  for (std::string line; std::getline(lines, line);) tools.push_back({line, true});
  for (std::string& name : splitToolList(variable("HSA_TOOLS_LIB")))
    tools.push_back({std::move(name), false});
  return tools;
}

}  // namespace

std::vector<std::string> splitToolList(std::string_view list) {
  std::vector<std::string> names(1);
  bool inQuotes = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '\\' && i + 1 < list.size()) {
      names.back() += list[++i];
    } else if (list[i] == '"') {
      inQuotes = !inQuotes;
    } else if (list[i] == ' ' && !inQuotes) {
      names.emplace_back();
    } else {
      names.back() += list[i];
    }
  }
  std::erase(names, "");
  return names;
}

void ToolLoader::load(bool version6) {
  using OnLoad = bool(trace::RootTable*, std::uint64_t, std::uint64_t, const char* const*);
  trace::RootTable& table = tables_.open(version6);
  const std::vector<WantedTool> wanted = wantedTools();
  std::vector<const char*> failed;
  for (const WantedTool& tool : wanted) {
    // Never closed: a tool that wraps hsa_shut_down is still on the stack when it is unloaded.
    void* library = ::dlopen(tool.name.c_str(), RTLD_LAZY | RTLD_NODELETE);
    if (version6 && std::ranges::count(loaded_, library) > 0) continue;
    auto* onLoad = library != nullptr ? reinterpret_cast<OnLoad*>(::dlsym(library, "OnLoad")) : nullptr;
    const std::string reason = onLoad == nullptr ? ::dlerror() : "its OnLoad returned false";
    if (onLoad != nullptr && onLoad(&table, table.version.major, failed.size(), failed.data())) {
      loaded_.push_back(library);
      continue;
    }
    fmt::print(stderr, "hsareplay: {}\n",
               trace::printable(fmt::format("cannot load the tool {}: {}", tool.name, reason)));
    if (tool.required) ::_exit(kBadInputStatus);
    if (version6 || library != nullptr) failed.push_back(tool.name.c_str());
  }
}

void ToolLoader::unload() {
  for (; !loaded_.empty(); loaded_.pop_back()) {
    if (auto* onUnload = reinterpret_cast<void (*)()>(::dlsym(loaded_.back(), "OnUnload"))) onUnload();
  }
  ::dlerror();

  tables_.bypass();
}

}  // namespace hsareplay::mock
