// The capture manager's states, against GoogleMock objects that pass everything on to the mock PAL.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "agents/rgp/capture.h"
#include "mock_hsa/pal/mock_pal.h"

namespace hsareplay::test {
namespace {

using agents::RgpCapture;
using pal::Result;
using rgp::Marker;
using State = RgpCapture::State;
using namespace ::testing;

struct FakeClock final : pal::Clock {
  Nanoseconds now() override { return time; }
  // Far more than was asked for, so that a timeout takes few turns.
  void sleep(Nanoseconds length) override { time += std::max(length, kSecond); }

  Nanoseconds time = 0;
};

struct SpiedSession : pal::Session {
  explicit SpiedSession(pal::Session& real) {
#define PASS_ON(method) \
  ON_CALL(*this, method).WillByDefault([&real](auto&&... all) { return real.method(all...); })
    PASS_ON(initialize);
    PASS_ON(registerQueue);
    PASS_ON(unregisterQueue);
    PASS_ON(registerCode);
    PASS_ON(countInstances);
    PASS_ON(begin);
    PASS_ON(sampleClocks);
    PASS_ON(timedSubmit);
    PASS_ON(beginSample);
    PASS_ON(endSample);
    PASS_ON(end);
    PASS_ON(results);
    PASS_ON(reset);
  }
  virtual ~SpiedSession() = default;

  MOCK_METHOD(Result, initialize, (), (override));
  MOCK_METHOD(Result, registerQueue, (pal::Queue&, Word), (override));
  MOCK_METHOD(void, unregisterQueue, (pal::Queue&), (override));
  MOCK_METHOD(Result, registerCode, (const pal::CodeObject&), (override));
  MOCK_METHOD(Result, countInstances, (std::uint32_t, std::uint32_t&), (override));
  MOCK_METHOD(Result, begin, (), (override));
  MOCK_METHOD(Result, sampleClocks, (), (override));
  MOCK_METHOD(Result, timedSubmit, (pal::Queue&, Word), (override));
  MOCK_METHOD(Result, beginSample, (pal::Queue&, const pal::SampleConfig&), (override));
  MOCK_METHOD(Result, endSample, (pal::Queue&), (override));
  MOCK_METHOD(Result, end, (pal::Queue&), (override));
  MOCK_METHOD(Result, results, (Buffer&), (override));
  MOCK_METHOD(void, reset, (), (override));
};

struct SpiedServer : pal::Server {
  explicit SpiedServer(pal::Server& real) {
    PASS_ON(disableTraces);
    PASS_ON(waitWhilePaused);
    PASS_ON(hasRequest);
    PASS_ON(parameters);
    PASS_ON(beginTrace);
    PASS_ON(wantsAbort);
    PASS_ON(write);
    PASS_ON(endTrace);
    PASS_ON(abortTrace);
#undef PASS_ON
  }
  virtual ~SpiedServer() = default;

  MOCK_METHOD(void, disableTraces, (const std::string&), (override));
  MOCK_METHOD(void, waitWhilePaused, (), (override));
  MOCK_METHOD(bool, hasRequest, (), (override));
  MOCK_METHOD(Result, parameters, (pal::TraceParameters&), (override));
  MOCK_METHOD(Result, beginTrace, (), (override));
  MOCK_METHOD(bool, wantsAbort, (), (override));
  MOCK_METHOD(Result, write, (Bytes), (override));
  MOCK_METHOD(Result, endTrace, (), (override));
  MOCK_METHOD(void, abortTrace, (const std::string&), (override));
};

// A GPU of four engines with two queues, and a tool that keeps what it hears.
struct Rig {
  explicit Rig(std::vector<pal::PalFault> given) : faults(clock, std::move(given)) {
    capture =
        std::make_unique<RgpCapture>(session, server, clock, RgpCapture::Limits{.dispatches = 6},
                                     [this](const std::string& problem) { warnings.push_back(problem); });
    capture->addQueue(first, 1);
    capture->addQueue(second, 2);
  }
  explicit Rig(std::string_view text = "") : Rig(pal::PalFault::parse(text)) {}

  // A kernel for each letter: on the second queue for capitals.
  void launch(std::string_view letters) {
    for (const char& letter : letters)
      capture->dispatch(std::isupper(letter) != 0 ? second : first, {{&letter, 1}, 7, {1, 1, 1}, 5});
  }
  void after(Nanoseconds time) {
    clock.time += time;
    capture->poll();
  }
  State state() const { return capture->state(); }

  // Each file's kernels.
  std::vector<std::string> captured() const {
    std::vector<std::string> all;
    for (const rgp::RgpFile& file : files) {
      std::string& names = all.emplace_back();
      for (const Marker& marker : file.markers())
        names += marker.kind() == Marker::UserEvent ? marker.text() : "";
    }
    return all;
  }
  bool isClean() const {
    return state() == State::Idle && pal.isReset() && !tool.isBusy() && first.isEmpty() && second.isEmpty();
  }

  std::vector<rgp::RgpFile> files;
  std::vector<std::string> aborts;
  std::vector<std::string> warnings;
  FakeClock clock;
  pal::PalFaults faults;
  pal::Gpu gpu{{"gfx1100", 8, 4, 2}};
  pal::MockQueue first{gpu, faults};
  pal::MockQueue second{gpu, faults};
  pal::MockSession pal{gpu, faults};
  pal::MockServer tool{faults,
                       {[this](Bytes file) { return files.push_back(rgp::RgpFile::parse(file)), true; },
                        [this](const std::string& reason) { aborts.push_back(reason); }}};
  NiceMock<SpiedSession> session{pal};
  NiceMock<SpiedServer> server{tool};
  std::unique_ptr<RgpCapture> capture;
};

TEST(RgpStates, ACaptureGoesThroughEveryStateWithItsCallsInOrder) {
  Rig rig("fence,late=1s;results,late=1s");
  rig.launch("a");
  EXPECT_EQ(rig.state(), State::Idle);
  {
    const InSequence order;
    EXPECT_CALL(rig.server, parameters);
    EXPECT_CALL(rig.server, beginTrace);
    EXPECT_CALL(rig.session, begin);
    EXPECT_CALL(rig.session, sampleClocks).Times(3);
    EXPECT_CALL(rig.session, beginSample(Ref(rig.first), Field(&pal::SampleConfig::firstDispatch, 4)));
    EXPECT_CALL(rig.session, endSample(Ref(rig.first)));
    EXPECT_CALL(rig.session, end(Ref(rig.first)));
    EXPECT_CALL(rig.session, results).Times(2);
    EXPECT_CALL(rig.server, write);
    EXPECT_CALL(rig.server, endTrace);
    EXPECT_CALL(rig.session, reset);
  }
  rig.tool.request({.preparation = 2, .dispatches = 2});
  rig.launch("bc");
  EXPECT_EQ(rig.state(), State::Preparing);
  rig.launch("d");
  EXPECT_EQ(rig.state(), State::Running);
  rig.launch("ef");
  EXPECT_EQ(rig.state(), State::WaitingForSqtt);
  rig.after(kSecond);
  EXPECT_EQ(rig.state(), State::WaitingForResults);
  // No dispatch has to follow.
  rig.after(kSecond);
  EXPECT_TRUE(rig.isClean());
  EXPECT_THAT(rig.captured(), ElementsAre("de"));
  EXPECT_THAT(rig.files.at(0).submits, SizeIs(4));
}

// Leaves a capture of two dispatches, after one of preparation, in that state.
class RgpInEachState : public TestWithParam<State> {
 protected:
  RgpInEachState() {
    rig_.tool.request({.preparation = 1, .dispatches = 2});
    rig_.launch(GetParam() == State::Preparing ? "a" : GetParam() == State::Running ? "ab" : "abc");
    EXPECT_EQ(rig_.state(), GetParam());
  }

  Rig rig_{GetParam() == State::WaitingForSqtt ? "fence,late=2s" : "results,late=2s"};
};

TEST_P(RgpInEachState, TheToolsAbortLeadsToIdleAndTheNextCaptureWorks) {
  EXPECT_CALL(rig_.server, abortTrace("the tool aborted it"));
  EXPECT_CALL(rig_.session, endSample).Times(GetParam() == State::Running ? 2 : 1);
  rig_.tool.requestAbort();
  rig_.capture->poll();
  EXPECT_TRUE(rig_.isClean());
  rig_.tool.request({.dispatches = 2});
  rig_.launch("xyz");
  rig_.capture->finish();
  EXPECT_THAT(rig_.captured(), ElementsAre("xy"));
}

TEST_P(RgpInEachState, TeardownReleasesEverythingOnce) {
  EXPECT_CALL(rig_.server, abortTrace);
  EXPECT_CALL(rig_.session, reset);
  EXPECT_CALL(rig_.session, unregisterQueue(Ref(rig_.first)));
  EXPECT_CALL(rig_.session, unregisterQueue(Ref(rig_.second)));
  rig_.capture->removeQueue(rig_.second);
  rig_.capture->removeQueue(rig_.second);
  rig_.capture.reset();
  EXPECT_TRUE(rig_.pal.isReset());
}

TEST_P(RgpInEachState, DestroyingTheHomeQueueLosesNothing) {
  rig_.capture->removeQueue(rig_.first);
  EXPECT_CALL(rig_.session, endSample(Ref(rig_.second))).Times(GetParam() == State::Preparing ? 1 : 0);
  rig_.launch("XYZ");
  rig_.capture->finish();
  EXPECT_THAT(rig_.captured(), ElementsAre(GetParam() == State::Preparing ? "XY"
                                           : GetParam() == State::Running ? "b"
                                                                          : "bc"));
}

TEST_P(RgpInEachState, FinishingGivesWhatThereIsAndCanBeRepeated) {
  EXPECT_CALL(rig_.session, reset);
  rig_.capture->finish();
  rig_.capture->finish();
  EXPECT_TRUE(rig_.isClean());
  EXPECT_THAT(rig_.files, SizeIs(GetParam() == State::Preparing ? 0 : 1));
}

INSTANTIATE_TEST_SUITE_P(, RgpInEachState,
                         Values(State::Preparing, State::Running, State::WaitingForSqtt,
                                State::WaitingForResults));

class RgpFailures : public TestWithParam<std::string> {};

TEST_P(RgpFailures, AbortOnceWithTheCallsNameAndTheNextCaptureWorks) {
  Rig rig(GetParam());
  EXPECT_CALL(rig.server, abortTrace(HasSubstr(GetParam().substr(0, GetParam().find(',')))));
  for (const char* kernels : {"abc", "xyz"}) {
    rig.tool.request({.dispatches = 2, .counters = {{.block = 6}}});
    rig.launch(kernels);
    rig.capture->finish();
    EXPECT_TRUE(rig.isClean());
  }
  EXPECT_THAT(rig.captured(), ElementsAre("xy"));
}

INSTANTIATE_TEST_SUITE_P(, RgpFailures,
                         Values("parameters", "count-instances", "begin-trace", "begin", "sample-clocks",
                                "begin-sample", "submit", "submit,nth=2", "submit,nth=3",
                                "submit,nth=2;timed-submit", "end-sample", "fence", "fence,nth=2", "end",
                                "results", "write", "end-trace", "abort", "fence,late=1h",
                                "fence,nth=2,late=1h", "results,late=1h", "write,late=1h"));

TEST(RgpStates, EveryCallCanBeLateAndTheCaptureIsTheSame) {
  for (const std::string_view call : pal::kCallNames) {
    if (call == "request") continue;
    Rig rig(std::string(call) + ",late=2s");
    rig.capture->addCode({std::make_shared<Buffer>(5), 0x1000, 7});
    rig.tool.request({.dispatches = 2, .counters = {{.block = 6}}});
    rig.launch("abc");
    rig.capture->finish();
    EXPECT_THAT(rig.captured(), ElementsAre("ab")) << call;
    EXPECT_GE(rig.clock.time, 2 * kSecond) << call;
  }
}

TEST(RgpStates, ARequestThatIsLateOrMissedStartsAtALaterDispatch) {
  Rig rig("request;request,nth=2,late=1s");
  rig.tool.request({.dispatches = 2});
  rig.launch("ab");
  rig.after(kSecond);
  rig.launch("cde");
  EXPECT_THAT(rig.captured(), ElementsAre("cd"));
}

TEST(RgpStates, ASessionThatCannotStartTurnsTracesOff) {
  Rig rig("initialize");
  EXPECT_CALL(rig.server, hasRequest).Times(0);
  EXPECT_CALL(rig.session, unregisterQueue).Times(0);
  rig.tool.request({});
  rig.launch("a");
  EXPECT_TRUE(rig.isClean());
  EXPECT_THAT(rig.aborts, ElementsAre("PAL's initialize failed"));
}

TEST(RgpStates, WorkThatCannotBeTimedOrCodeThatCannotBeRegisteredIsStillCaptured) {
  Rig rig("register-queue,nth=2;timed-submit;register-code");
  rig.capture->addCode({std::make_shared<Buffer>(5), 0x1000, 7});
  rig.tool.request({.dispatches = 3});
  rig.launch("aBc");
  EXPECT_THAT(rig.captured(), ElementsAre("aBc"));
  EXPECT_THAT(rig.files.at(0).submits, SizeIs(1));
  EXPECT_THAT(rig.warnings,
              ElementsAre(HasSubstr("queue 2 is not timed"), HasSubstr("a code object is missing")));
}

TEST(RgpStates, ATransferThatAlwaysFailsIsTriedOnce) {
  Rig rig("write,count=all");
  EXPECT_CALL(rig.server, write);
  rig.tool.request({.dispatches = 1});
  rig.launch("abcdef");
  EXPECT_TRUE(rig.isClean());
  EXPECT_THAT(rig.files, IsEmpty());
}

TEST(RgpStates, AHomeQueueThatGoesIdleHoldsNothingUp) {
  Rig rig;
  EXPECT_CALL(rig.session, beginSample(Ref(rig.first), _));
  EXPECT_CALL(rig.session, endSample(Ref(rig.first)));
  rig.tool.request({.preparation = 1, .dispatches = 2});
  rig.launch("aBCD");
  EXPECT_THAT(rig.captured(), ElementsAre("BC"));
}

TEST(RgpStates, ACaptureEndsWhenAllQueuesHaveBeenIdleForLong) {
  Rig rig;
  rig.tool.request({.dispatches = 5});
  for (const char* kernel : {"a", "b"}) {
    rig.launch(kernel);
    rig.after(9 * kSecond);
  }
  EXPECT_EQ(rig.state(), State::Running);
  rig.after(kSecond);
  EXPECT_THAT(rig.captured(), ElementsAre("ab"));
}

TEST(RgpStates, AnOpenCaptureThatEndsForBeingIdleWarnsOnlyWhenItMissesADispatch) {
  Rig rig;
  rig.tool.request({});
  rig.launch("ab");
  rig.after(10 * kSecond);
  EXPECT_THAT(rig.captured(), ElementsAre("ab"));
  EXPECT_THAT(rig.warnings, ::testing::IsEmpty());
  rig.launch("cd");
  EXPECT_THAT(rig.warnings, ElementsAre("it ends after 2 dispatches, as no other has come for 10 s"));
}

TEST(RgpStates, EachCaptureHasItsOwnWindow) {
  Rig rig;
  for (const Word dispatches : {1, 8, 0}) {
    rig.tool.request({.dispatches = dispatches});
    rig.launch("abcdefghi");
  }
  EXPECT_THAT(rig.captured(), ElementsAre("a", "abcdefgh", "abcdef"));
}

TEST(RgpStates, PalGetsTheParametersWithLimitsBeyond32BitsAndCountersExpanded) {
  Rig rig;
  using Config = pal::SampleConfig;
  using Id = pal::CounterId;
  EXPECT_CALL(rig.session,
              beginSample(_, AllOf(Field(&Config::bytesPerEngine, Word{1} << 32),
                                   Field(&Config::counterBytes, Word{2} << 32), Field(&Config::engineMask, 5),
                                   Field(&Config::wantsInstructions, true),
                                   Field(&Config::counters, ElementsAre(Id{6, 0, 4}, Id{6, 1, 4}, Id{6, 2, 4},
                                                                        Id{6, 3, 4}, Id{8, 7, 1})))));
  rig.tool.request({0, 1, 4096, 5, true, {{.block = 6, .event = 4}, {8, 7, 1}}, 4096, 8192});
  rig.launch("a");
  ASSERT_THAT(rig.captured(), ElementsAre("a"));
  // Five waves over four engines.
  EXPECT_THAT(rig.files[0].counters.at(0).values, ElementsAre(2));
  EXPECT_THAT(rig.files[0].counters.at(3).values, ElementsAre(1));

  rig.tool.request({.counters = {{8, 8, 1}}});
  rig.launch("b");
  EXPECT_THAT(rig.aborts, ElementsAre("this GPU has 8 instances of the counter block 8"));
}

TEST(RgpStates, AStreamThatOutgrowsItsMemoryEndsAfterAWholeMarker) {
  Rig rig;
  rig.tool.request({.dispatches = 200, .megabytesPerEngine = 1});
  for (int i = 0; i < 200; ++i) rig.capture->dispatch(rig.first, {std::string(4000, 'k')});
  EXPECT_TRUE(rig.pal.overflowed());
  EXPECT_THAT(rig.files.at(0).streams.at(0).tokens.size(), AllOf(Gt(1'000'000), Le(1 << 20)));
  EXPECT_THAT(rig.files[0].markers(), Each(Property(&Marker::isWhole, true)));
}

TEST(RgpStates, ADispatchWaitsWhileTheToolHasPausedTheDriver) {
  Rig rig;
  rig.tool.setPaused(true);
  std::atomic<bool> isResumed = false;
  std::jthread tool;
  EXPECT_CALL(rig.server, waitWhilePaused).WillOnce([&] {
    tool = std::jthread([&] {
      isResumed = true;
      rig.tool.setPaused(false);
    });
    rig.tool.waitWhilePaused();
  });
  rig.launch("a");
  EXPECT_TRUE(isResumed);
}

// The mock PAL throws if it is called out of turn, and AddressSanitizer sees the queues that are gone.
RC_GTEST_PROP(RgpStates, AnySequenceOfEventsEndsIdleWithNothingLeaked, ()) {
  const auto upTo = [](int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); };
  std::vector<pal::PalFault> faults(upTo(4));
  for (pal::PalFault& fault : faults)
    fault = {static_cast<pal::Call>(upTo(std::size(pal::kCallNames))), Word(1 + upTo(4)), Word(1 + upTo(3)),
             upTo(4) * 2 * kSecond};
  Rig rig(faults);
  std::list<pal::MockQueue> queues;
  std::size_t requests = 0;
  for (int events = upTo(60); events > 0; --events) {
    const int event = queues.empty() ? 0 : upTo(12);
    const auto queue = std::next(queues.begin(), upTo(std::max(static_cast<int>(queues.size()), 1)));
    if (event == 0) rig.capture->addQueue(queues.emplace_back(rig.gpu, rig.faults), events + 2);
    if (event == 1) rig.capture->removeQueue(*queue), queues.erase(queue);
    if (event == 2) rig.after(upTo(8) * kSecond);
    if (event == 3) rig.tool.requestAbort();
    if (event == 4) rig.capture->barrier(*queue, rgp::BarrierReason::Unknown, 0);
    if ((event == 5 || event == 6) && !rig.tool.isBusy()) {
      rig.tool.request({.preparation = Word(upTo(3)), .dispatches = Word(upTo(4))});
      requests += rig.tool.isBusy() ? 1 : 0;
    }
    if (event > 6) rig.capture->dispatch(*queue, {"k"});
  }
  rig.capture->finish();
  RC_ASSERT(rig.state() == State::Idle);
  RC_ASSERT(rig.pal.isReset());
  RC_ASSERT(std::ranges::all_of(queues, &pal::MockQueue::isEmpty));
  // Each request has had one answer, but for a last one that no dispatch has taken up.
  const auto answers =
      rig.files.size() + rig.aborts.size() - std::ranges::count(rig.aborts, "PAL's initialize failed");
  RC_ASSERT(answers + (rig.tool.isBusy() ? 1 : 0) == requests);
  rig.capture.reset();
  RC_ASSERT(rig.pal.registeredQueues() == 0U);
}

}  // namespace
}  // namespace hsareplay::test
