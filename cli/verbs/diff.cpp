#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/job_input.h"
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

trace::Comparison compareFiles(const trace::ProcessTrace& first, const trace::ProcessTrace& second) {
  return trace::compare(trace::TraceSource::open(first.path), trace::TraceSource::open(second.path));
}

// Compares the processes of each rank, and those without one, in the order in which they started.
class JobComparison {
 public:
  JobComparison(const trace::JobTraces& first, const trace::JobTraces& second) : jobs_{&first, &second} {
    std::multimap<std::int32_t, const trace::ProcessTrace*> unpaired;
    for (const trace::ProcessTrace& process : second.processes())
      unpaired.emplace(process.header.rank, &process);
    status_ = forEachProcess(first, [&](const trace::ProcessTrace& process) {
      const auto other = unpaired.lower_bound(process.header.rank);
      if (other == unpaired.end() || other->first != process.header.rank)
        return onlyIn_[0].push_back(&process);
      add(process, *unpaired.extract(other).mapped());
    });
    for (const auto& [rank, process] : unpaired) onlyIn_[1].push_back(process);
    if (!second.unreadable().empty()) status_ = kExitBadInput;
  }

  int status() const { return std::max(status_, isEqual() ? kExitFine : kExitFinding); }

  std::string text() const {
    std::string text = details_;
    const auto line = [&](const Processes& processes, const std::string& what) {
      if (!processes.empty()) text += printable(what + ": " + processesText(processes)) + '\n';
    };
    line(differing_, differing_.size() > kMostShown ? "different (--rank shows any of them)" : "different");
    for (const std::size_t side : {0U, 1U}) line(onlyIn_.at(side), "only in " + jobs_.at(side)->path());
    line(equal_, followedTiming_ ? "equal, apart from signals and barriers that followed the device's timing"
                                 : "equal");
    return text;
  }

  Json json() const {
    Json json{{"equal", status() == kExitFine}, {"differences", differences_}, {"traces", pairs_}};
    for (const std::size_t side : {0U, 1U}) {
      Json& list = json[side == 0 ? "only_in_first" : "only_in_second"] = Json::array();
      for (const trace::ProcessTrace* process : onlyIn_.at(side))
        list.push_back({{"rank", rankJson(*process)}, {"trace", process->path}});
    }
    return json;
  }

 private:
  using Processes = std::vector<const trace::ProcessTrace*>;
  static constexpr std::size_t kMostShown = 3;

  static Json rankJson(const trace::ProcessTrace& process) {
    return process.rank() ? Json(process.header.rank) : Json();
  }
  bool isEqual() const { return differing_.empty() && onlyIn_[0].empty() && onlyIn_[1].empty(); }

  void add(const trace::ProcessTrace& first, const trace::ProcessTrace& second) {
    const trace::Comparison comparison = compareFiles(first, second);
    const bool isSame = comparison.differences.empty();
    (isSame ? equal_ : differing_).push_back(&first);
    followedTiming_ = followedTiming_ || (isSame && comparison.orderingFollowedTiming);
    if (!isSame && differing_.size() <= kMostShown)
      details_ += first.name + ": " + comparisonText(comparison);
    pairs_.push_back(
        {{"rank", rankJson(first)}, {"first", first.path}, {"second", second.path}, {"equal", isSame}});
    Json json = comparisonJson(comparison);
    for (Json& difference : json["differences"]) {
      difference["rank"] = rankJson(first);
      differences_.push_back(std::move(difference));
    }
  }

  const std::array<const trace::JobTraces*, 2> jobs_;
  Processes equal_;
  Processes differing_;
  std::array<Processes, 2> onlyIn_;
  bool followedTiming_ = false;
  std::string details_;
  Json differences_ = Json::array();
  Json pairs_ = Json::array();
  int status_ = kExitFine;
};

// A file beside a folder is taken as it is. Unless --rank names another, it is compared with its own rank.
trace::JobTraces openSide(const std::string& path, const std::string& other, trace::JobChoice choice) {
  std::error_code ignored;
  const bool isFolder = std::filesystem::is_directory(path, ignored);
  if (isFolder == std::filesystem::is_directory(other, ignored)) return openJob(path, choice);
  if (!isFolder) return openJob(path, {});
  if (!choice.rank && trace::JobTraces(path, choice).processes().size() > 1)
    choice.rank = trace::JobTraces(other).one().rank();
  return openJob(path, choice);
}

}  // namespace

int diff(const DiffArguments& arguments) {
  const trace::JobTraces first = openSide(arguments.first, arguments.second, arguments.choice);
  const trace::JobTraces second = openSide(arguments.second, arguments.first, arguments.choice);
  const auto isFile = [](const trace::JobTraces& job) { return job.processes().front().path == job.path(); };
  if (isFile(first) || isFile(second) || (first.isSingle() && second.isSingle())) {
    const trace::Comparison comparison = compareFiles(oneTraceOf(first), oneTraceOf(second));
    print(arguments.json ? serialize(comparisonJson(comparison), 2) + '\n' : comparisonText(comparison));
    return comparison.differences.empty() ? kExitFine : kExitFinding;
  }
  const JobComparison comparison(first, second);
  print(arguments.json ? serialize(comparison.json(), 2) + '\n' : comparison.text());
  return comparison.status();
}

}  // namespace hsareplay::cli
