#include <fmt/core.h>

#include "agents/agent_list.h"
#include "cli/verbs.h"
#include "os/text/user_text.h"

namespace hsareplay::cli {
namespace {

std::string optionText(const char* option, const std::string& value) {
  return value.empty() ? "" : fmt::format(" {} {}", option, forShell(value));
}

std::string choiceText(const trace::JobChoice& choice) {
  return optionText("--rank", choice.rank ? std::to_string(*choice.rank) : "") +
         optionText("--run", choice.run ? std::to_string(*choice.run) : "");
}

std::string optionsText(const RunOptions& options) {
  std::string text;
  for (const std::string& tool : options.tools) text += optionText("--tool", tool);
  for (const std::string& fault : options.faults) text += optionText("--fault", fault);
  for (const std::string& library : options.hostKernels) text += optionText("--host-kernels", library);
  for (const std::string& agent : options.agents) text += optionText("--agent", agent);
  for (const auto& [setting, owner] : agents::allAgentSettings()) {
    const auto given = options.agentSettings.find(setting.option);
    if (given == options.agentSettings.end()) continue;
    text += setting.kind == agents::Setting::Flag ? ' ' + given->first
                                                  : optionText(setting.option, given->second);
  }
  return text + optionText("--scenario", options.scenario) +
         optionText("--counter-values", options.counterValues) +
         optionText("--hang-timeout", options.hangTimeout) + (options.noChecks ? " --no-checks" : "") +
         optionText("--check", options.checks) +
         optionText("--seed", options.seed ? std::to_string(*options.seed) : "") +
         optionText("--schedule", options.schedule);
}

}  // namespace

std::string commandLineOf(const RunArguments& arguments) {
  const auto& [device, gpus, abi, choice] = arguments.machine;
  std::string text = forShell(program_invocation_name) + " run" + optionText("--from", arguments.from) +
                     optionText("--device", device) + choiceText(choice) +
                     optionText("--gpus", gpus ? std::to_string(*gpus) : "") + optionText("--abi", abi) +
                     optionsText(arguments.options) + optionText("--time-limit", arguments.timeLimit) + " --";
  for (const std::string& word : arguments.command) text += ' ' + forShell(word);
  return text;
}

std::string commandLineOf(const ReplayArguments& arguments) {
  return fmt::format("{} replay {}{}{}{}", forShell(program_invocation_name),
                     forShell(arguments.trace) + choiceText(arguments.choice),
                     arguments.recordedTool ? " --recorded-tool" : "",
                     arguments.kernels == "recorded" ? " --kernels recorded" : "",
                     optionText("--abi", arguments.abi) + optionsText(arguments.options));
}

}  // namespace hsareplay::cli
