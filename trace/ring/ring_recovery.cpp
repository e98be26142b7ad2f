#include "trace/ring/ring_recovery.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include "os/error.h"
#include "trace/ring/ring_merger.h"

namespace hsareplay::trace {
namespace {

// A live writer can move its journal while the rings are being copied. If it does so this often, the
// program is busy, and the trace file alone is at most milliseconds behind.
constexpr int kSnapshotAttempts = 8;

struct Snapshot {
  FramePosition position;
  Nanoseconds lastTime = 0;
  std::vector<Word> held;
  std::vector<std::vector<Word>> rings;
  bool moving = false;  // The program committed more during the copy.
  Word latestTicks = 0;
};

flock lockOf(RingUser user, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(user), .l_len = 1, .l_pid = 0};
}

std::vector<Word> copyRing(const File& file, const RingFileHeader& header, std::size_t ring, Word tail,
                           Word head) {
  std::vector<Word> words(head - tail);
  const std::span into(reinterpret_cast<std::uint8_t*>(words.data()), words.size() * sizeof(Word));
  const std::size_t start = (tail & (header.ringWords - 1)) * sizeof(Word);
  const std::size_t beforeWrap = std::min(into.size(), header.ringWords * sizeof(Word) - start);
  const std::size_t got = file.readAt(header.offsetOfRing(ring) + start, into.first(beforeWrap)) +
                          file.readAt(header.offsetOfRing(ring), into.subspan(beforeWrap));
  if (got < into.size()) throw Error("it is cut off");
  return words;
}

Word latestTicksIn(std::span<const Word> records) {
  Word latest = 0;
  for (std::size_t at = 0; at + 1 < records.size(); at += RecordHeader{records[at]}.totalWords())
    latest = records[at + 1];
  return latest;
}

std::optional<Snapshot> trySnapshot(const File& file, const RingFileHeader& header, Word firstEvent) {
  const Word generation = header.generation;
  const bool isCurrent = header.journal[generation % 2].firstEvent == firstEvent;
  const JournalEntry& entry = header.journal[(generation + (isCurrent ? 0 : 1)) % 2];
  if (entry.firstEvent != firstEvent) return std::nullopt;
  Snapshot snapshot;
  snapshot.position = {entry.traceBytes, entry.traceFrames};
  snapshot.lastTime = entry.lastTime;
  const Word heldWords = entry.heldWords;
  if (heldWords > entry.held.size()) throw Error("its journal is impossibly long");
  snapshot.held.assign(entry.held.begin(), entry.held.begin() + heldWords);

  // Every event under the first reading of the heads has its causes under the second.
  std::vector<Word> firstHeads;
  firstHeads.reserve(header.rings.size());
  for (const RingControl& ring : header.rings) firstHeads.push_back(ring.head);
  for (std::size_t i = 0; i < header.rings.size(); ++i) {
    const Word tail = header.rings[i].journalTail[generation % 2];
    const Word head = header.rings[i].head;
    if (head == tail) continue;
    if (head - tail > header.ringWords || firstHeads[i] - tail > head - tail) {
      if (header.generation != generation) return std::nullopt;
      throw Error("a ring's positions are impossible");
    }
    const std::vector<Word>& words = snapshot.rings.emplace_back(copyRing(file, header, i, tail, head));
    snapshot.moving = snapshot.moving || head != firstHeads[i];
    snapshot.latestTicks =
        std::max(snapshot.latestTicks, latestTicksIn(std::span(words).first(firstHeads[i] - tail)));
  }
  return header.generation == generation ? std::optional(std::move(snapshot)) : std::nullopt;
}

RecoveredTail encode(const Snapshot& snapshot, const RingFileHeader& header) {
  RecoveredTail tail{snapshot.position.bytes, {}};
  TraceWriter writer(
      [&](std::uint64_t, Bytes bytes) { tail.frames.insert(tail.frames.end(), bytes.begin(), bytes.end()); },
      snapshot.position, snapshot.lastTime);
  std::vector<RingView> views;
  views.reserve(snapshot.rings.size());
  for (const std::vector<Word>& words : snapshot.rings)
    views.push_back({words.data(), ~Word{0}, 0, words.size()});
  RingMerger merger(header.clock, writer);
  merger.restore(snapshot.held);
  merger.merge(views, snapshot.moving ? snapshot.latestTicks : RingMerger::kEverything, false);
  merger.flushCounts();

  fb::EndingT ending;
  ending.reason = fb::Reason::RecorderLost;
  if (const StopReason reason = header.stopReason; reason != StopReason::None) {
    ending.reason = fb::Reason::Stopped;
    ending.message = explain(reason);
  }
  writer.finish(ending);
  return tail;
}

std::optional<RecoveredTail> recoverFrom(const File& file, const fb::HeaderT& trace) {
  // A recorder that died while it made the file never handed it to the program.
  if (file.size() == 0) return std::nullopt;
  if (file.size() < sizeof(RingFileHeader)) throw Error("it is cut off");
  const Mapping mapping = Mapping::shared(file, sizeof(RingFileHeader), PROT_READ);
  const auto& header = *reinterpret_cast<const RingFileHeader*>(mapping.start());
  if (header.magic == 0 && header.claimed == 0) return std::nullopt;
  if (header.magic != RingFileHeader::kMagic) throw Error("it is not a ring file of this version");
  if (header.traceId != trace.id) throw Error("it belongs to another trace");
  if (!std::has_single_bit(header.ringWords) || header.ringWords > 16 * RingFileHeader::kDefaultRingWords)
    throw Error("its ring size is impossible");
  for (int attempt = 0; attempt < kSnapshotAttempts; ++attempt) {
    if (const std::optional<Snapshot> snapshot = trySnapshot(file, header, trace.first_event))
      return encode(*snapshot, header);
  }
  return std::nullopt;
}

}  // namespace

std::optional<RecoveredTail> recoverTail(const std::string& tracePath, const fb::HeaderT& header) {
  const std::string path = ringFileOf(tracePath);
  const File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
  if (!file && (errno == ENOENT || errno == ENAMETOOLONG)) return std::nullopt;
  if (!file) throw systemError("cannot open " + path);
  try {
    return recoverFrom(file, header);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot use {}: {}; move it away to read the trace without its last events", path,
                            error.what()));
  }
}

void lockRingFile(const File& file, RingUser user) {
  flock lock = lockOf(user, F_WRLCK);
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &lock) != 0) throw systemError("cannot lock " + file.name());
}

bool isInUse(const File& ringFile, RingUser user) {
  flock lock = lockOf(user, F_RDLCK);
  if (::fcntl(ringFile.descriptor(), F_OFD_GETLK, &lock) != 0)
    throw systemError("cannot test the lock on " + ringFile.name());
  return lock.l_type != F_UNLCK;
}

}  // namespace hsareplay::trace
