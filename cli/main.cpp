#include <span>

#include "capture/handshake.h"
#include "capture/recorder/lone_writer.h"
#include "cli/grammar.h"
#include "cli/output.h"
#include "cli/profiler_escape.h"
#include "harness/launch/replay_process.h"

namespace hsareplay::cli {
namespace {

std::vector<std::string> argumentsForShards(std::span<char*> words, std::span<char*> command) {
  constexpr std::string_view kOwn[] = {"--slurm", "--slurm-option", "--report", "--junit"};
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (std::ranges::count(kOwn, word) > 0) ++i;
    if (std::ranges::count(kOwn, word.substr(0, word.find('='))) == 0) kept.emplace_back(word);
  }
  kept.insert(kept.end(), command.begin(), command.end());
  return kept;
}

int parseAndRun(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == harness::kReplayProcessVerb) return harness::runReplayProcess();
  if (argc == 4 && first == capture::kWriterVerb) {
    capture::serveParent(argv[2], argv[3], tell);
    return kExitFine;
  }
  Grammar grammar;
  CLI::App& app = grammar.app;
  if (first == kManualVerb || first == kCompletionVerb) {
    print(first == kManualVerb ? manualPage(app) : bashCompletion(app));
    return kExitFine;
  }

  // What follows the -- is the command's, and CLI11 would take "[a,b]" there for a list.
  const std::span<char*> all(argv, static_cast<std::size_t>(argc));
  const bool needsCommand = first == "record" || first == "run";
  const auto separator =
      needsCommand || first == "explore" ? std::ranges::find(all, std::string_view("--")) : all.end();
  try {
    app.parse(static_cast<int>(separator - all.begin()), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string verb =
        app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + ' ';
    // A mistyped option leaves its value behind, and the parser would complain of the value.
    const std::vector<std::string> rest = app.remaining(true);
    const auto unknown = std::ranges::find_if(
        rest, [](const std::string& word) { return word.starts_with('-') && word != "-" && word != "--"; });
    const bool hasMoreTraces =
        unknown == rest.end() &&
        std::ranges::any_of(rest, [](const std::string& word) { return word.ends_with(".hsatrace"); });
    tell((unknown != rest.end() ? "there is no option " + *unknown : error.what()) +
         (hasMoreTraces ? "; for the traces of a job, give their folder" : "") + "; see hsareplay " + verb +
         "--help");
    return kExitBadInput;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kExitBadInput;
  }

  Leftovers leftovers{{}, argumentsForShards({all.begin() + 1, separator}, {separator, all.end()})};
  if (separator != all.end()) leftovers.command.assign(separator + 1, all.end());
  if (needsCommand && leftovers.command.empty()) {
    tell(std::string(first) + " needs a command after --, as in: hsareplay " + argv[1] + " -- ./app");
    return kExitBadInput;
  }
  return grammar.actions.at(app.get_subcommands().front()->get_name())(leftovers);
}

}  // namespace
}  // namespace hsareplay::cli

int main(int argc, char** argv) {
  using namespace hsareplay::cli;
  restorePreloads();
  try {
    const int status = parseAndRun(argc, argv);
    flushOutput();
    return status;
  } catch (const std::exception& error) {
    static_cast<void>(std::fflush(stdout));
    tell(error.what());
    return hsareplay::kExitBadInput;
  }
}
