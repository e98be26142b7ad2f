// The one list of agents, and the way from their names and options to the libraries and variables of a run.
#pragma once

#include "agents/base/description.h"

namespace hsareplay::agents {

const std::vector<AgentDescription>& allAgents();
std::vector<std::string> agentNames();

// Every agent option, the common ones first, with the name of the agent that has it. That name is null for a
// common option.
std::vector<std::pair<Setting, const char*>> allAgentSettings();

// Whether an agent may have written a file or folder of that name.
bool isAgentFile(const std::string& name);

// The named agents and those that the options imply, each once, the innermost first. Throws Error for a name
// that no agent has.
std::vector<const AgentDescription*> chooseAgents(const std::vector<std::string>& names,
                                                  const OptionValues& options);

// Checks all that those agents will read, so that a mistake shows before the program runs. Throws Error.
AgentSetup setUpAgents(const std::vector<std::string>& names, const OptionValues& options,
                       const GpuNames& gpus);

}  // namespace hsareplay::agents
