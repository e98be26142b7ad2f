// The list of agents, against the libraries that are built and the files that they write.
#include "agents/agent_list.h"

#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

using AgentList = AgentFixture;

TEST_F(AgentList, NoTwoSettingsShareAnOptionOrAVariable) {
  std::set<std::string> names;
  for (const auto& [setting, owner] : agents::allAgentSettings()) {
    EXPECT_TRUE(names.insert(setting.option).second) << setting.option;
    EXPECT_TRUE(names.insert(setting.variable).second) << setting.variable;
  }
}

// A file that no description lists would stay behind when the command moves a process's files to a subfolder.
TEST_F(AgentList, EveryHsaAgentRunsAndWritesOnlyFilesThatItsDescriptionLists) {
  for (const agents::AgentDescription& agent : agents::allAgents()) {
    if (agent.api != agents::AgentDescription::Api::Hsa) continue;
    out_ = folder_ / agent.name;
    profile({"--agent", agent.name}, scenario("pipeline"));
    EXPECT_FALSE(std::filesystem::is_empty(out_)) << agent.name;
    for (const auto& file : std::filesystem::directory_iterator(out_))
      EXPECT_TRUE(agents::isAgentFile(file.path().filename())) << file.path();
  }
  EXPECT_FALSE(agents::isAgentFile("notes.txt"));
}

}  // namespace
}  // namespace hsareplay::test
