#include "cli/job_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "harness/launch/machine_choice.h"
#include "os/text/printable.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"
#include "trace/format/contents.h"
#include "trace/text/event_text.h"

namespace hsareplay::cli {
namespace {

constexpr std::size_t kMostGroups = 3;
constexpr std::size_t kMostKernels = 5;

std::string lineOf(std::string_view label, const std::string& value) {
  return fmt::format("  {:<12}{}\n", label, printable(value));
}

}  // namespace

void JobSummary::Count::add(std::uint64_t count) {
  total += count;
  least = std::min(least, count);
  most = std::max(most, count);
}

std::string JobSummary::Count::text() const {
  return total == 0      ? "0"
         : least == most ? fmt::format("{}, {} in each process", total, most)
                         : fmt::format("{}, from {} to {} in a process", total, least, most);
}

void JobSummary::add(const trace::ProcessTrace& process, const trace::Summary& summary) {
  const fb::HeaderT& header = summary.header;
  const auto note = [&](Groups& groups, const std::string& value) {
    auto& members = groups[value];
    if (members.empty() || members.back() != &process) members.push_back(&process);
  };
  read_.push_back(&process);
  note(programs_, header.program);
  note(hosts_, header.host);
  const std::vector<std::string> kinds = harness::gpuNamesOf(summary.machine);
  note(runtimes_, fmt::format("{}, with {}{}{}", header.runtime,
                              counted(harness::gpusOf(summary.machine).size(), "GPU", "GPUs"),
                              kinds.empty() ? "" : ": ", fmt::join(kinds, ", ")));
  for (const std::string& gap : summary.gaps.texts()) note(gaps_, gap);
  for (const std::string& event : summary.systemEvents) note(deviceEvents_, event);
  note(summary.complete ? complete_ : incomplete_,
       summary.ending ? trace::endingText(*summary.ending) : "the file's tail is cut off");
  note(contents_, trace::namesOf(header.contents).empty() ? "no code, kernel arguments or data"
                                                          : trace::contentsText(header.contents));
  if (summary.hasNames) note(contents_, "names of the program's functions, files and ranges");
  for (const trace::CallInFlight& open : summary.inFlight) {
    if (!open.isIdle) note(inFlight_, std::string(describe(open.call.function).name));
  }
  if (summary.isStuck()) note(stuck_, "nothing changed at the end");
  events_.add(summary.events);
  calls_.add(summary.calls);
  spans_.add(summary.spans);
  copies_.add(summary.copies);
  packets_.add(summary.packets);
  dispatches_.add(summary.dispatches);
  for (const auto& [name, dispatches] : summary.dispatchesByKernel) kernels_[name] += dispatches;
}

// The largest groups come first.
std::string JobSummary::linesOf(std::string_view label, const Groups& groups) const {
  std::vector<const Groups::value_type*> sorted;
  for (const auto& group : groups) sorted.push_back(&group);
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto* group) { return group->second.size(); });
  std::string text;
  for (std::size_t i = 0; i < std::min(sorted.size(), kMostGroups); ++i) {
    const auto& [value, members] = *sorted[i];
    const bool isLast = i + 1 == kMostGroups && sorted.size() > kMostGroups;
    text += lineOf(
        i == 0 ? label : "",
        (members.size() == read_.size() ? value : fmt::format("{} ({})", value, processesText(members))) +
            (isLast ? fmt::format(", and {} more", sorted.size() - kMostGroups) : ""));
  }
  return text;
}

std::string JobSummary::kernelLines() const {
  std::vector<std::pair<std::string, std::uint64_t>> kernels(kernels_.begin(), kernels_.end());
  std::ranges::stable_sort(kernels, std::greater{}, &decltype(kernels)::value_type::second);
  std::string text;
  for (std::size_t i = 0; i < std::min(kernels.size(), kMostKernels); ++i)
    text += fmt::format("  {:>10}  {}\n", kernels[i].second, printable(demangle(kernels[i].first)));
  if (kernels.size() > kMostKernels)
    text += lineOf("", "and " + counted(kernels.size() - kMostKernels, "more kernel", "more kernels"));
  return text;
}

std::string JobSummary::text(const std::string& differing) const {
  if (read_.empty()) return {};
  std::string text = printable(job_.path()) + '\n';
  text +=
      lineOf("job", processesText(read_) +
                        (job_.worldSize() != 0 ? fmt::format(", in a world of {}", job_.worldSize()) : ""));
  if (!job_.missingRanks().empty())
    text += lineOf("MISSING", "no trace of " + trace::ranksText(job_.missingRanks()));
  text += linesOf("program", programs_) + linesOf("host", hosts_) + linesOf("runtime", runtimes_) +
          linesOf("gap", gaps_) + linesOf("device", deviceEvents_) + linesOf("complete", complete_) +
          linesOf("INCOMPLETE", incomplete_) + linesOf("contents", contents_) +
          lineOf("events", events_.text()) + lineOf("calls", calls_.text());
  if (spans_.total != 0) text += lineOf("spans", spans_.text());
  text += lineOf("copies", copies_.text()) + lineOf("packets", packets_.text()) +
          lineOf("dispatches", dispatches_.text()) + kernelLines() + linesOf("in flight", inFlight_) +
          linesOf("stuck", stuck_);
  text += fmt::format("\n{}, with {} and {}\n", counted(read_.size(), "process", "processes"),
                      counted(calls_.total, "call", "calls"),
                      counted(dispatches_.total, "dispatch", "dispatches"));
  const std::vector<ListLine> lines = hsareplay::linesOf(trimmed(differing));
  for (std::size_t i = 0; i < std::min(lines.size(), kMostGroups); ++i) text += lines[i].text + '\n';
  if (lines.size() > kMostGroups)
    text += fmt::format("and {} more; --json lists them\n", lines.size() - kMostGroups);
  return text;
}

}  // namespace hsareplay::cli
