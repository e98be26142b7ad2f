#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "tests/support/trace_builder.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const fb::EndingT kExited = endingWith(fb::Reason::Exited, 3);

Word anyWord(std::mt19937_64& random) {
  const Word extremes[] = {0, 1, ~Word{0}, Word{1} << 63, random(), random() % 300};
  return extremes[random() % std::size(extremes)];
}

// Events of every well-formed shape, in no meaningful order.
std::vector<OwnedEvent> anyEvents(std::uint64_t seed, std::size_t count) {
  std::mt19937_64 random(seed);
  std::vector<OwnedEvent> events;
  for (Nanoseconds time = 0; events.size() < count;) {
    OwnedEvent event{
        .kind = static_cast<Kind>(random() % 11),
        .origin = static_cast<Origin>(random() % 3),
        .tap = static_cast<Tap>(random() % 2),
        .function = random() % 2 == 0 ? FunctionId::None : kFunctions[random() % std::size(kFunctions)].id,
        .thread = static_cast<ThreadId>(anyWord(random))};
    std::size_t words = 0;
    while (words <= kMaxWords && !isWellFormed(event.kind, event.function, words)) ++words;
    if (words > kMaxWords) continue;
    event.time = time += anyWord(random) >> 20;
    while (event.words.size() < words) event.words.push_back(anyWord(random));
    event.data.resize(random() % 3 == 0 ? random() % 70 : 0);
    for (std::uint8_t& byte : event.data) byte = static_cast<std::uint8_t>(random());
    if (event.kind == Kind::Detail) {
      fb::ThreadStartT start;
      start.name = textOf(event.data);
      event.data = packDetail(start);
    }
    events.push_back(std::move(event));
  }
  return events;
}

struct Reading {
  std::vector<OwnedEvent> events;
  bool ended = false;
  std::string error;
};

Reading readAll(Buffer bytes) {
  Reading reading;
  try {
    const TraceSource source = TraceSource::fromBytes("x.hsatrace", std::move(bytes));
    TraceReader reader(source);
    while (const Event* event = reader.next()) reading.events.push_back(OwnedEvent::of(*event));
    reading.ended = reader.ending().has_value();
  } catch (const Error& error) {
    reading.error = error.what();
  }
  return reading;
}

bool isPrefix(const std::vector<OwnedEvent>& part, const std::vector<OwnedEvent>& whole) {
  return part.size() <= whole.size() && std::equal(part.begin(), part.end(), whole.begin());
}

RC_GTEST_PROP(Format, AnyEventsComeBackAsTheyWereWritten, (std::uint64_t seed)) {
  const std::vector<OwnedEvent> events = anyEvents(seed, *rc::gen::inRange(0, 400));
  const Reading reading = readAll(encodeTrace(events, kExited, *rc::gen::inRange(1, 200)));
  RC_ASSERT(reading.error.empty());
  RC_ASSERT(reading.ended);
  RC_ASSERT(reading.events == events);
}

RC_GTEST_PROP(Format, ACutAtAnyByteKeepsEveryWholeFrameAndIsNotDamage, (std::uint64_t seed)) {
  const std::size_t perFrame = *rc::gen::inRange(1, 4);
  const std::vector<OwnedEvent> events = anyEvents(seed, perFrame * *rc::gen::inRange(0, 3));
  const Buffer whole = encodeTrace(events, kExited, perFrame);
  // The size of the file after the header, and after each frame.
  std::vector<std::size_t> ends;
  for (auto last = events.begin(); ends.size() <= events.size() / perFrame;
       last += last == events.end() ? 0 : std::ptrdiff_t(perFrame))
    ends.push_back(encodeTrace({events.begin(), last}, std::nullopt, perFrame).size());

  for (std::size_t size = 0; size < whole.size(); ++size) {
    const Reading reading = readAll({whole.begin(), whole.begin() + std::ptrdiff_t(size)});
    const auto frames =
        static_cast<std::size_t>(std::ranges::count_if(ends, [&](std::size_t end) { return end <= size; }));
    RC_ASSERT(reading.error.empty() == (frames > 0));
    RC_ASSERT(!reading.ended);
    RC_ASSERT(reading.events.size() == (std::max<std::size_t>(frames, 1) - 1) * perFrame);
    RC_ASSERT(isPrefix(reading.events, events));
  }
}

TEST(Format, NoFlippedBitIsMisreadOrTakenForACut) {
  const std::vector<OwnedEvent> events = anyEvents(7, 9);
  const Buffer whole = encodeTrace(events, kExited, 3);
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    Buffer damaged = whole;
    damaged[bit / 8] ^= static_cast<std::uint8_t>(1U << bit % 8);
    const Reading reading = readAll(damaged);
    ASSERT_TRUE(isPrefix(reading.events, events)) << "bit " << bit;
    // zstd ignores a few bits of its own.
    ASSERT_TRUE(!reading.error.empty() || (reading.ended && reading.events == events)) << "bit " << bit;
  }
}

TEST(Format, AMissingFrameIsDamage) {
  const std::vector<OwnedEvent> events = anyEvents(1, 3);
  const auto sizeWith = [&](int count) {
    return std::ssize(encodeTrace({events.begin(), events.begin() + count}, std::nullopt, 1));
  };
  Buffer file = encodeTrace(events, kExited, 1);
  file.erase(file.begin() + sizeWith(1), file.begin() + sizeWith(2));
  EXPECT_THAT(readAll(file).error,
              HasSubstr("x.hsatrace is damaged in the frame at byte " + std::to_string(sizeWith(1))));
}

TEST(Format, ZeroesAfterAPowerLossAreACut) {
  Buffer file = encodeTrace(anyEvents(1, 3), std::nullopt);
  file.resize(file.size() + 10'000);
  const Reading reading = readAll(file);
  EXPECT_EQ(reading.error, "");
  EXPECT_EQ(reading.events.size(), 3);
}

TEST(Format, DataAfterTheEndingIsDamage) {
  Buffer file = encodeTrace({}, kExited);
  file.push_back(1);
  EXPECT_THAT(readAll(file).error, HasSubstr("more data follows the end"));
}

TEST(Format, ANewerVersionIsRefusedByItsNumber) {
  Buffer file = encodeTrace({}, kExited);
  file[offsetof(Preamble, version)] = 9;
  EXPECT_THAT(readAll(file).error, HasSubstr("format version 9"));
}

TEST(Format, AnEventOfTheWrongShapeIsRefused) {
  const OwnedEvent tooShort{.kind = Kind::Enter, .function = FunctionId::hsa_signal_create, .words = {1}};
  const OwnedEvent unknown{.kind = Kind::Enter, .function = FunctionId{498}};
  const OwnedEvent notADetail{.kind = Kind::Detail, .data = Buffer(16, 0xff)};
  EXPECT_THAT(readAll(encodeTrace({tooShort}, kExited)).error, HasSubstr("impossible shape"));
  EXPECT_THAT(readAll(encodeTrace({unknown}, kExited)).error, HasSubstr("function id 498 is unknown"));
  EXPECT_THAT(readAll(encodeTrace({notADetail}, kExited)).error, HasSubstr("not a valid FlatBuffer"));
}

TEST(Format, ADetailWithATypeAndNoFactIsRefused) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(fb::CreateDetail(builder, fb::Fact::QueueInfo));
  const OwnedEvent hollow{
      .kind = Kind::Detail,
      .data = {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()}};
  EXPECT_THAT(readAll(encodeTrace({hollow}, kExited)).error, HasSubstr("not a valid FlatBuffer"));
}

TEST(Format, AReturnWithoutItsEntryIsDamage) {
  const TraceSource source = TraceBuilder().leave(FunctionId::hsa_init).source(kExited);
  EXPECT_THAT([&] { summarize(source); }, ThrowsMessage<Error>(HasSubstr("a return matches no entry")));
}

TEST(Format, AnEventThatComesLateGetsTheTimeOfTheOneBefore) {
  const Reading reading = readAll(encodeTrace({{.time = 50}, {.time = 20}}, kExited));
  ASSERT_EQ(reading.events.size(), 2);
  EXPECT_EQ(reading.events[1].time, 50);
}

TEST(Format, MoreEventsThanABatchHoldsAreSplit) {
  const std::vector<OwnedEvent> events(kMaxBatchEvents + 5);
  EXPECT_EQ(readAll(encodeTrace(events, kExited, 2 * kMaxBatchEvents)).events.size(), events.size());
}

TEST(Format, TheFrozenTraceOfVersion1StillReadsWhole) {
  const Summary summary = summarize(TraceSource::open(HSAREPLAY_FORMAT_1_TRACE));
  EXPECT_EQ(summary.formatVersion, 1);
  EXPECT_TRUE(summary.complete);
  EXPECT_EQ(summary.header.program, "hip_streams_63");
  EXPECT_EQ(summary.dispatches, 109);
  EXPECT_EQ(summary.dispatchesByKernel.at("_Z5emptyv"), 101);
  EXPECT_EQ(summary.copies, 18);
}

}  // namespace
}  // namespace hsareplay::test
