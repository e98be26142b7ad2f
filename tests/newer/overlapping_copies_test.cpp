// Copies whose calls overlap reach their engine in an order that a trace does not show.
#include <map>
#include <sstream>

#include "tests/newer/newer_fixture.h"

namespace hsareplay::test {
namespace {

using OverlappingCopies = NewerRocr;

// The events, as if the second copy's call had begun just before the first one's and had then been slow.
std::string withSecondCopyBegunFirst(const std::string& text) {
  std::vector<nlohmann::json> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(nlohmann::json::parse(line));
  const auto beginsCopy = [](const nlohmann::json& line) {
    return line.value("kind", "") == "enter" && line["function"] == "hsa_amd_memory_async_copy";
  };
  const auto first = std::ranges::find_if(lines, beginsCopy);
  const auto second = std::find_if(first + 1, lines.end(), beginsCopy);
  (*second)["time"] = (*first)["time"];
  std::rotate(first, second, second + 1);

  std::map<Word, Word> numbers;
  std::string edited;
  for (nlohmann::json& line : lines) {
    if (line.contains("event")) numbers.emplace(line["event"].get<Word>(), numbers.size());
    for (const char* key : {"event", "entry", "parent"}) {
      if (line.contains(key)) line[key] = numbers.at(line[key].get<Word>());
    }
    edited += line.dump() + '\n';
  }
  return edited;
}

TEST_F(OverlappingCopies, OneThatBeganFirstAndWaitsDoesNotHoldUpOneThatFinishedMeanwhile) {
  record(newerClient("copies_in_turn"));
  const std::string events = folder_ / "events.jsonl";
  const std::string edited = folder_ / "edited.hsatrace";
  writeFile(events, withSecondCopyBegunFirst(run(hsareplay({"dump", "--format", "jsonl", traces_})).out));
  const Result assembled = run(hsareplay({"assemble", events, "-o", edited}));
  ASSERT_EQ(assembled.status, 0) << assembled;
  for (int seed = 0; seed < 5; ++seed) {
    const nlohmann::json report = replayOf(edited, seed);
    EXPECT_EQ(report["verdict"], "ok") << report;
  }
}

}  // namespace
}  // namespace hsareplay::test
