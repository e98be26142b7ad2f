#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "diagnosis/job/differences.h"
#include "diagnosis/page/job_page.h"
#include "diagnosis/page/page.h"
#include "diagnosis/recorded/job_of_traces.h"
#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::cli {
namespace {

using diagnosis::JobProcess;
using diagnosis::Report;

Json diagnosisJson(const JobProcess& process, const Report& report) {
  Json json{{"verdict", diagnosis::nameOf(report.verdict)},
            {"trace", process.trace},
            {"complete", report.complete.value_or(false)},
            {"message", report.message}};
  addFindings(json, report);
  json["notes"] = report.notes;
  json["rank"] = process.rank.number ? Json(*process.rank.number) : Json();
  return json;
}

// The traces are printed one by one, because all their objects at once would take more memory than the
// diagnosis.
void printJobJson(const Report& report, std::span<const JobProcess> processes) {
  Json json = diagnosisJson(processes[report.job->shown], report);
  json["differing"] = differencesJson(report.job->differing, processes);
  const std::string head = serialize(json, 2);
  print(head.substr(0, head.rfind("\n}")) + ",\n  \"traces\": [");
  for (const JobProcess& process : processes) {
    std::string indented = &process == &processes.front() ? "" : ",";
    for (const char letter : '\n' + serialize(diagnosisJson(process, process.report), 2))
      indented.append(1, letter).append(letter == '\n' ? 4 : 0, ' ');
    print(indented);
  }
  print("\n  ]\n}\n");
}

void printReport(const std::string& path, const Report& report, const diagnosis::Layout& layout) {
  print(fmt::format("{}: {}\n{}", diagnosis::nameOf(report.verdict), printable(path),
                    detailsOf(report, layout)));
}

// The head alone, which fits a screen however many ranks there are.
Report headOf(const Report& job, const JobProcess& shown, bool isVerbose) {
  Report head;
  head.verdict = job.verdict;
  head.brief = job.brief;
  if (isVerbose) {
    head.waits.assign(job.waits.begin() + std::ssize(shown.report.waits), job.waits.end());
  } else if (job.job->kind != diagnosis::JobFinding::Kind::None) {
    head.notes = {
        fmt::format("{} shows that process's waits and stacks, and --verbose those of all",
                    shown.rank.number ? fmt::format("--rank {}", *shown.rank.number) : shown.trace)};
  }
  return head;
}

}  // namespace

int diagnose(const DiagnoseArguments& arguments) {
  constexpr std::size_t kMostProblems = 5;
  const trace::JobTraces job = openJob(arguments.trace, arguments.choice);
  if (!arguments.html.empty()) checkOutputPath(arguments.html, "page", job);
  std::error_code error;
  if (!arguments.symbols.empty() && !std::filesystem::is_directory(arguments.symbols, error))
    throw systemError("--symbols: cannot read the folder " + arguments.symbols,
                      error ? error.value() : ENOTDIR);
  const auto [processes, problems, missingRanks] = diagnosis::diagnoseTraces(job, arguments.symbols);
  for (const std::string& problem : std::span(problems).first(std::min(problems.size(), kMostProblems)))
    tell(problem);
  if (problems.size() > kMostProblems)
    tell(counted(problems.size() - kMostProblems, "more trace", "more traces") + " cannot be read either");
  if (processes.empty()) return kExitBadInput;

  const bool isOfFolder = !arguments.choice.rank && std::filesystem::is_directory(arguments.trace, error);
  const bool isJob = !job.isSingle() || (isOfFolder && !missingRanks.empty());
  const Report report =
      isJob ? diagnosis::diagnoseJob(processes, missingRanks, isOfFolder) : processes.front().report;
  if (!arguments.html.empty())
    writeOutput(
        arguments.html, "page",
        diagnosis::htmlPage(arguments.trace,
                            isJob ? htmlOfJob(report, processes)
                                  : htmlArticle(report, trace::TraceSource::open(processes.front().trace))));
  diagnosis::Layout layout = layoutFor(stdout);
  layout.isWhole = arguments.isVerbose;
  if (arguments.json) {
    isJob ? printJobJson(report, processes)
          : print(serialize(diagnosisJson(processes.front(), report), 2) + '\n');
  } else {
    if (isJob)
      printReport(arguments.trace, headOf(report, processes[report.job->shown], arguments.isVerbose), layout);
    for (const JobProcess& process : processes) {
      if (isJob && isOfFolder && !arguments.isVerbose) break;
      if (isJob) print("\n");
      printReport(process.trace, process.report, layout);
    }
  }
  if (!problems.empty() || !job.unreadable().empty()) return kExitBadInput;
  return report.verdict == protocol::Verdict::Ok ? kExitFine : kExitFinding;
}

}  // namespace hsareplay::cli
