#include "diagnosis/job/differences.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "os/text/printable.h"
#include "trace/state/summary.h"

namespace hsareplay::diagnosis {
namespace {

constexpr std::string_view kNotStuck = "is not stuck in HSA";
constexpr std::string_view kHasEnded = "reached its end";

}  // namespace

Traits traitsOf(const trace::Summary& summary) {
  std::set<std::string_view> functions;
  for (const trace::CallInFlight& open : summary.inFlight)
    functions.insert(describe(open.call.function).name);
  const bool isStuck = summary.isStuck() && !functions.empty();
  return {isStuck ? fmt::format("is stuck in {}", fmt::join(functions, " and ")) : std::string(kNotStuck),
          std::string(summary.complete ? kHasEnded : "did not reach its end"),
          // The count of dispatches says nothing if the trace lacks its front.
          summary.header.first_event > 0
              ? "lacks its front"
              : fmt::format("has {} dispatch{}", summary.dispatches, summary.dispatches == 1 ? "" : "es")};
}

std::vector<JobFinding::Difference> differencesAmong(std::span<const Traits> processes) {
  std::vector<JobFinding::Difference> odd;
  const std::size_t traits = processes.empty() ? 0 : std::ranges::min(processes, {}, &Traits::size).size();
  for (std::size_t trait = 0; odd.empty() && trait < traits; ++trait) {
    std::map<std::string_view, std::size_t> counts;
    for (const Traits& process : processes) ++counts[process[trait]];
    if (counts.contains("")) continue;
    auto usual = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
    if (2 * usual->second <= processes.size())
      usual = counts.find(counts.contains(kNotStuck) ? kNotStuck : kHasEnded);
    for (std::size_t process = 0; usual != counts.end() && process < processes.size(); ++process) {
      if (processes[process][trait] == usual->first) continue;
      odd.push_back({process, fmt::format("it {}, while {} {}", processes[process][trait],
                                          usual->second > 1 ? fmt::format("each of {} others", usual->second)
                                                            : "another",
                                          usual->first)});
    }
  }
  return odd;
}

Json differencesJson(std::span<const JobFinding::Difference> differences,
                     std::span<const JobProcess> processes) {
  Json json = Json::array();
  for (const auto& [process, why] : differences) {
    const std::optional<std::uint32_t>& rank = processes[process].rank.number;
    json.push_back(
        {{"trace", processes[process].trace}, {"rank", rank ? Json(*rank) : Json()}, {"why", why}});
  }
  return json;
}

void SummaryDifferences::add(const std::string& path, const trace::Summary& summary) {
  processes_.push_back({.trace = path});
  if (summary.header.rank >= 0) processes_.back().rank.number = summary.header.rank;
  traits_.push_back(traitsOf(summary));
}

Json SummaryDifferences::json() const { return differencesJson(differencesAmong(traits_), processes_); }

std::string SummaryDifferences::text() const {
  std::string text;
  for (const auto& [process, why] : differencesAmong(traits_)) {
    const std::string path = printable(processes_[process].trace);
    const std::optional<std::uint32_t>& rank = processes_[process].rank.number;
    text += fmt::format("{} differs: {}\n", rank ? fmt::format("rank {} ({})", *rank, path) : path, why);
  }
  return text.empty() ? fmt::format("none of the {} processes stands out\n", processes_.size()) : text;
}

}  // namespace hsareplay::diagnosis
