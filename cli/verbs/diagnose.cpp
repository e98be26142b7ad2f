#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "cli/verbs.h"
#include "diagnosis/page/page.h"
#include "diagnosis/recorded/odd_one_out.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "os/error.h"
#include "os/text/printable.h"
#include "rocm/api/value_text.h"

namespace hsareplay::cli {
namespace {

Json diagnosisJson(const std::string& path, const diagnosis::Report& report) {
  Json json{{"verdict", diagnosis::nameOf(report.verdict)},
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
  if (std::error_code error;
      !arguments.symbols.empty() && !std::filesystem::is_directory(arguments.symbols, error))
    throw systemError("--symbols: cannot read the folder " + arguments.symbols,
                      error ? error.value() : ENOTDIR);
  diagnosis::Layout layout = layoutFor(stdout);
  layout.isWhole = arguments.isVerbose;
  std::array<std::string, 2> articles;  // Of the traces that hang, and of the others.
  Json all = Json::array();
  int status = kExitFine;
  diagnosis::OddOneOut odd;
  for (const std::string& path : paths) {
    // One unreadable rank must not hide the others.
    try {
      const trace::TraceSource source = trace::TraceSource::open(path);
      const diagnosis::Report report = diagnosis::diagnoseTrace(source, nullptr, arguments.symbols);
      if (writesPage)
        articles.at(report.verdict == protocol::Verdict::Ok ? 1 : 0) += htmlArticle(report, source);
      if (!arguments.json)
        print(fmt::format("{}{}: {}\n{}", all.empty() ? "" : "\n", diagnosis::nameOf(report.verdict),
                          printable(path), detailsOf(report, layout)));
      all.push_back(diagnosisJson(path, report));
      const int rank = trace::TraceReader(source).header().rank;
      all.back()["rank"] = rank >= 0 ? Json(rank) : Json();
      if (paths.size() > 1) odd.add(path, summarize(source));
      if (report.verdict != protocol::Verdict::Ok) status = std::max(status, kExitFinding);
    } catch (const Error& error) {
      tell(error.what());
      status = kExitBadInput;
    }
  }
  if (writesPage && !all.empty())
    writeOutput(arguments.html, "page", diagnosis::htmlPage(arguments.trace, articles[0] + articles[1]));
  if (!arguments.json && all.size() > 1) print('\n' + odd.text());
  if (!arguments.json || all.empty()) return status;
  // The top-level keys are those of a trace that hangs, and if possible of one that differs from the rest.
  const Json differing = odd.json();
  const auto weight = [&](const Json& one) {
    const bool differs = std::any_of(differing.begin(), differing.end(),
                                     [&](const Json& other) { return other["trace"] == one["trace"]; });
    return one["verdict"] == "ok" ? 0 : differs ? 2 : 1;
  };
  Json json = *std::max_element(all.begin(), all.end(), [&](const auto& one, const auto& other) {
    return weight(one) < weight(other);
  });
  if (paths.size() > 1) json.update({{"traces", all}, {"differing", differing}});
  print(serialize(json, 2) + '\n');
  return status;
}

}  // namespace hsareplay::cli
