// The table of ROCr versions. tests/parity compares the behaviours in its rows with the real runtimes'.
#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "os/error.h"
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

TEST(RocrVersions, EachIsFoundByItsNameItsHeadersAndTheMachineThatItDescribes) {
  const trace::Machine machine =
      mock::buildMachine(mock::hostWith(mock::kDefaultDevice, 1).value_or(std::vector<mock::AgentSpec>{}));
  EXPECT_EQ(mock::rocrOf(machine).name, kDefaultRocr.name);
  for (const RocrVersion& version : kRocrVersions) {
    EXPECT_EQ(rocrNamed(version.name).name, version.name);
    EXPECT_EQ(rocrWithAmdExtension(version.amdExtension).name, version.name);
    EXPECT_EQ(mock::rocrOf(mock::asSeenBy(version, machine)).name, version.name);
  }
}

TEST(RocrVersions, HeadersBetweenTwoRowsGetTheLaterRow) {
  EXPECT_EQ(rocrWithAmdExtension(5).name, "6.3");
  EXPECT_EQ(rocrWithAmdExtension(1000).name, rocrNames().back());
}

TEST(RocrVersions, AnUnknownNameIsAnErrorThatListsTheChoices) {
  EXPECT_THAT([] { rocrNamed("5.3"); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("'5.3' is not one of 5.2, 6.1, 6.3")));
}

}  // namespace
}  // namespace hsareplay::test
