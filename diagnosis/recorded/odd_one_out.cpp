#include "diagnosis/recorded/odd_one_out.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "os/text/printable.h"

namespace hsareplay::diagnosis {
namespace {

constexpr std::string_view kNotStuck = "is not stuck in HSA";

}  // namespace

void OddOneOut::add(const std::string& path, const trace::Summary& summary) {
  std::set<std::string_view> functions;
  for (const trace::CallInFlight& open : summary.inFlight)
    functions.insert(describe(open.call.function).name);
  const bool isStuck = summary.isStuck() && !functions.empty();
  processes_.push_back(
      {path,
       summary.header.rank,
       {isStuck ? fmt::format("is stuck in {}", fmt::join(functions, " and ")) : std::string(kNotStuck),
        summary.complete ? "reached its end" : "did not reach its end",
        // The count of dispatches says nothing if the trace lacks its front.
        summary.header.first_event > 0
            ? "lacks its front"
            : fmt::format("has {} dispatch{}", summary.dispatches, summary.dispatches == 1 ? "" : "es")}});
}

// Takes the first trait in which the processes are not all alike, and lists those that differ from the
// majority. Without a majority, being stuck or not having ended stands out.
Json OddOneOut::json() const {
  Json odd = Json::array();
  for (std::size_t trait = 0; !processes_.empty() && odd.empty() && trait < processes_.front().traits.size();
       ++trait) {
    std::map<std::string_view, std::size_t> counts;
    for (const Process& process : processes_) ++counts[process.traits[trait]];
    auto usual = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
    if (2 * usual->second <= processes_.size())
      usual = counts.find(trait == 0 ? kNotStuck : "reached its end");
    for (const Process& process : processes_) {
      if (usual == counts.end() || process.traits[trait] == usual->first) continue;
      odd.push_back({{"trace", process.path},
                     {"rank", process.rank >= 0 ? Json(process.rank) : Json()},
                     {"why", fmt::format("it {}, while {} {}", process.traits[trait],
                                         usual->second > 1 ? fmt::format("each of {} others", usual->second)
                                                           : "another",
                                         usual->first)}});
    }
  }
  return odd;
}

std::string OddOneOut::text() const {
  std::string text;
  for (const Json& one : json()) {
    const std::string path = printable(one["trace"].get<std::string>());
    text +=
        fmt::format("{} differs: {}\n",
                    one["rank"].is_null() ? path : fmt::format("rank {} ({})", one["rank"].get<int>(), path),
                    one["why"].get<std::string>());
  }
  return text.empty() ? fmt::format("none of the {} processes stands out\n", processes_.size()) : text;
}

}  // namespace hsareplay::diagnosis
