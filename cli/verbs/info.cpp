#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/job_input.h"
#include "cli/job_summary.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "diagnosis/job/differences.h"
#include "harness/launch/machine_choice.h"
#include "os/text/printable.h"
#include "rocm/rgp/rgp_file.h"
#include "trace/format/contents.h"
#include "trace/state/summary.h"
#include "trace/text/event_json.h"
#include "trace/text/event_text.h"
#include "trace/text/host_text.h"

namespace hsareplay::cli {
namespace {

using namespace trace;

using KernelCounts = std::vector<std::pair<std::string, std::uint64_t>>;

KernelCounts busiestFirst(const std::map<std::string, std::uint64_t>& byName) {
  KernelCounts kernels(byName.begin(), byName.end());
  std::ranges::stable_sort(kernels, std::greater{}, &KernelCounts::value_type::second);
  return kernels;
}

std::string endOf(const Summary& summary) {
  return summary.ending ? endingText(*summary.ending) : "the file's tail is cut off";
}

double seconds(Nanoseconds time) { return static_cast<double>(time) / 1e9; }

Json summaryJson(const std::string& path, const Summary& summary) {
  Json json = Json::object();
  json["path"] = path;
  json["format_version"] = summary.formatVersion;
  json["complete"] = summary.complete;
  json["ending"] = endOf(summary);
  json["header"] = headerJson(summary.header);
  json["contents"] = namesOf(summary.header.contents);
  json["has_names"] = summary.hasNames;
  json["gpus"] = harness::gpusOf(summary.machine);
  json["duration_ns"] = summary.duration;
  json["events"] = summary.events;
  json["threads"] = summary.threads;
  json["calls"] = summary.calls;
  json["unknown_calls"] = summary.gaps.unknownCalls();
  json["folded_queries"] = summary.foldedQueries;
  json["gaps"] = summary.gaps.texts();
  json["packets"] = summary.packets;
  json["missed_packets"] = summary.missedPackets;
  json["dispatches"] = summary.dispatches;
  json["copies"] = summary.copies;
  json["kernels"] = kernelsJson(summary.dispatchesByKernel);
  json["spans"] = summary.spans;
  json["stuck"] = summary.isStuck();
  json["silence_ns"] = summary.complete ? 0 : summary.silence();
  json["stacks"] = summary.stacks ? summary.stacks->threads.size() : 0;
  json["in_flight"] = Json::array();
  for (const auto& [call, pollResult, isIdle] : summary.inFlight) {
    json["in_flight"].push_back({{"thread", number(call.thread)},
                                 {"function", describe(call.function).name},
                                 {"event", number(call.id)},
                                 {"polling", pollResult.has_value()},
                                 {"call", callText(call, summary.state)}});
  }
  return json;
}

// The same keys as for one trace, so that a script need not know how many processes there were.
Json totalsJson(const Json& traces) {
  Json json = Json::object();
  json["format_version"] = 0;
  json["complete"] = true;
  std::map<std::string, std::uint64_t> kernels;
  Json inFlight = Json::array();
  for (const Json& one : traces) {
    json["format_version"] = std::max(json["format_version"], one["format_version"]);
    json["complete"] = json["complete"] == true && one["complete"] == true;
    for (const char* key : {"events", "threads", "calls", "unknown_calls", "folded_queries", "packets",
                            "missed_packets", "dispatches", "copies", "spans"})
      json[key] = json.value(key, std::uint64_t{0}) + one[key].get<std::uint64_t>();
    for (const Json& kernel : one["kernels"])
      kernels[kernel["name"]] += kernel["dispatches"].get<std::uint64_t>();
    for (Json call : one["in_flight"]) {
      call["path"] = one["path"];
      inFlight.push_back(std::move(call));
    }
  }
  json["kernels"] = kernelsJson(kernels);
  json["in_flight"] = std::move(inFlight);
  json["traces"] = traces;
  return json;
}

std::string summaryText(const std::string& path, const Summary& summary) {
  const fb::HeaderT& header = summary.header;
  const std::vector<std::string> gpus = harness::gpusOf(summary.machine);
  std::string text = printable(path) + '\n';
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<12}{}\n", label, printable(value));
  };
  line("program",
       fmt::format("{}, process {} (child of {}) on {}{}", header.program, header.pid, header.parent_pid,
                   header.host, header.rank >= 0 ? fmt::format(", rank {}", header.rank) : ""));
  line("runtime", fmt::format("{}, with {}{}{}", header.runtime, counted(gpus.size(), "GPU", "GPUs"),
                              gpus.empty() ? "" : ": ", fmt::join(gpus, ", ")));
  for (const std::string& gap : summary.gaps.texts()) line("gap", gap);
  for (const std::string& event : summary.systemEvents) line("device", event);
  line("format", fmt::format("version {}, written by {}", summary.formatVersion, header.producer));
  line(summary.complete ? "complete" : "INCOMPLETE",
       fmt::format("{}, after {:.3f} s", endOf(summary), seconds(summary.duration)));
  line("contents", namesOf(header.contents).empty() ? "no code, kernel arguments or data"
                                                    : contentsText(header.contents));
  if (summary.hasNames) line("", "names of the program's functions, files and ranges");
  line("events", header.first_event == 0
                     ? std::to_string(summary.events)
                     : fmt::format("{}, after {} that were cut off", summary.events, header.first_event));
  line("threads", std::to_string(summary.threads));
  line("calls", summary.foldedQueries == 0
                    ? std::to_string(summary.calls)
                    : fmt::format("{}, and {} queries of symbols that were only counted", summary.calls,
                                  summary.foldedQueries));
  if (summary.spans != 0) line("spans", std::to_string(summary.spans));
  line("copies", std::to_string(summary.copies));
  line("packets", summary.missedPackets == 0
                      ? std::to_string(summary.packets)
                      : fmt::format("{}, and {} missed", summary.packets, summary.missedPackets));
  line("dispatches", std::to_string(summary.dispatches));
  for (const auto& [name, dispatches] : busiestFirst(summary.dispatchesByKernel))
    text += fmt::format("  {:>10}  {}\n", dispatches, printable(demangle(name)));
  for (const auto& [call, pollResult, isIdle] : summary.inFlight) {
    line("in flight", fmt::format("thread {}, event {}: {}{}", number(call.thread), number(call.id),
                                  pollResult ? "polling " : "", callText(call, summary.state)));
  }
  if (summary.isStuck())
    line("stuck", fmt::format("nothing changed in the last {:.1f} s", seconds(summary.silence())));
  if (summary.complete || !summary.stacks) return text;
  line("stacks", summary.stacks->threads.empty()
                     ? summary.stacks->problem
                     : fmt::format("of {}, with no progress for {:.1f} s",
                                   counted(summary.stacks->threads.size(), "thread", "threads"),
                                   seconds(summary.silence())));
  for (const auto& thread : summary.stacks->threads)
    line("", fmt::format("tid {} {}", thread->tid, waitText(*thread)));
  return text;
}

}  // namespace

Json kernelsJson(const std::map<std::string, std::uint64_t>& byName) {
  Json kernels = Json::array();
  for (const auto& [name, dispatches] : busiestFirst(byName))
    kernels.push_back({{"name", name}, {"demangled", demangle(name)}, {"dispatches", dispatches}});
  return kernels;
}

int info(const InfoArguments& arguments) {
  if (rgp::RgpFile::isOne(arguments.trace)) return infoOfCapture(arguments);
  const JobTraces job = openJob(arguments.trace, arguments.choice);
  // One rank's few traces are shown in full.
  const bool showsEach = job.processes().size() == 1 || arguments.choice.rank;
  Json traces = Json::array();
  JobSummary whole(job);
  diagnosis::SummaryDifferences odd;
  const int status = forEachProcess(job, [&](const ProcessTrace& process) {
    const Summary summary = summarize(TraceSource::open(process.path));
    if (arguments.json) traces.push_back(summaryJson(process.path, summary));
    if (!arguments.json && showsEach)
      print((&process == &job.processes().front() ? "" : "\n") + summaryText(process.path, summary));
    whole.add(process, summary);
    odd.add(process.path, summary);
  });
  if (!arguments.json && !showsEach) print(whole.text(odd.text()));
  if (!arguments.json && showsEach && !job.missingRanks().empty())
    print(fmt::format("  {:<12}no trace of {}\n", "MISSING", ranksText(job.missingRanks())));
  if (traces.empty()) return status;
  Json json = job.isSingle() ? traces.front() : totalsJson(traces);
  if (!job.isSingle()) json["differing"] = odd.json();
  json["world_size"] = job.worldSize() != 0 ? Json(job.worldSize()) : Json();
  json["missing_ranks"] = job.missingRanks();
  if (status != kExitFine) json["complete"] = false;
  print(serialize(json, 2) + '\n');
  return status;
}

}  // namespace hsareplay::cli
