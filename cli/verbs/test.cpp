#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <vector>

#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/installation.h"
#include "harness/launch/sharding.h"
#include "harness/suite/suite_runner.h"
#include "os/text/printable.h"
#include "os/text/user_text.h"
#include "rocm/api/value_text.h"

namespace hsareplay::cli {
namespace {

using harness::CaseResult;

class SuitePrinter {
 public:
  explicit SuitePrinter(std::size_t cases) : cases_(cases) { drawBar(); }

  void operator()(const CaseResult& result) {
    ++done_;
    if (hasTerminal_) fmt::print(stderr, "\033[K");
    print(fmt::format("{:6} {} ({:.2f} s)\n", nameOf(result.status), printable(result.name), result.seconds));
    for (const auto& [number, line] : linesOf(trimmed(result.message)))
      print(fmt::format("    {}\n", printable(line)));
    flushOutput();
    if (done_ < cases_) drawBar();
  }

 private:
  void drawBar() const {
    constexpr std::size_t kWidth = 40;
    if (hasTerminal_ && cases_ > 0)
      fmt::print(stderr, "[{:{}}] {} of {}\r", std::string(kWidth * done_ / cases_, '#'), kWidth, done_,
                 cases_);
  }

  const bool hasTerminal_ = ::isatty(STDERR_FILENO) != 0;
  const std::size_t cases_;
  std::size_t done_ = 0;
};

std::vector<harness::TestCase> casesOfShard(const std::vector<harness::TestCase>& all, harness::Shard shard) {
  std::vector<harness::TestCase> cases;
  for (std::size_t i = shard.index; i < all.size(); i += shard.count) cases.push_back(all[i]);
  return cases;
}

// Only a case that its shard has reported on can pass.
std::vector<CaseResult> runCasesOnSlurm(const std::vector<harness::TestCase>& cases,
                                        const Sharding& sharding) {
  const std::vector<harness::ShardResult> shards = runOnSlurm(sharding, cases.size(), ".", tell);
  std::map<std::string, CaseResult> reported;
  for (const harness::ShardResult& shard : shards) {
    for (CaseResult& result :
         shard.report.is_object() ? harness::resultsIn(shard.report) : std::vector<CaseResult>{})
      reported[result.name] = result;
  }
  std::vector<CaseResult> results;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto found = reported.find(Json::parse(serialize(cases[i].name)));
    results.push_back(found != reported.end()
                          ? found->second
                          : CaseResult{cases[i].name, cases[i].path, CaseResult::Status::Failed,
                                       lossText(shards, i % shards.size())});
  }
  std::ranges::for_each(results, SuitePrinter(results.size()));
  return results;
}

}  // namespace

int test(const TestArguments& arguments) {
  const std::vector<harness::TestCase> cases =
      casesOfShard(harness::findCases(arguments.folder), shardOf(arguments.sharding));
  if (arguments.list) {
    for (const harness::TestCase& one : cases) print(one.name + '\n');
    return kExitFine;
  }
  if (!arguments.junit.empty()) checkOutputPath(arguments.junit, "JUnit file");
  if (!arguments.report.empty()) checkOutputPath(arguments.report, "report");
  const std::vector<CaseResult> results =
      arguments.sharding.slurm ? runCasesOnSlurm(cases, arguments.sharding)
                               : runCases(cases, harness::ownPath(), jobsOf(arguments.sharding),
                                          arguments.update, SuitePrinter(cases.size()));

  using enum CaseResult::Status;
  const auto count = [&](CaseResult::Status status) {
    return std::ranges::count(results, status, &CaseResult::status);
  };
  print(fmt::format("{} passed, {} failed{}\n", count(Passed), count(Failed),
                    count(Error) > 0 ? fmt::format(", {} could not run", count(Error)) : ""));
  for (const CaseResult& result : results) {
    if (result.status == Error) tell(result.message.substr(0, result.message.find('\n')));
  }
  if (!arguments.junit.empty())
    writeOutput(arguments.junit, "JUnit file", resultsJunit(arguments.folder, results));
  if (!arguments.report.empty()) writeOutput(arguments.report, "report", resultsJson(results));
  return count(Error) > 0 ? kExitBadInput : count(Failed) > 0 ? kExitFinding : kExitFine;
}

}  // namespace hsareplay::cli
