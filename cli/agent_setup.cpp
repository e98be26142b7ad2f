#include "cli/agent_setup.h"

#include <fmt/core.h>

#include <filesystem>

#include "agents/base/settings.h"
#include "agents/counters/passes.h"
#include "agents/debug/options.h"
#include "cli/installation.h"
#include "mock_hsa/process/launch.h"
#include "os/error.h"
#include "output/output_folder.h"

namespace hsareplay::cli {
namespace {

using agents::Setting;
using Variables = std::map<std::string, std::string>;

// The program may change its folder.
std::string valueForAnyFolder(const Setting& setting, const std::string& value) {
  std::error_code ignored;
  const bool isPath = setting.kind == Setting::File ||
                      (setting.kind == Setting::NameOrFile && std::filesystem::exists(value, ignored) &&
                       !std::filesystem::is_directory(value, ignored));
  return isPath ? std::filesystem::absolute(value).string() : value;
}

Variables givenSettings(const RunOptions& options, const std::vector<std::string>& chosen) {
  Variables given;
  for (const Setting& setting : agents::kSettings) {
    const auto value = options.agentSettings.find(setting.option);
    if (value == options.agentSettings.end()) continue;
    if (value->second.empty()) throw Error(fmt::format("{}: its value is empty", setting.option));
    if (setting.agent != nullptr ? std::ranges::count(chosen, setting.agent) == 0 : chosen.empty())
      throw Error(fmt::format("{} goes with --agent {}", setting.option,
                              setting.agent != nullptr ? setting.agent : "NAME"));
    given[setting.variable] = value->second;
  }
  return given;
}

// An option outranks the variable that it stands for.
agents::Settings checkedSettings(const Variables& given) {
  using Naming = agents::Settings::Naming;
  agents::Settings::read([&](const char* name) { return given.contains(name) ? nullptr : std::getenv(name); },
                         Naming::Variables);
  return agents::Settings::read(
      [&](const char* name) { return given.contains(name) ? given.at(name).c_str() : std::getenv(name); },
      Naming::Options);
}

void checkScenarioCounters(const protocol::Script& script,
                           const std::function<std::vector<std::string>()>& gpuNames) {
  std::optional<agents::CounterPlan> plan;
  for (const protocol::KernelRule& rule : script.kernels) {
    for (const auto& [name, value] : rule.counters) {
      if (!plan) plan.emplace(agents::CounterList{}, gpuNames());
      plan->check({name, rule.source + ": "});
    }
  }
}

std::size_t passesFor(const agents::Settings& settings, const std::vector<std::string>& gpuNames) {
  const std::size_t passes =
      agents::CounterPlan(agents::CounterList::read(settings.counters), gpuNames).passCount();
  if (settings.pass > passes)
    throw Error(fmt::format("--pass: these counters take {} {}", passes, passes == 1 ? "pass" : "passes"));
  return settings.pass != 0 ? 1 : passes;
}

}  // namespace

std::vector<std::string> agentsOf(const RunOptions& options) {
  std::vector<std::string> chosen;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(chosen, name) == 0) chosen.push_back(name);
  };
  std::ranges::for_each(options.agents, add);
  if (options.agentSettings.contains("--counters")) add("counters");
  return chosen;
}

std::size_t addAgents(harness::Supervised& supervised, const RunOptions& options,
                      const std::function<std::vector<std::string>()>& gpuNames) {
  checkScenarioCounters(supervised.script, gpuNames);
  const std::vector<std::string> chosen = agentsOf(options);
  const Variables given = givenSettings(options, chosen);
  if (chosen.empty()) return 1;
  const agents::Settings settings = checkedSettings(given);

  Variables& variables = supervised.variables;
  for (const Setting& setting : agents::kSettings) {
    if (given.contains(setting.variable))
      variables[setting.variable] = valueForAnyFolder(setting, given.at(setting.variable));
  }
  variables[output::kOutputVariable] = output::kNoOutput;
  if (supervised.schedule) variables[agents::kStableIdsVariable] = "1";
  for (const std::string& name : chosen) {
    const std::string library = libraryPath(fmt::format("libhsareplay-{}.so", name));
    if (name == "opencl") {
      variables["OPENCL_LAYERS"] = appendedTo("OPENCL_LAYERS", listablePath(library));
    } else {
      variables[mock::kToolsVariable] += toolList({library});
    }
  }
  if (std::ranges::count(chosen, "rgp") > 0 && !settings.rgp.windows.empty())
    supervised.awaitedDispatch = {settings.rgp.windows.back().first, "--rgp-window"};
  if (std::ranges::count(chosen, "debug") > 0) {
    agents::debug::Options::fromEnvironment();
    variables["HSA_ENABLE_DEBUG"] = "1";
  }
  if (std::ranges::count(chosen, "counters") == 0) return 1;
  if (settings.pass == 0) variables[agents::kPassVariable] = "1";
  return passesFor(settings, gpuNames());
}

}  // namespace hsareplay::cli
