// The OpenCL agent's files and settings.
#pragma once

#include "agents/trace/description.h"

namespace hsareplay::agents {

namespace files {
// These two replace kAtp and kTimeline in a process that has the HSA trace agent too.
inline constexpr const char* kOpenClAtp = "opencl.atp";
inline constexpr const char* kOpenClTimeline = "opencl_timeline.json";
inline constexpr const char* kSamples = "samples.csv";
}  // namespace files

struct OpenClSettings {
  // clang-format off
  static constexpr Setting kAll[] = {
    {"--no-collapse", "HSAREPLAY_NO_COLLAPSE", Setting::Flag, "Keep every one of a run of equal clGetEventInfo calls"},
    {"--call-stacks", "HSAREPLAY_CALL_STACKS", Setting::Flag, "Also write where each call came from"},
    {"--sampler", "HSAREPLAY_SAMPLER", Setting::NameOrFile, "A library whose counters are read around each call"},
  };
  // clang-format on

  void apply(std::string_view option, const char* value) {
    if (option == "--no-collapse") collapsesPolls = !parseSwitch(value);
    if (option == "--call-stacks") keepsCallStacks = parseSwitch(value);
    if (option == "--sampler") sampler = value;
  }

  bool collapsesPolls = true;
  bool keepsCallStacks = false;
  std::string sampler;
};

inline AgentDescription describeOpenClAgent() {
  return {
      .name = "opencl",
      .api = AgentDescription::Api::OpenCl,
      .settings = OpenClSettings::kAll,
      .files = {files::kAtp, files::kTimeline, files::kOpenClAtp, files::kOpenClTimeline, files::kSamples},
      .worksInTestKit = false,
      .prepare = checkSettings<OpenClSettings>};
}

}  // namespace hsareplay::agents
