#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/console.h"
#include "cli/launch.h"
#include "cli/odd_one_out.h"
#include "replay/html/page.h"
#include "replay/recorded/trace_diagnosis.h"
#include "trace/error.h"
#include "trace/value_text.h"

namespace hsareplay::cli {
namespace {

trace::Json diagnosisJson(const std::string& path, const replay::Report& report) {
  trace::Json json{{"verdict", replay::nameOf(report.verdict)},
                   {"trace", path},
                   {"complete", report.complete.value_or(false)},
                   {"message", report.message}};
  addFindings(json, report);
  json["notes"] = report.notes;
  return json;
}

}  // namespace

int diagnose(const DiagnoseArguments& arguments) {
  const std::vector<std::string> paths = trace::findTraces(arguments.trace);
  const bool writesPage = !arguments.html.empty();
  for (const std::string& path : paths) {
    if (writesPage) checkOutputPath(arguments.html, "page", path);
  }
  std::array<std::string, 2> articles;  // Of the traces that hang, and of the others.
  trace::Json all = trace::Json::array();
  int status = kExitFine;
  OddOneOut odd;
  for (const std::string& path : paths) {
    // One unreadable rank must not hide the others.
    try {
      const trace::TraceSource source = trace::TraceSource::open(path);
      const replay::Report report = replay::diagnoseTrace(source);
      if (writesPage)
        articles.at(report.verdict == replay::Verdict::Ok ? 1 : 0) += htmlArticle(report, source);
      if (!arguments.json)
        print(fmt::format("{}{}: {}\n{}", all.empty() ? "" : "\n", replay::nameOf(report.verdict),
                          trace::printable(path), detailsOf(report)));
      all.push_back(diagnosisJson(path, report));
      const int rank = trace::TraceReader(source).header().rank;
      all.back()["rank"] = rank >= 0 ? trace::Json(rank) : trace::Json();
      if (paths.size() > 1) odd.add(path, summarize(source));
      if (report.verdict != replay::Verdict::Ok) status = std::max(status, kExitFinding);
    } catch (const Error& error) {
      tell(error.what());
      status = kExitBadInput;
    }
  }
  if (writesPage && !all.empty())
    writeOutput(arguments.html, "page", replay::htmlPage(arguments.trace, articles[0] + articles[1]));
  if (!arguments.json && all.size() > 1) print('\n' + odd.text());
  if (!arguments.json || all.empty()) return status;
  // Of several, one that hangs speaks for the folder: if possible, one that differs.
  const trace::Json differing = odd.json();
  const auto weight = [&](const trace::Json& one) {
    const bool differs = std::any_of(differing.begin(), differing.end(), [&](const trace::Json& other) {
      return other["trace"] == one["trace"];
    });
    return one["verdict"] == "ok" ? 0 : differs ? 2 : 1;
  };
  trace::Json json = *std::max_element(all.begin(), all.end(), [&](const auto& one, const auto& other) {
    return weight(one) < weight(other);
  });
  if (paths.size() > 1) json.update({{"traces", all}, {"differing", differing}});
  print(trace::serialize(json, 2) + '\n');
  return status;
}

}  // namespace hsareplay::cli
