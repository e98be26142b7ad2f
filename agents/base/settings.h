// How the agents are set up. They read the environment, so that they work with no hsareplay command near; the
// command has an option for each variable.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agents/base/common_settings.h"
#include "agents/counters/description.h"
#include "agents/rgp/description.h"
#include "os/types.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::agents {

// clang-format off
inline constexpr Setting kSettings[] = {
  {"--start-disabled", "HSAREPLAY_START_DISABLED", Setting::Flag, "Collect nothing until the program resumes profiling"},
  {"--delay", "HSAREPLAY_DELAY", Setting::Time, "Start collecting so long after the runtime starts"},
  {"--duration", "HSAREPLAY_DURATION", Setting::Time, "Stop collecting after so long"},
  {"--max-calls", "HSAREPLAY_MAX_CALLS", Setting::Count, "Keep at most so many API calls"},
  {"--max-kernels", "HSAREPLAY_MAX_KERNELS", Setting::Count, "Keep at most so many kernels"},
  {"--api-filter", "HSAREPLAY_API_FILTER", Setting::File, "Functions to leave out, one name or pattern a line"},
  {"--kernel-filter", "HSAREPLAY_KERNEL_FILTER", Setting::File, "Kernels to keep, one name or pattern a line"},
  {"--flush-interval", "HSAREPLAY_FLUSH_INTERVAL", Setting::Time, "How often to update the files (default: 100ms); 0s for only at the end"},
  {"--no-demangle", "HSAREPLAY_NO_DEMANGLE", Setting::Flag, "Name kernels by their symbols"},
  {"--no-copy-times", "HSAREPLAY_NO_COPY_TIMES", Setting::Flag, "Leave the signals of copies alone, and list no copies", "trace"},
  {"--counters", "HSAREPLAY_COUNTERS", Setting::NameOrFile, "Counters: names with commas, or a list in RCP's or rocprof's form", "counters"},
  {"--pass", kPassVariable, Setting::Count, "Only this pass, from 1", "counters"},
  {"--session-timeout", "HSAREPLAY_SESSION_TIMEOUT", Setting::Time, "Give up on a kernel after so long (default: 10s)", "counters"},
  {"--isa", "HSAREPLAY_ISA", Setting::Flag, "Also write each kernel's disassembly", "counters"},
  {"--rgp-window", "HSAREPLAY_RGP_WINDOW", Setting::Text, "Dispatches to capture, from 1: FIRST:LAST, and more after commas (default: 1:)", "rgp"},
  {"--rgp-prepare", "HSAREPLAY_RGP_PREPARE", Setting::Count, "Calibrate the clocks over so many dispatches before a window", "rgp"},
  {"--rgp-queue", "HSAREPLAY_RGP_QUEUE", Setting::Count, "Only this queue's work, by its Queue_Id", "rgp"},
  {"--rgp-idle", "HSAREPLAY_RGP_IDLE", Setting::Time, "End a capture after so long without a dispatch (default: 10s)", "rgp"},
  {"--rgp-se-mask", "HSAREPLAY_RGP_SE_MASK", Setting::Count, "Shader engines to trace in detail", "rgp"},
  {"--rgp-instructions", "HSAREPLAY_RGP_INSTRUCTIONS", Setting::Flag, "Ask for instruction tokens", "rgp"},
  {"--rgp-memory", "HSAREPLAY_RGP_MEMORY", Setting::Text, "Size of each engine's thread trace (default: 128M)", "rgp"},
  {"--rgp-counters", "HSAREPLAY_RGP_COUNTERS", Setting::Text, "Streamed counters: BLOCK:EVENT or BLOCK[INSTANCE]:EVENT, with commas", "rgp"},
  {"--rgp-counter-interval", "HSAREPLAY_RGP_COUNTER_INTERVAL", Setting::Count, "Cycles between their samples (default: 4096)", "rgp"},
  {"--rgp-counter-memory", "HSAREPLAY_RGP_COUNTER_MEMORY", Setting::Text, "Size of their samples (default: 128M)", "rgp"},
  {"--rgp-fault", "HSAREPLAY_RGP_FAULT", Setting::Text, "Make PAL fail or be late: CALL[,nth=N][,count=N|all][,late=TIME];...", "rgp"},
  {"--no-collapse", "HSAREPLAY_NO_COLLAPSE", Setting::Flag, "Keep every one of a run of equal clGetEventInfo calls", "opencl"},
  {"--call-stacks", "HSAREPLAY_CALL_STACKS", Setting::Flag, "Also write where each call came from", "opencl"},
  {"--sampler", "HSAREPLAY_SAMPLER", Setting::NameOrFile, "A library whose counters are read around each call", "opencl"},
};
// clang-format on

struct Settings {
  static constexpr Word kNoLimit = ~Word{0};

  // Gives a variable's value, or null.
  using Lookup = std::function<const char*(const char* variable)>;
  enum class Naming : std::uint8_t { Variables, Options };

  // Throws Error, which names the setting in that way.
  static Settings read(const Lookup& lookup, Naming naming);

  bool startsDisabled = false;
  Nanoseconds delay = 0;
  Nanoseconds duration = 0;  // 0 for no end.
  Word maxCalls = kNoLimit;
  Word maxKernels = kNoLimit;
  std::vector<std::string> excludedCalls;
  std::vector<std::string> keptKernels;  // Empty for all.
  Nanoseconds flushInterval = 100'000'000;
  bool demangles = true;
  bool timesCopies = true;
  std::string counters;
  Word pass = 0;  // 0 if none is named.
  Nanoseconds sessionTimeout = 10'000'000'000;
  bool dumpsIsa = false;
  RgpSettings rgp;
  bool collapsesPolls = true;
  bool keepsCallStacks = false;
  std::string sampler;
  bool hasStableIds = false;
};

}  // namespace hsareplay::agents
