// Usage: write_seeds FOLDER
// The seeds that are not text.
#include <zstd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "tests/fuzz/essence.h"
#include "tests/support/temporary_folder.h"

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

void writeSeeds(const std::string& folder) {
  for (const char* fuzzer : {"/code_object", "/engine", "/trace"})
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
