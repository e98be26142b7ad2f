// The ring file: the memory that a recorded program shares with its writer.
//
// It is an ordinary file beside the trace, so that it outlives both processes and travels with the folder.
//
//   +----------------------------------------------+--------+--------+-----
//   | RingFileHeader: clock, journal, RingControls | ring 0 | ring 1 | ...
//   +----------------------------------------------+--------+--------+-----
//
// A ring has one producer, the thread that claimed it, and holds records back to back:
//
//   | RecordHeader | clock ticks | the event's words | its data, padded to a word |
//
// A record is committed when `head` passes it. Its space is given back when `tail` passes it, which is
// only after the journal says that the trace has it, or holds it itself. Whenever either process dies, then,
// the trace up to the journal's position, the journal's own events and the rings from the journal's tails are
// exactly the committed events, each once.
#pragma once

#include <pthread.h>
#include <x86intrin.h>

#include <atomic>
#include <ctime>

#include "trace/format/event.h"

namespace hsareplay::trace {

// Each side locks one byte of the file. The kernel lets go when the process is gone.
enum class RingUser : std::uint8_t { Program, Writer };

// Orders events across threads without a shared counter for them to fight over.
struct RingClock {
  Word origin = 0;
  Word nanosecondsPerTick = Word{1} << 32;  // 32.32 fixed point.
  Word usesTsc = 0;

  static Word monotonic() {
    timespec now{};
    static_cast<void>(clock_gettime(CLOCK_MONOTONIC, &now));
    return static_cast<Word>(now.tv_sec) * 1'000'000'000 + static_cast<Word>(now.tv_nsec);
  }

  // Not read before earlier loads have completed. Later stores cannot become visible before it either,
  // so an event that causes another through memory has the earlier time.
  Word ticks() const {
    if (usesTsc == 0) return monotonic();
    _mm_lfence();
    return __rdtsc();
  }

  // For half the cost, but it may be read a little early.
  Word roughTicks() const { return usesTsc == 0 ? monotonic() : __rdtsc(); }

  Nanoseconds toNanoseconds(Word ticks) const {
    if (ticks < origin) return 0;
    return static_cast<Nanoseconds>(static_cast<__uint128_t>(ticks - origin) * nanosecondsPerTick >> 32);
  }
};

struct RecordHeader {
  static constexpr std::size_t kWords = 2;  // With the time.
  static constexpr std::size_t kMaxDataBytes = (std::size_t{1} << 19) - 1;
  static constexpr std::uint32_t kMaxThreads = 1U << 24;

  Word bits = 0;

  static constexpr RecordHeader of(Kind kind, Origin origin, Tap tap, FunctionId function, ThreadId thread,
                                   std::size_t words, std::size_t dataBytes) {
    return {static_cast<Word>(kind) | static_cast<Word>(origin) << 4 | static_cast<Word>(tap) << 6 |
            words << 7 | indexOf(function) << 12 | dataBytes << 21 | Word{number(thread)} << 40};
  }

  Kind kind() const { return static_cast<Kind>(bits & 0xf); }
  Origin origin() const { return static_cast<Origin>(bits >> 4 & 3); }
  Tap tap() const { return static_cast<Tap>(bits >> 6 & 1); }
  std::size_t words() const { return bits >> 7 & 0x1f; }
  FunctionId function() const { return static_cast<FunctionId>(bits >> 12 & 0x1ff); }
  std::size_t dataBytes() const { return bits >> 21 & kMaxDataBytes; }
  ThreadId thread() const { return static_cast<ThreadId>(bits >> 40); }
  std::size_t totalWords() const { return kWords + words() + wordsFor(dataBytes()); }
};
static_assert(kFunctionIdLimit == 0x200);

// Positions count words from the ring's first use, and never wrap.
struct RingControl {
  alignas(64) std::atomic<Word> head;
  alignas(64) std::atomic<Word> tail;
  std::array<std::atomic<Word>, 2> journalTail;
};

struct JournalEntry {
  std::atomic<Word> traceBytes;
  std::atomic<Word> traceFrames;
  std::atomic<Word> lastTime;
  // As in the trace's header. A flight recorder journals its next file before that takes the trace's name.
  std::atomic<Word> firstEvent;

  // Polls fill a ring in milliseconds and collapse to a few events, which are not worth a frame each time.
  // They wait here, as records with nanoseconds for their ticks.
  static constexpr std::size_t kMostHeldWords = 1024;
  std::atomic<Word> heldWords;
  std::array<std::atomic<Word>, kMostHeldWords> held;
};

// Stored in ring files.
enum class StopReason : std::uint32_t {
  None,
  WriterGone,
  WriterFailed,
  TooManyThreads,
  OutOfMemory,
  CaptureFailed,
  WriterStalled,
};

constexpr std::string_view explain(StopReason reason) {
  switch (reason) {
    case StopReason::None: break;
    case StopReason::WriterGone: return "the recorder was gone and a ring filled up";
    case StopReason::WriterFailed: return "the recorder could not write";
    case StopReason::TooManyThreads: return "the program had more threads than there are rings";
    case StopReason::OutOfMemory: return "the capture library ran out of memory";
    case StopReason::CaptureFailed: return "the capture library failed";
    case StopReason::WriterStalled: return "the recorder stopped taking events and a ring filled up";
  }
  return "an unknown reason";
}

struct RingFileHeader {
  static constexpr Word kMagic = 0x3173676e69727368;  // "hsrings1"
  static constexpr std::size_t kMaxRings = 2048;
  // 2 MiB, which HIP's fastest launch loop fills in about 10 ms: several of the writer's sleeps.
  static constexpr std::size_t kDefaultRingWords = std::size_t{1} << 18;

  std::atomic<Word> magic;  // Written last.
  Word traceId;
  Word ringWords;  // A power of two.
  RingClock clock;

  std::atomic<std::uint32_t> claimed;      // Rings that threads have asked for.
  std::atomic<std::uint32_t> provisioned;  // Rings that the file has room for.
  std::atomic<StopReason> stopReason;
  pthread_mutex_t writerAlive;  // Robust, so a stalled thread can tell without a file descriptor.

  // The writer fills entry (generation + 1) % 2, here and in each ring, and then counts up.
  alignas(64) std::atomic<Word> generation;
  std::array<JournalEntry, 2> journal;

  // Set by a writer that has found every thread asleep outside the runtime, and wants to see a hang.
  std::atomic<std::uint32_t> wantsSweeps;

  alignas(4096) std::array<RingControl, kMaxRings> rings;

  std::size_t offsetOfRing(std::size_t ring) const { return sizeof *this + ring * ringWords * sizeof(Word); }
  Word* wordsOfRing(std::size_t ring) { return reinterpret_cast<Word*>(this + 1) + ring * ringWords; }
};

}  // namespace hsareplay::trace
