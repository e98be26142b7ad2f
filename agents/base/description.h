// What the command, the suites and the test kit know of an agent. Each agent's folder has a description.h,
// and agents/agent_list.cpp lists them.
#pragma once

#include <vector>

#include "agents/base/common_settings.h"

namespace hsareplay::agents {

// What the chosen agents add to a run.
struct AgentSetup {
  // File names of libraries, the innermost first.
  std::vector<std::string> hsaTools;
  std::vector<std::string> openClLayers;
  std::map<std::string, std::string> variables;
  // How often the program must run. `passVariable` tells each run its number, from 1.
  std::size_t passes = 1;
  const char* passVariable = nullptr;
  // A dispatch (from 1; 0 for none) that the run must reach, and the option that asks for it.
  std::pair<Word, std::string> awaitedDispatch;
};

// Gives the processors of the run's GPUs, such as "gfx90a". It may have to read a trace.
using GpuNames = std::function<std::vector<std::string>()>;

struct AgentDescription {
  enum class Api : std::uint8_t { Hsa, OpenCl };

  const char* name;  // Of its folder, and as --agent takes it.
  Api api = Api::Hsa;
  std::span<const Setting> settings{};
  std::vector<const char*> files{};  // Shell patterns for all that it writes into the output folder.
  const char* impliedBy = nullptr;   // An option that chooses the agent without --agent.
  bool worksInTestKit = true;
  // Runs in the command. It throws Error for all that the agent would refuse, and adds what the agent needs.
  void (*prepare)(const OptionValues& options, const GpuNames& gpus, AgentSetup& setup) = nullptr;

  std::string library() const { return "libhsareplay-" + std::string(name) + ".so"; }
};

// The `prepare` of an agent that needs nothing but valid settings.
template <class Group>
void checkSettings(const OptionValues& options, const GpuNames& /*gpus*/, AgentSetup& /*setup*/) {
  readSettings<Group>(options);
}

}  // namespace hsareplay::agents
