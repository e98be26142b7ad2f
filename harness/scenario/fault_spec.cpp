#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa.h>

#include <map>

#include "harness/scenario/script_input.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "rocm/api/value_text.h"
#include "rocm/dbgapi/stop_reasons.h"

namespace hsareplay::harness {
namespace {

using protocol::Fault;

// In the order of protocol::RocrBug.
constexpr const char* kRocrBugNames[] = {"retry-all-or-nothing", "retry-spins", "retry-by-read-index",
                                         "flat-batches", "late-sleep"};

struct Form {
  std::string_view name;
  std::vector<std::string_view> keys;  // The first may be left out before its value.
  bool needsFirst;
  Fault::Kind kind;
  Word count = Fault::kAll;
  Word queueStatus = 0;
};

const Form kForms[] = {
    {"fail", {"function", "nth", "count", "status"}, true, Fault::Kind::Fail, 1},
    {"out-of-memory", {"after"}, false, Fault::Kind::OutOfMemory},
    {"out-of-signals", {"after"}, false, Fault::Kind::OutOfSignals},
    {"out-of-events", {"after"}, false, Fault::Kind::OutOfEvents},
    {"queue-error",
     {"kernel", "nth", "status", "reason"},
     false,
     Fault::Kind::Dispatch,
     1,
     HSA_STATUS_ERROR_EXCEPTION},
    {"memory-fault", {"kernel", "nth", "address", "reason"}, false, Fault::Kind::Dispatch, 1},
    {"stall-queue", {"queue", "packet", "for"}, false, Fault::Kind::StallQueue},
    {"delay-handlers", {"by", "nth", "count"}, true, Fault::Kind::DelayHandlers},
    {"drop-wakeup", {"nth", "count", "of"}, false, Fault::Kind::DropWakeUp, 1},
    {"rocr-bug", {"name"}, true, Fault::Kind::Bug},
};

FunctionId fallibleFunction(std::string_view name) {
  const Function* function = findFunction(name);
  if (function != nullptr && function->result == Type::Status) return function->id;
  if (function != nullptr) throw Error(fmt::format("{} returns no status, so it cannot fail", name));
  // The names that share the longest prefix with the given one.
  std::map<std::size_t, std::vector<std::string_view>> byLikeness;
  for (const Function& other : kFunctions) {
    const auto likeness =
        static_cast<std::size_t>(std::ranges::mismatch(name, other.name).in1 - name.begin());
    if (other.result == Type::Status) byLikeness[likeness].push_back(other.name);
  }
  throw Error(fmt::format("'{}' is no HSA function; the nearest are {}", name,
                          fmt::join(byLikeness.rbegin()->second, ", ")));
}

Word fromOne(std::string_view text) {
  const Word count = parseCount(text);
  if (count == 0) throw Error("this counts from 1");
  return count;
}

void set(Fault& fault, std::string_view key, std::string_view value) {
  if (key == "function") fault.function = fallibleFunction(value);
  if (key == "rank") fault.rank = std::min<Word>(parseCount(value), UINT32_MAX);
  if (key == "nth") fault.nth = fromOne(value);
  if (key == "count") fault.count = value == "all" ? Fault::kAll : fromOne(value);
  if (key == "status") fault.status = fault.gpuFault.queueStatus = parseStatus(value);
  if (key == "after")
    fault.limit = fault.kind == Fault::Kind::OutOfMemory ? parseSize(value) : parseCount(value);
  if (key == "kernel") fault.kernel = value;
  if (key == "address") fault.gpuFault.address = parseCount(value);
  if (key == "reason") fault.gpuFault.stopReasons = parseStopReasons(value);
  if (key == "queue") fault.queue = parseCount(value);
  if (key == "packet") fault.packet = parseCount(value);
  if (key == "for" || key == "by") fault.time = parseTime(value);
  if (key == "of")
    fault.sleepers =
        indexOfChoice(value, std::array{"wait", "handlers"}) == 0 ? Fault::kWait : Fault::kHandlers;
  if (key == "name") fault.bug = static_cast<protocol::RocrBug>(indexOfChoice(value, kRocrBugNames));
}

// A kernel's name may hold commas, inside its brackets.
std::vector<std::string_view> settingsIn(std::string_view text) {
  std::vector<std::string_view> settings;
  int depth = 0;
  for (std::size_t start = 0, i = 0; !text.empty() && i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ',';
    depth += c == '(' || c == '<' ? 1 : c == ')' || c == '>' ? -1 : 0;
    if (c != ',' || (depth > 0 && i < text.size())) continue;
    settings.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return settings;
}

Fault parseSettings(const Form& form, std::string_view text) {
  Fault fault;
  fault.kind = form.kind;
  fault.count = form.count;
  fault.status = HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  fault.gpuFault.queueStatus = form.queueStatus;
  std::vector<std::string_view> given;
  for (const std::string_view setting : settingsIn(text)) {
    const std::size_t equals = setting.find('=');
    const bool isBare = equals == std::string_view::npos && given.empty();
    const std::string_view key = isBare ? form.keys.front() : setting.substr(0, equals);
    if ((key != "rank" && std::ranges::count(form.keys, key) == 0) ||
        (!isBare && equals == std::string_view::npos))
      throw Error(fmt::format("'{}' is no setting of {}, which takes {}=", setting, form.name,
                              fmt::join(form.keys, "=, ")));
    if (std::ranges::count(given, key) > 0) throw Error(fmt::format("{} is given twice", key));
    given.push_back(key);
    readingAt(key, [&] { set(fault, key, isBare ? setting : setting.substr(equals + 1)); });
  }
  if (form.needsFirst && std::ranges::count(given, form.keys.front()) == 0)
    throw Error(fmt::format("it needs {1}=, as in {0}:{1}=...", form.name, form.keys.front()));
  return fault;
}

}  // namespace

Fault parseFault(const std::string& spec) {
  const std::size_t colon = std::min(spec.find(':'), spec.size());
  std::vector<std::string_view> kinds;
  for (const Form& form : kForms) kinds.push_back(form.name);
  Fault fault = readingAt("--fault " + spec, [&] {
    return parseSettings(kForms[indexOfChoice(spec.substr(0, colon), kinds)],
                         spec.substr(std::min(colon + 1, spec.size())));
  });
  fault.source = spec;
  return fault;
}

}  // namespace hsareplay::harness
