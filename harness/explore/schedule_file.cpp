#include "harness/explore/schedule_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iterator>
#include <set>
#include <sstream>

#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::harness {
namespace {

using protocol::Decision;

constexpr Word kScheduleVersion = 1;

std::uint32_t parseSmallCount(const std::string& text) {
  const Word count = parseCount(text);
  if (count > UINT32_MAX) throw Error(fmt::format("{} is too large", text));
  return static_cast<std::uint32_t>(count);
}

Decision readDecision(const std::vector<std::string>& words) {
  const auto* kind = std::ranges::find(Decision::kKindNames, words[0]);
  if (kind == Decision::kKindNames.end()) {
    throw Error(fmt::format("unknown word '{}'; the choices are seed, strategy, decisions, {}", words[0],
                            fmt::join(Decision::kKindNames, ", ")));
  }
  if (words.size() != 5) throw Error(words[0] + " takes a process, a thread, an occasion and a value");
  return {parseSmallCount(words[1]), parseSmallCount(words[2]),
          static_cast<Decision::Kind>(kind - Decision::kKindNames.begin()), parseCount(words[3]),
          parseCount(words[4])};
}

void readScheduleLine(protocol::Schedule& schedule, const std::vector<std::string>& words) {
  const std::string& key = words[0];
  if (key == "seed" || key == "strategy") {
    if (words.size() != 2) throw Error(key + " takes one value");
    if (key == "seed") schedule.seed = parseCount(words[1]);
    if (key == "strategy") schedule.strategy = parseStrategy(words[1]);
    return;
  }
  if (!schedule.decisions) schedule.decisions.emplace();
  if (key != "decisions" || words.size() > 1) schedule.decisions->push_back(readDecision(words));
  if (schedule.decisions->size() > protocol::ScheduleFile::kMostDecisions)
    throw Error("there are too many decisions");
}

}  // namespace

protocol::Strategy parseStrategy(std::string_view name) {
  return static_cast<protocol::Strategy>(indexOfChoice(name, protocol::kStrategyNames));
}

std::string scheduleText(const protocol::Schedule& schedule) {
  std::string text = fmt::format("hsareplay schedule {}\nseed {}\n", kScheduleVersion, schedule.seed);
  if (schedule.strategy)
    text += fmt::format("strategy {}\n",
                        protocol::kStrategyNames.at(static_cast<std::size_t>(*schedule.strategy)));
  if (!schedule.decisions) return text;
  text += "decisions  # kind, process, thread, occasion, value\n";
  for (const auto& [process, thread, kind, occasion, value] : *schedule.decisions)
    text += fmt::format("{} {} {} {} {}\n", Decision::kKindNames.at(kind), process, thread, occasion, value);
  return text;
}

protocol::Schedule readSchedule(const std::string& path) {
  protocol::Schedule schedule;
  bool begun = false;
  std::set<std::string> keys;

  for (const auto& [number, line] : linesOf(readUserText(path, "the schedule"))) {
    std::istringstream stream(line.substr(0, line.find('#')));
    const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
    if (words.empty()) continue;
    readingAt(fmt::format("{}:{}", path, number), [&] {
      if (std::exchange(begun, true)) {
        readScheduleLine(schedule, words);
        if (!keys.insert(words[0]).second && (words[0] == "seed" || words[0] == "strategy"))
          throw Error(words[0] + " is given twice");
      } else if (words.size() != 3 || words[0] != "hsareplay" || words[1] != "schedule") {
        throw Error("a schedule begins with 'hsareplay schedule 1'");
      } else if (parseCount(words[2]) != kScheduleVersion) {
        throw Error(fmt::format("this is version {}, and this hsareplay reads version {}", words[2],
                                kScheduleVersion));
      }
    });
  }
  if (!keys.contains("seed") && !schedule.decisions)
    throw Error(path + " is no schedule: it has neither a seed nor decisions");
  return schedule;
}

}  // namespace hsareplay::harness
