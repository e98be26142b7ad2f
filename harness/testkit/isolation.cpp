// Runs each test in a process of its own, which reports to the one that runs GoogleTest.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "harness/supervision/supervisor.h"
#include "harness/testkit/rig_state.h"
#include "os/file.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::kit {
namespace {

using detail::Finding;

constexpr Nanoseconds kTimeLimit = 120'000'000'000;

// Written at once, a line at a time, so that a crash loses nothing.
int gJournal = -1;

void writeToJournal(const Json& entry) {
  const std::string line = serialize(entry) + '\n';
  if (::write(gJournal, line.data(), line.size()) < 0) std::abort();
}

std::optional<Word> numberInVariable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == 0) return std::nullopt;
  return readingAt(name, [&] { return parseCount(value); });
}

std::vector<Finding> runOnce(Word seed, const std::function<void()>& body) {
  const File journal = File::inMemory("hsareplay-findings");
  ::fcntl(journal.descriptor(), F_SETFL, O_APPEND);
  harness::Supervised supervised;
  supervised.schedule = protocol::Schedule{seed};
  supervised.timeLimit = kTimeLimit;
  supervised.body = [&] {
    gJournal = journal.descriptor();
    body();
    writeToJournal({{"ended", true}});
    return 0;
  };
  diagnosis::Report outcome = supervise(supervised);
  // Beneath the test's body lies only GoogleTest.
  for (diagnosis::Backtrace& backtrace : outcome.backtraces) {
    std::vector<std::string>& frames = backtrace.frames;
    frames.erase(
        std::ranges::find_if(
            frames, [](const std::string& frame) { return frame.find("hsareplayRun") != std::string::npos; }),
        frames.end());
  }
  if (outcome.interruptedBy != 0) static_cast<void>(std::raise(outcome.interruptedBy));

  std::vector<Finding> findings;
  protocol::Verdict expected = protocol::Verdict::Ok;
  std::string words;
  bool hasEnded = false;
  for (const auto& [number, line] : linesOf(journal.text())) {
    const Json entry = line.empty() ? Json::object() : Json::parse(line);
    if (entry.contains("message"))
      findings.push_back({entry["skip"], entry["file"], entry["line"], entry["message"]});
    expected = entry.value("verdict", expected);
    words = entry.value("words", words);
    hasEnded = hasEnded || entry.contains("ended");
  }
  const std::string text = toText(outcome);
  const auto fail = [&](std::string message) { findings.push_back({false, {}, 0, std::move(message)}); };
  if (outcome.verdict != expected || text.find(words) == std::string::npos) {
    const bool isNews = outcome.verdict != protocol::Verdict::Ok || findings.empty();
    if (isNews)
      fail(expected == protocol::Verdict::Ok ? text
                                             : fmt::format("expected {} with \"{}\", but got {}",
                                                           diagnosis::nameOf(expected), words, text));
  } else if (outcome.verdict == protocol::Verdict::Ok && !hasEnded) {
    fail("the process exited before the end of the test");
  }
  return findings;
}

}  // namespace

bool isIsolated() { return gJournal >= 0; }

void reportExpectation(Verdict verdict, const std::string& words) {
  static_assert(static_cast<int>(Verdict::Failed) == static_cast<int>(protocol::Verdict::Failed));
  writeToJournal({{"verdict", verdict}, {"words", words}});
}

void detail::report(const Finding& finding) {
  writeToJournal({{"skip", finding.isSkip},
                  {"file", finding.file},
                  {"line", finding.line},
                  {"message", finding.message}});
}

std::vector<Finding> detail::runSchedules(const std::string& test, Word schedules,
                                          const std::function<void()>& body) {
  const std::optional<Word> only = numberInVariable("HSAREPLAY_TEST_SEED");
  if (schedules > 1) schedules = numberInVariable("HSAREPLAY_TEST_SCHEDULES").value_or(schedules);
  if (schedules == 0) throw Error("a test needs at least one schedule");
  for (Word i = 0; i < (only ? 1 : schedules); ++i) {
    const Word seed = only.value_or(i);
    std::vector<Finding> findings = runOnce(seed, body);
    if (findings.empty()) continue;
    if (!findings.back().isSkip)
      findings.back().message += fmt::format(
          "\nThat was with seed {0}. To repeat it: HSAREPLAY_TEST_SEED={0} {1} --gtest_filter={2}", seed,
          program_invocation_name, test);
    return findings;
  }
  return {};
}

}  // namespace hsareplay::kit
