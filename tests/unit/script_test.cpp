// What people write to script a run: faults, scenario files, times, sizes and kernel names.
#include <gmock/gmock.h>

#include "harness/scenario/script_input.h"
#include "os/error.h"
#include "os/text/quantities.h"
#include "rocm/code/kernel_name.h"
#include "tests/support/temporary_folder.h"

namespace hsareplay::test {
namespace {

using namespace harness;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Quantities, TakeUnits) {
  EXPECT_EQ(parseTime("1.5ms"), 1'500'000);
  EXPECT_EQ(parseTime("2 s"), 2'000'000'000);
  EXPECT_EQ(parseTime("3\u00b5s"), 3000);
  EXPECT_EQ(parseSize("16M"), 16 << 20);
  EXPECT_EQ(parseSize("1.5kib"), 1536);
  EXPECT_EQ(parseCount("0x10"), 16);
  EXPECT_EQ(parseCount("010"), 10);
  for (const char* bad : {"", "5", "-1s", "1,5ms", "nan s", "1e99s", "2 fortnights"})
    EXPECT_THROW(parseTime(bad), Error) << bad;
}

TEST(KernelNames, MatchInEverySpelling) {
  const KernelName name("_ZN2ns5scaleIfEEvPT_i.kd");
  for (const char* pattern :
       {"ns::scale", "void ns::scale<float>(float*, int)", "_ZN2ns5scaleIfEEvPT_i", "*scale*"})
    EXPECT_TRUE(name.matches(pattern)) << pattern;
  EXPECT_FALSE(name.matches("ns::scal"));
  EXPECT_TRUE(KernelName("_ZN12_GLOBAL__N_14tickEv").matches("tick"));
}

TEST(FaultSpecs, KeepTheCommasOfAKernelsName) {
  const protocol::Fault fault = harness::parseFault("memory-fault:add<int, 2>(int*, int),nth=3");
  EXPECT_EQ(fault.kernel, "add<int, 2>(int*, int)");
  EXPECT_EQ(fault.nth, 3);
}

TEST(FaultSpecs, ThatAreWrongGetTheChoices) {
  for (const auto& [spec, words] : std::map<std::string, std::string>{
           {"explode", "fail, out-of-memory, out-of-signals, out-of-events, queue-error"},
           {"fail", "it needs function="},
           {"fail:hsa_queue_creat", "the nearest are hsa_queue_create"},
           {"fail:hsa_signal_load_relaxed", "returns no status"},
           {"fail:hsa_init,when=3", "takes function=, nth=, count=, status="},
           {"fail:hsa_init,3", "takes function="},
           {"fail:hsa_init,nth=0", "counts from 1"},
           {"fail:hsa_init,nth=1,nth=2", "given twice"},
           {"fail:hsa_init,status=SUCCESS", "OUT_OF_RESOURCES, INVALID_PACKET_FORMAT"},
           {"delay-handlers:5", "ns, us, ms"},
           {"drop-wakeup:of=all", "wait, handlers"},
           {"rocr-bug:x", "retry-all-or-nothing"}}) {
    EXPECT_THAT([&spec = spec] { harness::parseFault(spec); }, ThrowsMessage<Error>(HasSubstr(words)));
  }
}

class ScenarioFiles : public ::testing::Test {
 protected:
  std::vector<protocol::KernelRule> read(const std::string& text) const {
    writeFile(folder_ / "s.toml", text);
    return harness::readScenario(folder_ / "s.toml").kernels;
  }

  TemporaryFolder folder_;
};

TEST_F(ScenarioFiles, MayComeFromWindowsAndSpellBehaviorEitherWay) {
  const auto rules = read(
      "\xef\xbb\xbf# mine\r\n[[kernel]]\r\nname = \"a\"\r\nbehavior = \"wait\"\r\nwaits_for = \"b\"\r\nuntil "
      "= \"started\"\r\n");
  ASSERT_EQ(rules.size(), 1);
  EXPECT_EQ(rules[0].behaviour, protocol::KernelRule::Behaviour::Wait);
  EXPECT_EQ(rules[0].waitsFor, "b");
  EXPECT_TRUE(rules[0].untilStarted);
}

TEST_F(ScenarioFiles, WithAMistakeGetItsLineAndTheChoices) {
  for (const auto& [text, words] : std::map<std::string, std::string>{
           {"\n[[kernels]]", "s.toml:2: unknown key 'kernels'; a scenario holds [[kernel]]"},
           {"[kernel]\nname='a'", "s.toml:1: write [[kernel]]"},
           {"[[kernel]]\nname='a'\ntime='1s'",
            "s.toml:3: unknown key 'time'; the choices are name, launch, duration"},
           {"[[kernel]]\nname='a'\nbehaviour='hang'",
            "s.toml:3: behaviour: 'hang' is not one of finish, never, wait, fault"},
           {"[[kernel]]\nname='a'\nduration=5", "s.toml:3: duration: it should be a time in quotes"},
           {"[[kernel]]\nname='a'\nlaunch=0", "s.toml:3: launch: it should be a whole number from 1"},
           {"[[kernel]]\nduration='1s'", "s.toml:1: this kernel has no name"},
           {"[[kernel]]\nname='a'\nbehaviour='wait'", "needs waits_for"},
           {"[[kernel]]\nname='a'\nwaits_for='b'", "s.toml:3: waits_for goes with"},
           {"[[kernel]]\nname=a", "s.toml:2: "},
           {"\xff\xfe[", "UTF-16"}}) {
    EXPECT_THAT(([&, &text = text] { read(text); }), ThrowsMessage<Error>(HasSubstr(words)));
  }
}

}  // namespace
}  // namespace hsareplay::test
