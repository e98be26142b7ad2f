// How agents are set up, and the settings that all have. Those of a single agent are in its description.h.
// Agents read environment variables, so that they work without the hsareplay command. The command has an
// option for each variable.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "os/types.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::agents {

struct Setting {
  enum Kind : std::uint8_t { Flag, Time, Count, File, NameOrFile, Text };

  const char* option;
  const char* variable;
  Kind kind;
  const char* help;
};

// The options on the command line, by their names. A flag's value is "1".
using OptionValues = std::map<std::string, std::string>;

// Calls `apply` for each setting that has a value. An option outranks its variable. If `apply` throws Error,
// the name of the option or variable is put in front of the message.
void forEachValue(std::span<const Setting> settings, const OptionValues& options,
                  const std::function<void(std::string_view option, const char* value)>& apply);

// A group of settings lists them in `kAll`, and takes each one's value in `apply`. Throws Error.
template <class Group>
Group readSettings(const OptionValues& options = {}) {
  Group group;
  forEachValue(Group::kAll, options, std::bind_front(&Group::apply, &group));
  return group;
}

// Takes 1, true, yes, on and their opposites. Throws Error.
bool parseSwitch(const char* value);

// The command sets these three. The first is "1" for ids that are the same in every run, in place of process
// ids, thread ids and addresses.
inline constexpr const char* kStableIdsVariable = "HSAREPLAY_STABLE_IDS";
// What the files call the application, if it is not this process.
inline constexpr const char* kSubjectVariable = "HSAREPLAY_SUBJECT";
// The libraries of all the agents of the run.
inline constexpr const char* kAgentsVariable = "HSAREPLAY_AGENTS";

bool wantsStableIds();

struct CommonSettings {
  static constexpr Word kNoLimit = ~Word{0};
  // clang-format off
  static constexpr Setting kAll[] = {
    {"--start-disabled", "HSAREPLAY_START_DISABLED", Setting::Flag, "Collect nothing until the program resumes profiling"},
    {"--delay", "HSAREPLAY_DELAY", Setting::Time, "Start collecting so long after the runtime starts"},
    {"--duration", "HSAREPLAY_DURATION", Setting::Time, "Stop collecting after so long"},
    {"--max-calls", "HSAREPLAY_MAX_CALLS", Setting::Count, "Keep at most so many API calls"},
    {"--max-kernels", "HSAREPLAY_MAX_KERNELS", Setting::Count, "Keep at most so many kernels"},
    {"--api-filter", "HSAREPLAY_API_FILTER", Setting::File, "Functions to leave out, one name or pattern a line"},
    {"--kernel-filter", "HSAREPLAY_KERNEL_FILTER", Setting::File, "Kernels to keep, one name or pattern a line"},
    {"--flush-interval", "HSAREPLAY_FLUSH_INTERVAL", Setting::Time, "How often to update the files (default: 100ms); 0s for only at the end"},
    {"--no-demangle", "HSAREPLAY_NO_DEMANGLE", Setting::Flag, "Name kernels by their symbols"},
  };
  // clang-format on

  void apply(std::string_view option, const char* value);

  bool keepsCall(std::string_view function) const;

  bool startsDisabled = false;
  Nanoseconds delay = 0;
  Nanoseconds duration = 0;  // 0 for no end.
  Word maxCalls = kNoLimit;
  Word maxKernels = kNoLimit;
  std::vector<std::string> excludedCalls;
  std::vector<std::string> keptKernels;  // Empty for all.
  Nanoseconds flushInterval = 100'000'000;
  bool demangles = true;
};

// Whether any of the patterns matches the kernel. An empty list matches every kernel.
bool isAmong(const std::string& symbol, const std::vector<std::string>& patterns);

}  // namespace hsareplay::agents
