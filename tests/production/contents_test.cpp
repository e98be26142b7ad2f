// What a trace holds only on request, and what it never holds.
#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// The first four bytes are a kernel's argument.
const std::string kSecret = "Qz7#-the-customers-secret";
const std::string kSecretVariable = "Vx9!-only-in-the-environment";

class Contents : public MockFixture {
 protected:
  static std::string decompressed(const std::string& trace) {
    return run({"zstd", "-dcq", findOneTrace(trace)}).out;
  }

  void recordSecret(const Strings& options) const {
    recordWith(options, job("secret", kSecret),
               {"PASSWORD=" + kSecretVariable, "HSA_TOKEN=" + kSecretVariable});
  }

  // Of each kernel in a replay, in nanoseconds.
  std::vector<Word> replayedDurations() const {
    EXPECT_EQ(reported("replay", {traces_, "--agent", "trace", "-o", folder_ / "out"}).status, 0);
    std::vector<Word> durations;
    const auto timeline = nlohmann::json::parse(readFile(folder_ / "out/timeline.json"));
    for (const nlohmann::json& event : timeline["traceEvents"]) {
      if (event.value("ph", "") == "X" && event.value("name", "").starts_with("scale"))
        durations.push_back(static_cast<Word>(event["dur"].get<double>() * 1000));
    }
    return durations;
  }
};

TEST_F(Contents, ADefaultTraceHoldsNoSecret) {
  recordSecret({});
  const std::string bytes = decompressed(traces_);
  EXPECT_THAT(bytes, HasSubstr("reverse.kd"));
  for (const std::string& secret :
       {kSecret.substr(0, 4), kSecret.substr(4), kSecretVariable, client("kernel.hsaco")})
    EXPECT_EQ(bytes.find(secret), std::string::npos) << secret;
  EXPECT_EQ(infoOf(traces_)["contents"], nlohmann::json::array());
}

TEST_F(Contents, EachKindIsThereOnlyIfAskedFor) {
  const std::string code = readFile(client("kernel.hsaco")).substr(0, 512);
  for (const std::string kind : {"code", "kernargs", "data"}) {
    SCOPED_TRACE(kind);
    std::filesystem::remove_all(traces_);
    recordSecret({"--with", kind});
    const std::string bytes = decompressed(traces_);
    const auto has = [&](const std::string& text) { return bytes.find(text) != std::string::npos; };
    EXPECT_EQ(has(code), kind == "code");
    EXPECT_EQ(has(kSecret.substr(0, 4)), kind != "code");
    EXPECT_EQ(has(kSecret), kind == "data");
    EXPECT_FALSE(has(kSecretVariable));
    EXPECT_EQ(infoOf(traces_)["contents"], nlohmann::json::array({kind}));
    expectReplaysOk(1);
  }
}

TEST_F(Contents, EqualContentsAreStoredOnce) {
  recordSecret({"--with", "data"});
  const std::string bytes = decompressed(traces_);
  EXPECT_EQ(bytes.find(kSecret), bytes.rfind(kSecret));
  EXPECT_GE(std::ranges::count_if(
                recordedEvents(),
                [](const OwnedEvent& event) { return factOf<fb::Content>(event.view()) != nullptr; }),
            2);
}

TEST_F(Contents, AnonymizingRemovesContentsAndNamesAndStillReplays) {
  recordSecret({"--with", "code,kernargs,data"});
  const std::string path = folder_ / "anonymous.hsatrace";
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--anonymize", "-o", path})).status, 0);
  const std::string bytes = decompressed(path);
  for (const std::string& secret :
       {kSecret.substr(0, 4), std::string("reverse"), std::string("store_one"), std::string("hip_job"),
        std::string("GPU-0000"), infoOf(traces_)["header"]["host"].get<std::string>()})
    EXPECT_EQ(secret.size() > 3 ? bytes.find(secret) : std::string::npos, std::string::npos) << secret;
  const nlohmann::json info = infoOf(path);
  EXPECT_EQ(info["contents"], nlohmann::json::array());
  EXPECT_EQ(info["dispatches"], infoOf(traces_)["dispatches"]);
  EXPECT_EQ(replayOf(path)["verdict"], "ok");
}

TEST_F(Contents, KernelsTakeTheirMeasuredTimeInAReplay) {
  const Outcome recorded =
      runFreely(withScenario("[[kernel]]\nname = \"scale*\"\nduration = \"30ms\"\n"),
                hsareplay({"record", "--kernel-times", "-o", traces_, "--", hipClient("hip_streams")}));
  ASSERT_EQ(recorded.status, 0) << recorded;
  EXPECT_EQ(infoOf(traces_)["contents"], nlohmann::json::array({"kernel-times"}));
  std::vector<Word> measured;
  for (const OwnedEvent& event : recordedEvents()) {
    const auto* time = factOf<fb::DeviceTime>(event.view());
    if (time != nullptr && time->queue() != 0 && time->end() - time->start() >= 30'000'000)
      measured.push_back(time->end() - time->start());
  }
  const std::vector<Word> replayed = replayedDurations();
  ASSERT_EQ(replayed.size(), 2);
  ASSERT_GE(measured.size(), 2);
  for (const Word duration : replayed)
    EXPECT_THAT(measured, ::testing::Contains(::testing::AllOf(::testing::Gt(duration - 100'000),
                                                               ::testing::Lt(duration + 100'000))));
}

TEST_F(Contents, TimesAreMeasuredOnRealRocr) {
  recordWith({"--kernel-times"}, {hipClient("hip_streams")});
  std::array<int, 2> copiesAndKernels{};
  for (const OwnedEvent& event : recordedEvents()) {
    if (const auto* time = factOf<fb::DeviceTime>(event.view()))
      ++copiesAndKernels.at(time->queue() != 0 ? 1 : 0);
  }
  EXPECT_GT(copiesAndKernels[0], 0);
  EXPECT_EQ(copiesAndKernels[1], infoOf(traces_)["dispatches"]);
  expectReplaysOk();
}

TEST_F(Contents, AnUnknownKindGetsTheChoices) {
  const Result result = run(hsareplay({"record", "--with", "code,args", "--", "true"}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("'args' is not one of code, kernargs, data"));
  EXPECT_THAT(result.err, Not(HasSubstr("captured")));
}

}  // namespace
}  // namespace hsareplay::test
