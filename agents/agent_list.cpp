#include "agents/agent_list.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "agents/base/common_settings.h"
#include "agents/counters/description.h"
#include "agents/debug/description.h"
#include "agents/opencl/description.h"
#include "agents/rgp/description.h"
#include "agents/trace/description.h"
#include "os/error.h"
#include "os/text/bad_input.h"

namespace hsareplay::agents {
namespace {

// Makes a path absolute, because the program may change its working directory.
std::string valueForAnyFolder(const Setting& setting, const std::string& value) {
  std::error_code ignored;
  const bool isPath = setting.kind == Setting::File ||
                      (setting.kind == Setting::NameOrFile && std::filesystem::exists(value, ignored) &&
                       !std::filesystem::is_directory(value, ignored));
  return isPath ? std::filesystem::absolute(value).string() : value;
}

}  // namespace

const std::vector<AgentDescription>& allAgents() {
  static const std::vector kAgents{
      describeTraceAgent(), describeCounterAgent(), describeDebugAgent(),
      describeRgpAgent(),   describeOpenClAgent(),
  };
  return kAgents;
}

std::vector<std::string> agentNames() {
  std::vector<std::string> names;
  for (const AgentDescription& agent : allAgents()) names.emplace_back(agent.name);
  return names;
}

std::vector<std::pair<Setting, const char*>> allAgentSettings() {
  std::vector<std::pair<Setting, const char*>> all;
  for (const Setting& setting : CommonSettings::kAll) all.emplace_back(setting, nullptr);
  for (const AgentDescription& agent : allAgents()) {
    for (const Setting& setting : agent.settings) all.emplace_back(setting, agent.name);
  }
  return all;
}

bool isAgentFile(const std::string& name) {
  const auto matches = [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; };
  return std::ranges::any_of(allAgents(),
                             [&](const auto& agent) { return std::ranges::any_of(agent.files, matches); });
}

std::vector<const AgentDescription*> chooseAgents(const std::vector<std::string>& names,
                                                  const OptionValues& options) {
  std::vector<const AgentDescription*> chosen;
  const auto add = [&](const AgentDescription& agent) {
    if (std::ranges::count(chosen, &agent) == 0) chosen.push_back(&agent);
  };
  for (const std::string& name : names) add(allAgents()[indexOfChoice(name, agentNames())]);
  for (const AgentDescription& agent : allAgents()) {
    if (agent.impliedBy != nullptr && options.contains(agent.impliedBy)) add(agent);
  }
  return chosen;
}

AgentSetup setUpAgents(const std::vector<std::string>& names, const OptionValues& options,
                       const GpuNames& gpus) {
  const std::vector<const AgentDescription*> chosen = chooseAgents(names, options);
  AgentSetup setup;
  for (const auto& [setting, owner] : allAgentSettings()) {
    const auto value = options.find(setting.option);
    if (value == options.end()) continue;
    if (value->second.empty()) throw Error(fmt::format("{}: its value is empty", setting.option));
    if (value->first != kCounterDefinitionsOption &&
        (owner != nullptr ? std::ranges::count(chosen, owner, &AgentDescription::name) == 0 : chosen.empty()))
      throw Error(fmt::format("{} goes with --agent {}", setting.option, owner != nullptr ? owner : "NAME"));
    setup.variables[setting.variable] = valueForAnyFolder(setting, value->second);
  }
  if (!chosen.empty()) readSettings<CommonSettings>(options);
  for (const AgentDescription* agent : chosen) {
    (agent->api == AgentDescription::Api::Hsa ? setup.hsaTools : setup.openClLayers)
        .push_back(agent->library());
    setup.variables[kAgentsVariable] += agent->library() + ' ';
    if (agent->prepare != nullptr) agent->prepare(options, gpus, setup);
  }
  return setup;
}

}  // namespace hsareplay::agents
