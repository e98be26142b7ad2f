#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "diagnosis/job/job_diagnosis.h"
#include "harness/minimize/minimizer.h"

namespace hsareplay::harness {
namespace {

// Quoted text is a kernel's name, whose digits count.
std::string withoutNumbers(std::string_view text) {
  const std::size_t firstQuote = text.find('"');
  const std::size_t lastQuote = text.rfind('"');
  std::string rest;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i == firstQuote) {
      rest += text.substr(i, lastQuote - i + 1);
      i = lastQuote;
    } else if (text.substr(i).starts_with("0x")) {
      i = std::min(text.find_first_not_of("0123456789abcdef", i + 2), text.size()) - 1;
    } else if (text[i] < '0' || text[i] > '9') {
      rest += text[i];
    }
  }
  return rest;
}

// Colour refinement: each round, a node's colour takes in those of its neighbours. Graphs that differ only in
// their numbering get the same colours, and for graphs as thin as these hardly any others do.
std::vector<std::size_t> coloursOf(const std::vector<diagnosis::Wait>& waits) {
  const std::hash<std::string> hash;
  std::map<diagnosis::NodeId, std::size_t> colours;
  for (const diagnosis::Wait& wait : waits) {
    colours[wait.waiterId] = hash(withoutNumbers(wait.waiter));
    colours[wait.waitsForId] = hash(withoutNumbers(wait.waitsFor));
  }
  constexpr std::size_t kMostRounds = 32;
  for (std::size_t round = 0; round < std::min(colours.size(), kMostRounds); ++round) {
    std::map<diagnosis::NodeId, std::size_t> next;
    for (const diagnosis::Wait& wait : waits) {
      const std::string edge = fmt::format("{} {} {} {}", colours[wait.waiterId], colours[wait.waitsForId],
                                           trace::nameOf(wait.origin), wait.inferred);
      next[wait.waiterId] += hash("from " + edge);
      next[wait.waitsForId] += hash("to " + edge);
    }
    colours = std::move(next);
  }
  std::vector<std::size_t> sorted;
  sorted.reserve(colours.size());
  for (const auto& [node, colour] : colours) sorted.push_back(colour);
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

std::string failureOf(const diagnosis::Report& report) {
  // The waits between a job's processes change with each one that goes, so one process stands for the job.
  if (report.job && report.ofProcess) {
    using enum diagnosis::JobFinding::Kind;
    const diagnosis::JobFinding& job = *report.job;
    const bool showsHungProcess = report.processes.at(job.shown).verdict == protocol::Verdict::Hang;
    if (showsHungProcess &&
        (job.kind == None || job.kind == Process || job.kind == Differs || job.kind == Alike))
      return failureOf(*report.ofProcess);
    std::string failure =
        fmt::format("{} by {}", diagnosis::nameOf(job.kind), fmt::join(job.ranksAtFault, " "));
    for (const diagnosis::JobFinding::Side& side : job.sides) failure += "; " + withoutNumbers(side.call);
    return failure + "; " + failureOf(*report.ofProcess);
  }
  std::string failure =
      fmt::format("{} {} {} {:x}", diagnosis::nameOf(report.verdict), diagnosis::nameOf(report.cause),
                  report.rule, fmt::join(coloursOf(report.waits), " "));
  for (const diagnosis::Involvement& involved : report.events) {
    const Function* function = findFunction(involved.site.function);
    failure += fmt::format("; {} {} {}", involved.what, trace::nameOf(involved.site.origin),
                           function != nullptr ? function->name : "");
  }
  if (const auto& divergence = report.divergence) {
    failure += fmt::format("; {} {} {} {}", divergence->function, divergence->field,
                           withoutNumbers(divergence->recorded), withoutNumbers(divergence->replayed));
  } else if (report.verdict == protocol::Verdict::Crash || report.verdict == protocol::Verdict::Failed) {
    failure += fmt::format("; {} {}", report.exitStatus.value_or(0), withoutNumbers(report.message));
  }
  return failure;
}

}  // namespace hsareplay::harness
