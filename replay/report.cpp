#include "replay/report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "trace/event_json.h"

namespace hsareplay::replay {

std::string_view nameOf(Verdict verdict) {
  constexpr std::string_view kNames[] = {"ok", "diverged", "hang", "violation", "crash", "failed"};
  return kNames[static_cast<std::size_t>(verdict)];
}

std::string toText(const Report& report) {
  std::string text = fmt::format(
      "{}: {} dispatch{} on the {}, seed {}, digest {:016x}\n", nameOf(report.verdict), report.dispatches,
      report.dispatches == 1 ? "" : "es", report.backend, report.seed, report.digest);
  if (!report.message.empty()) text += fmt::format("  {}\n", report.message);
  if (const auto& divergence = report.divergence) {
    text += fmt::format("  event {}, thread {}: {}\n  {} differs\n    recorded: {}\n    replayed: {}\n",
                        number(divergence->event), number(divergence->thread), divergence->call,
                        divergence->field, divergence->recorded, divergence->replayed);
  }
  for (const Wait& wait : report.waits)
    text += fmt::format("  {} waits for {}: {}\n", wait.waiter, wait.waitsFor, wait.reason);
  for (const std::string& note : report.notes) text += fmt::format("note: {}\n", note);
  return text;
}

std::string toJson(const Report& report) {
  using trace::Json;
  Json json = Json::object();
  json["verdict"] = nameOf(report.verdict);
  json["backend"] = report.backend;
  json["seed"] = report.seed;
  json["digest"] = fmt::format("{:016x}", report.digest);
  json["dispatches"] = report.dispatches;
  json["complete"] = report.complete;
  if (!report.message.empty()) json["message"] = report.message;
  if (const auto& divergence = report.divergence) {
    json["divergence"] = {{"event", number(divergence->event)}, {"thread", number(divergence->thread)},
                          {"function", divergence->function},   {"call", divergence->call},
                          {"field", divergence->field},         {"recorded", divergence->recorded},
                          {"replayed", divergence->replayed}};
  }
  json["waits"] = Json::array();
  for (const Wait& wait : report.waits)
    json["waits"].push_back({{"waiter", wait.waiter},
                             {"waits_for", wait.waitsFor},
                             {"reason", wait.reason},
                             {"inferred", wait.inferred}});
  json["notes"] = report.notes;
  return trace::serialize(json, 2) + '\n';
}

}  // namespace hsareplay::replay
