#include "diagnosis/report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "diagnosis/job/job_diagnosis.h"
#include "rocm/api/value_text.h"

namespace hsareplay::diagnosis {
namespace {

Json identityOf(const ProcessOutcome& process) {
  Json one{{"rank", process.rank.number ? Json(*process.rank.number) : Json()}, {"pid", process.pid}};
  if (process.rank.worldSize != 0) one["world_size"] = process.rank.worldSize;
  if (!process.trace.empty()) one["trace"] = process.trace;
  return one;
}

void addEvents(Json& json, const std::vector<Involvement>& events) {
  for (const auto& [what, text, site, line] : events) {
    const std::string_view function =
        site || !site.span ? describe(site.function).name : site.span.function()->name;
    Json& event = json["events"].emplace_back(
        Json{{"what", what}, {"function", function}, {"origin", nameOf(site.origin)}, {"text", text}});
    if (site.event != protocol::CallSite::kNoEvent) event["event"] = site.event;
    if (site.call != 0) event["call"] = site.call;
    if (!line.empty()) event["line"] = line;
  }
}

}  // namespace

void addFindings(Json& json, const Report& report) {
  if (const auto& divergence = report.divergence) {
    json["divergence"] = {{"event", number(divergence->event)}, {"thread", number(divergence->thread)},
                          {"function", divergence->function},   {"call", divergence->call},
                          {"field", divergence->field},         {"recorded", divergence->recorded},
                          {"replayed", divergence->replayed}};
    if (divergence->isPlayback) {
      const auto orNull = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
      json["divergence"].update({{"playback", true},
                                 {"recorded_call", divergence->recordedCall},
                                 {"line", orNull(report.livePlace.line)},
                                 {"place", orNull(report.livePlace.text)},
                                 {"recorded_line", orNull(report.recordedPlace.line)},
                                 {"recorded_place", orNull(report.recordedPlace.text)},
                                 {"trace", orNull(divergence->trace)}});
    }
  }
  if (!report.gaps.empty()) json["gaps"] = report.gaps;
  if (!report.rule.empty()) json["rule"] = report.rule;
  addEvents(json, report.events);
  for (const auto& [rule, message, events, process] : report.findings) {
    Json& finding = json["findings"].emplace_back(Json{{"rule", rule}, {"message", message}});
    addEvents(finding, events);
    if (process) finding.update(identityOf(*process));
  }
  if (report.cause != Cause::None) json["cause"] = nameOf(report.cause);
  const auto id = [](NodeId node) { return Json{{"process", node.process}, {"node", node.node}}; };
  json["waits"] = Json::array();
  for (const Wait& wait : report.waits)
    json["waits"].push_back({{"waiter", wait.waiter},
                             {"waits_for", wait.waitsFor},
                             {"reason", wait.reason},
                             {"origin", nameOf(wait.origin)},
                             {"inferred", wait.inferred},
                             {"leads_to_cause", wait.isCause},
                             {"waiter_id", id(wait.waiterId)},
                             {"waits_for_id", id(wait.waitsForId)}});
  for (const Backtrace& backtrace : report.backtraces) {
    Json& one =
        json["backtraces"].emplace_back(Json{{"thread", backtrace.thread}, {"frames", backtrace.frames}});
    if (!backtrace.python.empty()) one["python"] = backtrace.python;
  }
  if (report.job) json["job"] = jobJson(*report.job);
  if (report.brief.headline.empty()) return;
  json["headline"] = report.brief.headline;
  json["inferred"] = report.brief.isInferred;
  json["summary"] = Json::array();
  for (const auto& [label, text] : report.brief.lines)
    json["summary"].push_back({{"label", label}, {"text", text}});
  json["advice"] = report.brief.advice;
}

std::string_view nameOf(Verdict verdict) {
  constexpr std::string_view kNames[] = {"ok", "diverged", "hang", "violation", "crash", "failed"};
  return kNames[static_cast<std::size_t>(verdict)];
}

std::string_view nameOf(Cause cause) {
  constexpr std::string_view kNames[] = {"none", "cycle", "unsatisfiable", "livelock", "device", "slow"};
  return kNames[static_cast<std::size_t>(cause)];
}

void addGaps(Report& report, std::vector<std::string> gaps) {
  report.gaps = std::move(gaps);
  const bool ranToItsEnd = report.verdict == Verdict::Ok && report.complete.value_or(false);
  if (report.gaps.empty() || ranToItsEnd || report.verdict == Verdict::Failed) return;
  if (!report.brief.headline.empty()) {
    report.brief.headline += " This is uncertain, because the trace has gaps.";
    report.brief.isInferred = true;
  }
  report.message = "Uncertain, because the trace has gaps, and the cause may lie in one of them." +
                   (report.message.empty() ? "" : " What was recorded suggests this. " + report.message);
}

std::string toJson(const Report& report) {
  Json json = Json::object();
  json["verdict"] = nameOf(report.verdict);
  json["backend"] = report.backend;
  json["seed"] = report.seed ? Json(*report.seed) : Json();
  json["controlled"] = report.seed && report.controlled;
  json["digest"] = fmt::format("{:016x}", report.digest);
  json["dispatches"] = report.dispatches;
  if (report.complete) json["complete"] = *report.complete;
  if (report.exitStatus) json["exit_status"] = *report.exitStatus;
  if (report.badInput) json["bad_input"] = true;
  if (!report.message.empty()) json["message"] = report.message;
  if (report.process) json.update(identityOf(*report.process));
  for (const ProcessOutcome& process : report.processes) {
    json["processes"]
        .emplace_back(identityOf(process))
        .update({{"verdict", nameOf(process.verdict)},
                 {"digest", fmt::format("{:016x}", process.digest)},
                 {"dispatches", process.dispatches}});
  }
  addFindings(json, report);
  if (report.schedules) {
    json["schedules"] = *report.schedules;
    json["schedule"] = report.schedule.empty() ? Json() : Json(report.schedule);
    json["deterministic"] = report.deterministic.value_or(true);
  }
  if (!report.repeat.empty()) json["repeat"] = report.repeat;
  json["notes"] = report.notes;
  return serialize(json, 2) + '\n';
}

}  // namespace hsareplay::diagnosis
