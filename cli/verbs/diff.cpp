#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "cli/verbs.h"
#include "os/text/json.h"
#include "os/text/printable.h"
#include "trace/text/trace_diff.h"

namespace hsareplay::cli {
namespace {

std::string comparisonText(const trace::Comparison& comparison) {
  if (comparison.differences.empty())
    return comparison.orderingFollowedTiming
               ? "equal, apart from signals and barriers that followed the device's timing\n"
               : "equal\n";
  std::string text;
  for (const auto& [stream, sides, fields] : comparison.differences) {
    text += stream + " differs:\n";
    for (std::size_t side = 0; side < sides.size(); ++side) {
      const auto& [event, words] = sides.at(side);
      text += fmt::format("{} {}{}\n", side == 0 ? '-' : '+',
                          event ? fmt::format("event {}: ", number(*event)) : "",
                          words.empty() ? "nothing more" : words);
    }
    for (const auto& [name, values] : fields)
      text += fmt::format("  {}\n", printable(fmt::format("{}: {} became {}", name, values[0], values[1])));
  }
  return text;
}

Json comparisonJson(const trace::Comparison& comparison) {
  Json list = Json::array();
  for (const auto& [stream, sides, fields] : comparison.differences) {
    Json& one = list.emplace_back(Json{{"stream", stream}, {"fields", Json::object()}});
    for (const auto& [event, text] : sides) {
      one["events"].push_back(event ? Json(number(*event)) : Json());
      one["texts"].push_back(text);
    }
    for (const auto& [name, values] : fields) one["fields"][name] = values;
  }
  return {{"equal", list.empty()}, {"differences", list}};
}

}  // namespace

int diff(const DiffArguments& arguments) {
  const trace::Comparison comparison =
      trace::compare(trace::TraceSource::open(trace::findOneTrace(arguments.first)),
                     trace::TraceSource::open(trace::findOneTrace(arguments.second)));
  print(arguments.json ? serialize(comparisonJson(comparison), 2) + '\n' : comparisonText(comparison));
  return comparison.differences.empty() ? kExitFine : kExitFinding;
}

}  // namespace hsareplay::cli
