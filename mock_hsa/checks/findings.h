// Passes on what the checks find, each once for the places in the code that it involves.
#pragma once

#include <fmt/core.h>

#include <set>

#include "mock_hsa/runtime/context.h"
#include "protocol/process_result.h"

namespace hsareplay::mock {

namespace rule {
inline constexpr const char* kFreedPointer = "freed-pointer";
inline constexpr const char* kPageablePointer = "pageable-pointer";
inline constexpr const char* kLeak = "leak";
inline constexpr const char* kRace = "race";
}  // namespace rule

// The return address in the code that made the call, or the call of HIP round it.
inline Word codeAddressOf(const CallSite& site) { return site.span ? site.span.site : site.caller; }

class Findings {
 public:
  using Sink = std::function<void(const protocol::ProcessResult&)>;

  explicit Findings(Sink sink) : sink_(std::move(sink)) {}

  // `subject` tells apart findings at the same places, such as those of two kernels that one function
  // launches.
  void add(protocol::Violation finding, const std::string& subject) {
    std::erase_if(finding.steps, [](const auto& step) { return !step.site && !step.site.span; });
    std::multiset<Word> places;
    for (const protocol::Violation::Step& step : finding.steps) places.insert(codeAddressOf(step.site));
    if (seen_.size() > kMost || !seen_.emplace(finding.rule + subject, std::move(places)).second) return;
    unsent_.verdict = protocol::Verdict::Violation;
    if (seen_.size() <= kMost) return unsent_.findings.push_back(std::move(finding));
    addNote(fmt::format("--check shows only the first {} findings of a process", kMost));
  }
  // A note goes as a finding without a rule.
  void addNote(std::string note) { unsent_.findings.push_back({{}, std::move(note), {}}); }

  // The process holds still until its supervisor has looked up the source lines.
  void send() {
    if (!unsent_.findings.empty() && sink_) sink_(std::exchange(unsent_, {}));
  }

 private:
  static constexpr std::size_t kMost = 100;

  Sink sink_;
  std::set<std::pair<std::string, std::multiset<Word>>> seen_;
  protocol::ProcessResult unsent_;
};

}  // namespace hsareplay::mock
