// The rings from end to end: producers on real threads, the writer, and recovery.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <thread>

#include "capture/recorder/recording.h"
#include "capture/recorder/trace_folder.h"
#include "capture/ring_producer.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/trace_builder.h"
#include "trace/ring/fold.h"
#include "trace/ring/ring_recovery.h"

namespace hsareplay::test {
namespace {

using capture::Recording;
using capture::RingProducer;
using enum FunctionId;

constexpr std::size_t kRingWords = 512;

class Rings : public ::testing::Test {
 protected:
  Rings() {
    fb::HeaderT header;
    header.id = 42;
    recording_ = std::make_unique<Recording>(File::open(path_, O_WRONLY | O_CREAT), header,
                                             capture::Calibration().clock(), kRingWords);
    // The writer's own mapping, as a second one would hide every race from the thread sanitizer.
    pool_ = std::make_unique<capture::RingPool>(recording_->shared());
  }

  static void write(RingProducer& ring, std::uint32_t thread, Kind kind, FunctionId function,
                    const std::vector<Word>& words, Bytes data = {}) {
    ring.append(RecordHeader::of(kind, Origin::Program, Tap::Upper, function, ThreadId{thread}, words.size(),
                                 data.size()),
                words, data);
  }
  static void sample(RingProducer& ring, std::uint32_t thread, Word value, Bytes data = {}) {
    write(ring, thread, Kind::SignalSample, None, {thread, value}, data);
  }
  static void load(RingProducer& ring, Word signal, Word result) {
    write(ring, 0, Kind::Enter, hsa_signal_load_relaxed, {signal});
    write(ring, 0, Kind::Return, hsa_signal_load_relaxed, {result});
  }

  // Drains on this thread while `body(index, ring)` runs on others.
  template <class Body>
  void produce(std::uint32_t threads, Body body) {
    std::atomic<std::uint32_t> running = threads;
    std::vector<std::jthread> producers;
    producers.reserve(threads);
    for (std::uint32_t i = 0; i < threads; ++i) {
      producers.emplace_back([&, i] {
        RingProducer ring = pool_->claim();
        body(i, ring);
        --running;
      });
    }
    for (; running > 0; std::this_thread::yield()) recording_->drain();
  }

  std::vector<OwnedEvent> finishAndRead() {
    recording_->finish({});
    return readEvents(TraceSource::open(path_));
  }

  TemporaryFolder folder_;
  std::string path_ = folder_ / "test.hsatrace";
  std::unique_ptr<Recording> recording_;
  std::unique_ptr<capture::RingPool> pool_;
};

TEST_F(Rings, EveryRecordOfEveryThreadArrivesOnceAndInOrderThroughManyLaps) {
  constexpr Word kEach = 3000;
  const auto dataOf = [](Word value) { return Buffer(value % 41, static_cast<std::uint8_t>(value)); };
  produce(6, [&](std::uint32_t thread, RingProducer& ring) {
    for (Word value = 0; value < kEach; ++value) sample(ring, thread, value, dataOf(value));
  });
  std::vector<Word> next(6);
  for (const OwnedEvent& event : finishAndRead()) {
    const Word value = next.at(number(event.thread))++;
    ASSERT_EQ(event.words, (std::vector<Word>{number(event.thread), value}));
    ASSERT_EQ(event.data, dataOf(value));
  }
  EXPECT_THAT(next, ::testing::Each(kEach));
}

TEST_F(Rings, WhatHappenedBeforeComesBefore) {
  std::mutex mutex;
  Word ticket = 0;
  produce(4, [&](std::uint32_t thread, RingProducer& ring) {
    for (int i = 0; i < 2000; ++i) {
      const std::lock_guard lock(mutex);
      sample(ring, thread, ticket++);
    }
  });
  const std::vector<OwnedEvent> events = finishAndRead();
  ASSERT_EQ(events.size(), ticket);
  for (std::size_t i = 0; i < events.size(); ++i) ASSERT_EQ(events[i].words[1], i);
}

TEST_F(Rings, AReaderSeesEveryCommittedRecordWhereverTheWriterStopped) {
  RingProducer ring = pool_->claim();
  for (Word value = 0; value < 600; ++value) {
    sample(ring, 0, value);
    if (value % 7 == 0) recording_->drain();
    const std::vector<OwnedEvent> events = readEvents(TraceSource::open(path_));
    ASSERT_EQ(events.size(), value + 1);
    ASSERT_EQ(events.back().words[1], value);
  }
}

TEST_F(Rings, AFrameThatWasHalfWrittenIsReplacedFromTheRings) {
  RingProducer ring = pool_->claim();
  sample(ring, 0, 5);
  writeFile(path_, readFile(path_) + "half of a frame, and then the writer died");
  pool_.reset();
  recording_.reset();

  EXPECT_TRUE(foldInPlace(path_));
  EXPECT_FALSE(std::filesystem::exists(ringFileOf(path_)));
  const Summary summary = summarize(TraceSource::open(path_));
  EXPECT_EQ(summary.events, 1);
  EXPECT_EQ(summary.ending.value_or(fb::EndingT{}).reason, fb::Reason::RecorderLost);
}

TEST_F(Rings, ARecordingThatIsStillGoingOnIsNotFolded) {
  EXPECT_THAT([&] { foldInPlace(path_); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("still being recorded")));
}

TEST_F(Rings, AFullRingWithoutAWriterStopsTheRecordingAndNotTheThread) {
  const File file = recording_->openForProgram();
  const Mapping mapping = Mapping::shared(file, file.size(), PROT_READ | PROT_WRITE);
  recording_.reset();
  capture::RingPool pool(*reinterpret_cast<RingFileHeader*>(mapping.start()));
  RingProducer ring = pool.claim();

  for (Word value = 0; value < 1000; ++value) sample(ring, 0, value);

  const Summary summary = summarize(TraceSource::open(path_));
  EXPECT_EQ(summary.events, kRingWords / 4);
  EXPECT_THAT(summary.ending.value_or(fb::EndingT{}).message, ::testing::HasSubstr("the recorder was gone"));
}

TEST_F(Rings, PollsOfSeveralSignalsInTurnCollapseToCounts) {
  RingProducer ring = pool_->claim();
  for (int i = 0; i < 20; ++i) {
    load(ring, 0x40, 1);
    load(ring, 0x80, 2);
  }
  load(ring, 0x40, 0);
  std::map<Word, Word> repeats;
  std::size_t written = 0;
  for (const OwnedEvent& event : finishAndRead()) {
    if (event.kind == Kind::Repeat) repeats[event.words[kRepeatPrefix]] += event.words[0];
    if (event.kind == Kind::Enter) ++written;
  }
  EXPECT_EQ(written, 3);
  EXPECT_EQ(repeats, (std::map<Word, Word>{{0x40, 19}, {0x80, 19}}));
}

TEST_F(Rings, PollsThatLapTheRingWriteNoFrameEachTimeAndAreAllThereIfTheWriterDies) {
  constexpr Word kPolls = 20'000;
  RingProducer ring = pool_->claim();
  RingProducer sampler = pool_->claim();
  for (Word i = 0; i < kPolls; ++i) {
    load(ring, 0x40, 1);
    if (i % 1000 == 0) sample(sampler, 1, i);
    if (i % 30 == 0) recording_->drain();
  }
  // A frame for each of those drains would be 100 KB.
  EXPECT_LT(std::filesystem::file_size(path_), 5000);
  recording_.reset();
  Word polls = 0;
  Word samples = 0;
  for (const OwnedEvent& event : readEvents(TraceSource::open(path_))) {
    polls += event.kind == Kind::Repeat ? event.words[0] : Word{event.kind == Kind::Enter};
    if (event.kind == Kind::SignalSample) {
      EXPECT_EQ(event.words[1], 1000 * samples++);
    }
  }
  EXPECT_EQ(polls, kPolls);
  EXPECT_EQ(samples, kPolls / 1000);
}

TEST_F(Rings, APollAfterAnotherThreadsWriteIsWrittenEvenWithTheSameResult) {
  RingProducer poller = pool_->claim();
  RingProducer writer = pool_->claim();
  load(poller, 0x40, 0);
  write(writer, 1, Kind::Enter, hsa_signal_store_relaxed, {0x40, 1});
  load(poller, 0x40, 0);
  EXPECT_EQ(std::ranges::count(finishAndRead(), hsa_signal_load_relaxed, &OwnedEvent::function), 4);
}

TEST_F(Rings, ARingThatTheProgramScribbledOnEndsTheTraceWithTheReason) {
  RingProducer ring = pool_->claim();
  sample(ring, 0, 1);
  ring.append({~Word{0}}, {});
  EXPECT_THROW(recording_->finish({}), Error);
  recording_->abandon("scribbled");
  const Summary summary = summarize(TraceSource::open(path_));
  EXPECT_EQ(summary.events, 1);
  EXPECT_EQ(summary.ending.value_or(fb::EndingT{}).message, "scribbled");
  EXPECT_TRUE(pool_->stopped());
}

}  // namespace
}  // namespace hsareplay::test
