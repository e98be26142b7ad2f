// Usage: write_seeds FOLDER
// The seeds that are not text.
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <vector>

#include "tests/fuzz/essence.h"
#include "tests/fuzz/file_piece.h"
#include "tests/support/temporary_folder.h"
#include "trace/ring/ring_layout.h"

namespace hsareplay::test {
namespace {

// Of a trace's second frame.
std::string eventsFrameOf(const Buffer& file) {
  Bytes rest = Bytes(file).subspan(sizeof(Preamble));
  const auto frameBytes = [&] { return elementOf(rest, Type::U32, 2); };
  rest = rest.subspan(sizeof(FramePrefix) + frameBytes());
  const Bytes frame = rest.subspan(sizeof(FramePrefix), frameBytes());
  std::string contents(ZSTD_getFrameContentSize(frame.data(), frame.size()), 0);
  ZSTD_decompress(contents.data(), contents.size(), frame.data(), frame.size());
  return contents;
}

std::vector<Word> recordOf(const OwnedEvent& event) {
  const RecordHeader header = RecordHeader::of(event.kind, event.origin, event.tap, event.function,
                                               event.thread, event.words.size(), event.data.size());
  std::vector<Word> record(header.totalWords());
  record[0] = header.bits;
  record[1] = event.time;
  Word* const data = std::ranges::copy(event.words, record.data() + RecordHeader::kWords).out;
  std::ranges::copy(event.data, reinterpret_cast<std::uint8_t*>(data));
  return record;
}

// The first event waits in the journal. The others go round three small rings, each of which wraps.
Buffer ringFileWith(const std::vector<OwnedEvent>& events) {
  constexpr std::size_t kRings = 3;
  constexpr Word kRingWords = 256;
  constexpr Word kTail = kRingWords - 7;
  const auto header = std::make_unique<RingFileHeader>();
  header->magic = RingFileHeader::kMagic;
  header->ringWords = kRingWords;
  header->claimed = header->provisioned = kRings;
  JournalEntry& journal = header->journal[0];
  const FramePosition afterHeader = TraceWriter([](std::uint64_t, Bytes) {}, {}).position();
  journal.traceBytes = afterHeader.bytes;
  journal.traceFrames = afterHeader.frames;
  for (const Word word : recordOf(events.front())) journal.held[journal.heldWords++] = word;

  std::vector<Word> words(kRings * kRingWords);
  for (RingControl& ring : std::span(header->rings).first(kRings)) ring.head = ring.journalTail[0] = kTail;
  for (std::size_t i = 1; i < events.size(); ++i) {
    const std::vector<Word> record = recordOf(events[i]);
    std::atomic<Word>& head = header->rings[i % kRings].head;
    if (head + record.size() > kTail + kRingWords) break;
    for (const Word word : record) words[i % kRings * kRingWords + head++ % kRingWords] = word;
  }
  Buffer file(header->offsetOfRing(kRings));
  std::memcpy(file.data(), header.get(), sizeof *header);
  std::memcpy(&file[sizeof *header], words.data(), words.size() * sizeof(Word));
  return file;
}

// The last piece stays even if it is all zeroes, because it gives the file its size.
std::string piecesOf(const Buffer& file) {
  constexpr std::uint32_t kPieceBytes = 256;
  std::string pieces;
  for (FilePiece piece{0, kPieceBytes}; piece.offset < file.size(); piece.offset += kPieceBytes) {
    const Bytes bytes = Bytes(file).subspan(piece.offset, kPieceBytes);
    if (std::ranges::count(bytes, 0) == kPieceBytes && piece.offset + kPieceBytes < file.size()) continue;
    pieces.append(reinterpret_cast<const char*>(&piece), sizeof piece).append(textOf(bytes));
  }
  return pieces;
}

void writeSeeds(const std::string& folder) {
  for (const char* fuzzer : {"/code_object", "/engine", "/ring", "/trace"})
    std::filesystem::create_directories(folder + fuzzer);
  std::vector<OwnedEvent> events = essenceOfFrozenTrace();
  // The machine and the symbols are most of the bytes.
  std::erase_if(events, [entities = 0](const OwnedEvent& event) mutable {
    return event.data.size() > 2000 || (factOf<fb::Entity>(event.view()) != nullptr && ++entities > 3);
  });
  for (const std::size_t count : {800, 500, 200}) {
    events.resize(std::min(count, events.size()));
    std::vector<OwnedEvent> stuck = events;
    for (const Nanoseconds second : {2, 3, 4}) stuck.push_back({.time = second * 1'000'000'000});
    writeFile(folder + "/trace/frame" + std::to_string(count), eventsFrameOf(encodeTrace(stuck, {})));
  }
  writeFile(folder + "/trace/whole", textOf(encodeTrace(events, endingWith(fb::Reason::Exited), 100)));
  writeFile(folder + "/ring/three_rings", piecesOf(ringFileWith(events)));
  writeFile(folder + "/engine/two_edits", "sixteen bytes...");
}

}  // namespace
}  // namespace hsareplay::test

int main(int argc, char** argv) {
  try {
    if (argc == 2) return hsareplay::test::writeSeeds(argv[1]), 0;
  } catch (const std::exception& error) {
    std::puts(error.what());
  }
  return 1;
}
