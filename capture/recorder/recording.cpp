#include "capture/recorder/recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/error.h"
#include "trace/ring/ring_recovery.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

// Rings beyond those in use, so that a new thread seldom waits for the file to grow.
constexpr std::size_t kSpareRings = 2;

// How far the trace file itself may lag behind a quiet program.
constexpr Nanoseconds kCommitInterval = 1'000'000'000;

// Reserves disk blocks: a store to a hole on a full disk would end the program with SIGBUS.
void allocate(const File& file, std::size_t offset, std::size_t size) {
  if (const int error =
          ::posix_fallocate(file.descriptor(), static_cast<off_t>(offset), static_cast<off_t>(size)))
    throw systemError("cannot extend " + file.name(), error);
}

RingClock startingNow(RingClock clock) {
  if (clock.origin == 0) clock.origin = clock.ticks();
  return clock;
}

}  // namespace

fb::EndingT makeEnding(fb::Reason reason, int status, std::string message) {
  fb::EndingT ending;
  ending.reason = reason;
  ending.status = status;
  ending.message = std::move(message);
  return ending;
}

Recording::Recording(File trace, const fb::HeaderT& header, RingClock clock, std::size_t ringWords)
    : trace_(std::move(trace)),
      writer_(
          [this](std::uint64_t offset, Bytes bytes) {
            trace_.writeAt(offset, bytes);
            if (flight_) flight_->copyFrame(bytes);
          },
          header),
      clock_(startingNow(clock)),
      start_(header.start_monotonic_ns),
      merger_(clock_, writer_, RingMerger::kRecordersResolution),
      ringFile_(File::open(ringFileOf(path()), O_RDWR | O_CREAT | O_EXCL)),
      ringWords_(ringWords) {
  try {
    createRingFile(header.id);
  } catch (const Error&) {
    ::unlink(ringFile_.name().c_str());
    throw;
  }
}

void Recording::createRingFile(Word traceId) {
  lockRingFile(ringFile_, RingUser::Writer);
  allocate(ringFile_, 0, sizeof(RingFileHeader));
  mapping_ = Mapping::shared(ringFile_,
                             sizeof(RingFileHeader) + RingFileHeader::kMaxRings * ringWords_ * sizeof(Word),
                             PROT_READ | PROT_WRITE);
  shared_ = reinterpret_cast<RingFileHeader*>(mapping_.start());
  shared_->traceId = traceId;
  shared_->ringWords = ringWords_;
  shared_->clock = clock_;
  provision();
  commit();

  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&shared_->writerAlive, &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(&shared_->writerAlive);
  shared_->magic = RingFileHeader::kMagic;
}

Recording::~Recording() { pthread_mutex_unlock(&shared_->writerAlive); }

File Recording::openForProgram() const {
  File file = File::open(ringFile_.name(), O_RDWR);
  lockRingFile(file, RingUser::Program);
  return file;
}

bool Recording::programIsGone() const { return !isInUse(ringFile_, RingUser::Program); }

void Recording::provision() {
  const std::size_t wanted = std::min(shared_->claimed + kSpareRings, RingFileHeader::kMaxRings);
  while (views_.size() < wanted) {
    const std::size_t offset = sizeof(RingFileHeader) + views_.size() * ringWords_ * sizeof(Word);
    allocate(ringFile_, offset, ringWords_ * sizeof(Word));
    views_.push_back(
        {.words = reinterpret_cast<const Word*>(mapping_.start() + offset), .mask = ringWords_ - 1});
    tails_.push_back(0);
    shared_->provisioned = static_cast<std::uint32_t>(views_.size());
  }
}

void Recording::readHeads() {
  for (std::size_t i = 0; i < views_.size(); ++i) {
    const Word head = shared_->rings[i].head.load(std::memory_order_acquire);
    if (head < views_[i].end || head - tails_[i] > ringWords_) throw Error("a ring's head is impossible");
    views_[i].end = head;
  }
}

std::chrono::milliseconds Recording::drain() {
  provision();
  const Word cutoff = clock_.ticks();
  _mm_lfence();  // The heads must be read after the clock.
  readHeads();
  Word mostNews = 0;
  Word fullest = 0;
  for (std::size_t i = 0; i < views_.size(); ++i) {
    mostNews = std::max(mostNews, views_[i].end - views_[i].position);
    fullest = std::max(fullest, views_[i].end - tails_[i]);
  }
  merger_.merge(views_, cutoff, /*patient=*/fullest < ringWords_ / 2);

  if (watch_ && !hasStopped()) {
    insert(watch_->look());
    shared_->wantsSweeps = watch_->wantsSweeps() ? 1 : 0;
  }

  const Nanoseconds now = clock_.toNanoseconds(cutoff);
  if (now - lastCommit_ >= kCommitInterval || (fullest >= ringWords_ / 4 && !holdInJournal())) {
    commit();
    lastCommit_ = now;
  }
  // Each waking takes a processor from the program. A ring holds some 10 ms of the fastest launch loop.
  if (mostNews >= ringWords_ / 4) return {};
  return mostNews >= ringWords_ / 32 ? std::chrono::milliseconds(1) : kLongestNap;
}

void Recording::keepLast(Word bytes, const fb::HeaderT& header,
                         const std::function<void(const std::string&)>& warn) {
  flight_ = std::make_unique<FlightRecorder>(path(), header, bytes, warn);
  observeEvents();
}

HangWatch& Recording::watch(const HangWatch::Options& options) {
  watch_ = std::make_unique<HangWatch>(options);
  observeEvents();
  return *watch_;
}

void Recording::observeEvents() {
  merger_.setObserver([this](const Event& event) {
    if (watch_) watch_->observe(event);
    if (flight_) flight_->observe(event, writer_);
  });
}

// No ring has these, so they are committed at once.
void Recording::insert(const std::vector<Buffer>& details) {
  if (details.empty()) return;
  for (const Buffer& detail : details)
    merger_.insert({.kind = Kind::Detail, .time = writer_.lastTime(), .data = detail});
  commit();
}

void Recording::journal(std::span<const Word> held) {
  const std::size_t entry = ++generation_ % 2;
  shared_->journal[entry].traceBytes = committed_.bytes;
  shared_->journal[entry].traceFrames = committed_.frames;
  shared_->journal[entry].lastTime = committedTime_;
  shared_->journal[entry].heldWords = held.size();
  for (std::size_t i = 0; i < held.size(); ++i)
    shared_->journal[entry].held.at(i).store(held[i], std::memory_order_relaxed);
  shared_->journal[entry].firstEvent = firstEvent_;
  for (std::size_t i = 0; i < views_.size(); ++i) shared_->rings[i].journalTail[entry] = views_[i].position;
  shared_->generation = generation_;
}

bool Recording::holdInJournal() {
  const std::optional<std::vector<Word>> held = merger_.held();
  if (!held) return false;
  journal(*held);
  giveSpaceBack();
  return true;
}

void Recording::commit() {
  merger_.flushCounts();
  merger_.forgetHeld();
  writer_.flush();
  committed_ = writer_.position();
  committedTime_ = writer_.lastTime();
  journal();
  if (const TraceWriter* next = flight_ ? flight_->successorIfFull(committed_.bytes) : nullptr) {
    committed_ = next->position();
    firstEvent_ = flight_->firstEventOfSuccessor();
    journal();
    trace_ = flight_->takeOver();
    writer_.moveTo(committed_);
  }
  giveSpaceBack();
}

void Recording::giveSpaceBack() {
  for (std::size_t i = 0; i < views_.size(); ++i) {
    if (tails_[i] == views_[i].position) continue;
    tails_[i] = views_[i].position;
    shared_->rings[i].tail.store(tails_[i], std::memory_order_release);
  }
}

void Recording::finish(fb::EndingT ending) {
  if (start_ != 0) ending.time = RingClock::monotonic() - start_;
  readHeads();
  merger_.merge(views_, RingMerger::kEverything, false);
  if (watch_ && !hasStopped()) insert(watch_->finish());
  merger_.flushCounts();
  if (flight_) commit();
  if (hasStopped()) {
    ending.reason = fb::Reason::Stopped;
    ending.message =
        missedStart_ ? "the recorder did not answer the program in time" : explain(shared_->stopReason);
  }
  writer_.finish(ending);
  ::unlink(ringFile_.name().c_str());
}

void Recording::abandon(const std::string& reason) noexcept {
  shared_->stopReason = StopReason::WriterFailed;
  flight_.reset();
  ::unlink(ringFile_.name().c_str());
  // What a failed write left behind would be a cut tail at worst, but an ending says why.
  try {
    trace_.truncate(writer_.position().bytes);
    writer_.finish(makeEnding(fb::Reason::Stopped, 0, reason));
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace hsareplay::capture
