// `info` and `dump` for an RGP capture.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "cli/output.h"
#include "cli/verbs.h"
#include "os/error.h"
#include "os/text/printable.h"
#include "rocm/api/value_text.h"
#include "rocm/rgp/rgp_file.h"

namespace hsareplay::cli {
namespace {

using rgp::Marker;

Json chunkJson(const rgp::ChunkHeader& chunk) {
  return {{"type", nameOf(chunk.type)},
          {"index", chunk.index},
          {"version", fmt::format("{}.{}", chunk.major, chunk.minor)},
          {"bytes", chunk.size}};
}

Json markerJson(const Marker& marker) {
  constexpr const char* kUserTypes[] = {"trigger", "pop", "push", "object_name"};
  if (!marker.isWhole()) return {{"marker", "unknown"}};
  const auto inBuffer = [&](const char* name) {
    return Json{{"marker", name}, {"command_buffer", marker.commandBuffer()}};
  };
  Json json;
  switch (marker.kind()) {
    case Marker::Bind: (json = inBuffer("bind"))["hash"] = fmt::format("{:#018x}", marker.codeHash()); break;
    case Marker::BarrierStart: (json = inBuffer("barrier_start"))["reason"] = marker.reasonName(); break;
    case Marker::BarrierEnd: (json = inBuffer("barrier_end"))["operations"] = marker.operationNames(); break;
    case Marker::Event:
      (json = inBuffer("event"))
          .update({{"command", marker.command()}, {"type", marker.eventName()}, {"groups", marker.groups()}});
      break;
    case Marker::UserEvent: {
      const auto type = static_cast<std::size_t>(marker.userType());
      json = {{"marker", "user_event"},
              {"type", type < std::size(kUserTypes) ? kUserTypes[type] : "unknown"},
              {"text", marker.text()}};
    }
  }
  return json;
}

// Each event goes by the object name before it.
Json dispatchesByKernel(const std::vector<Marker>& markers) {
  std::map<std::string, std::uint64_t> counts;
  std::string name;
  for (const Marker& marker : markers) {
    if (!marker.isWhole()) continue;
    if (marker.kind() == Marker::UserEvent && marker.userType() == Marker::UserType::ObjectName)
      name = marker.text();
    if (marker.kind() == Marker::Event) ++counts[name];
  }
  return kernelsJson(counts);
}

std::string plainText(const Json& value) {
  return printable(value.is_string() ? value.get<std::string>() : serialize(value));
}

}  // namespace

int infoOfCapture(const InfoArguments& arguments) {
  const rgp::RgpFile file = rgp::RgpFile::read(arguments.trace);
  const std::vector<Marker> markers = file.markers();
  const auto count = [&](Marker::Kind kind) { return std::ranges::count(markers, kind, &Marker::kind); };
  Json json = {{"path", arguments.trace},
               {"format", "rgp"},
               {"version", fmt::format("{}.{}", file.header.major, file.header.minor)},
               {"gpu", std::string(file.gpu.name.begin(), std::ranges::find(file.gpu.name, '\0'))},
               {"engines", file.streams.size()},
               {"se_mask", file.api.engineMask},
               {"instructions", file.api.tracesInstructions != 0},
               {"code_objects", file.code.size()},
               {"queues", file.queues.size()},
               {"submits", file.submits.size()},
               {"clock_samples", file.clocks.size()},
               {"counters", file.counters.size()},
               {"markers", markers.size()},
               {"barriers", count(Marker::BarrierStart)},
               {"first_dispatch", file.api.start},
               {"dispatches", count(Marker::Event)}};
  const Json kernels = dispatchesByKernel(markers);
  if (arguments.json) {
    json["kernels"] = kernels;
    for (const rgp::ChunkHeader& chunk : file.chunks) json["chunks"].push_back(chunkJson(chunk));
    print(serialize(json, 2) + '\n');
    return kExitFine;
  }
  print(printable(arguments.trace) + '\n');
  json.erase("path");
  for (const auto& [key, value] : json.items()) print(fmt::format("  {:<16}{}\n", key, plainText(value)));
  for (const Json& kernel : kernels)
    print(fmt::format("  {:>14}  {}\n", plainText(kernel["dispatches"]), plainText(kernel["demangled"])));
  return kExitFine;
}

int dumpCapture(const DumpArguments& arguments) {
  if (!arguments.threads.empty() || !arguments.functions.empty() || !arguments.range.empty())
    throw Error("--thread, --function and --range are for traces, and this is an RGP capture");
  const rgp::RgpFile file = rgp::RgpFile::read(arguments.trace);
  const auto line = [&](const char* kind, const Json& fields) {
    Json json = {{"kind", kind}};
    json.update(fields);
    if (arguments.format == "jsonl") return print(serialize(json) + '\n');
    std::string text = kind;
    for (const auto& [key, value] : fields.items())
      text += key == kind ? ' ' + plainText(value) : fmt::format(" {}={}", key, plainText(value));
    print(text + '\n');
  };
  for (const rgp::ChunkHeader& chunk : file.chunks) line("chunk", chunkJson(chunk));
  for (const rgp::LoaderEvent& load : file.loads)
    line(load.isUnload != 0 ? "unload" : "load",
         {{"base", fmt::format("{:#x}", load.base)}, {"hash", fmt::format("{:#018x}", load.hash[0])}});
  for (const Marker& marker : file.markers()) {
    Json json = markerJson(marker);
    if (arguments.format == "jsonl" || !marker.isWhole()) json["words"] = marker.words;
    line("marker", json);
  }
  for (const rgp::QueueEvent& submit : file.submits)
    line("submit",
         {{"queue", submit.queue < file.queues.size() ? Json(file.queues[submit.queue].id) : Json()},
          {"command", submit.command},
          {"cpu_ticks", submit.cpuTicks},
          {"gpu_ticks", submit.gpuTicks}});
  for (const rgp::ClockCalibration& clock : file.clocks)
    line("clocks", {{"cpu_ticks", clock.cpuTicks}, {"gpu_ticks", clock.gpuTicks}});
  for (const auto& [id, values] : file.counters)
    line("counter",
         {{"block", id.block}, {"instance", id.instance}, {"event", id.event}, {"values", values}});
  return kExitFine;
}

}  // namespace hsareplay::cli
