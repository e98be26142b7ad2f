// The verbs and their options. CLI11 is slow to compile, so only the files that include this one see it.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <vector>

#include "cli/verbs.h"

namespace hsareplay::cli {

// What is taken from the command line without CLI11.
struct Leftovers {
  std::vector<std::string> command;
  std::vector<std::string> shardArguments;
};

struct Grammar {
  Grammar();

  CLI::App app;
  // By verb, for when `app` has parsed it.
  std::map<std::string, std::function<int(const Leftovers&)>> actions;
};

// For the build, which has these hidden verbs print them.
inline constexpr std::string_view kManualVerb = "--print-manual";
inline constexpr std::string_view kCompletionVerb = "--print-completion";
std::string manualPage(const CLI::App& app);
std::string bashCompletion(const CLI::App& app);

}  // namespace hsareplay::cli
