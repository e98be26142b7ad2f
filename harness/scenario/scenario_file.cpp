#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "harness/scenario/script_input.h"
#include "harness/scenario/toml_file.h"
#include "os/text/bad_input.h"
#include "os/text/printable.h"
#include "os/text/quantities.h"
#include "rocm/api/value_text.h"
#include "rocm/dbgapi/registers.h"
#include "rocm/dbgapi/stop_reasons.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::harness {
namespace {

using protocol::KernelRule;
using Behaviour = KernelRule::Behaviour;

constexpr std::string_view kBehaviours[] = {"finish", "never", "wait", "fault", "collective"};
constexpr std::string_view kUntil[] = {"finished", "started"};
constexpr std::string_view kReadIndexMoves[] = {"completion", "launch"};
constexpr std::string_view kRuleKeys[] = {"name",  "launch", "duration", "behaviour",     "waits_for",
                                          "until", "status", "address",  "reason",        "counters",
                                          "waves", "rank",   "members",  "host_function", "host_library",
                                          "reads", "writes"};
constexpr std::string_view kWaveKeys[] = {"count", "stopped", "ending", "pc", "registers", "lds"};

protocol::CounterValues countersOf(const toml::node& value) {
  if (!value.is_table()) throw Error("it should be a table, as in { SQ_INSTS_VALU = 1200 }");
  protocol::CounterValues values;
  for (const auto& [name, number] : *value.as_table()) {
    if (protocol::followsFromDispatch(name.str()))
      throw Error(fmt::format("{} follows from the dispatch", name.str()));
    const double given =
        number.is_integer() ? static_cast<double>(number.value_or(std::int64_t{0})) : number.value_or(-1.0);
    if (!std::isfinite(given) || given < 0)
      throw Error(fmt::format("{} should be a number from 0 up", name.str()));
    values.emplace(name.str(), given);
  }
  return values;
}

// TOML's integers are signed, so the upper half of 64 bits is written as a string or below zero.
std::vector<Word> valuesOf(const toml::node& value, unsigned bits, std::size_t most) {
  const auto one = [&](const toml::node& node) {
    if (!node.is_integer() && !node.is_string())
      throw Error("it should be a whole number, or a list of them");
    const auto number = node.is_string() ? static_cast<std::int64_t>(parseCount(stringIn(node)))
                                         : node.value_or(std::int64_t{0});
    if (bits < 64 && (number >> bits > 0 || number >> (bits - 1) < -1))
      throw Error(fmt::format("{:#x} does not fit into {} bits", number, bits));
    return static_cast<Word>(number);
  };
  if (!value.is_array()) return {one(value)};
  std::vector<Word> values;
  for (const toml::node& element : *value.as_array()) values.push_back(one(element));
  if (values.empty() || values.size() > most)
    throw Error(fmt::format("a list here has 1 to {} numbers", most));
  return values;
}

void setRegisters(protocol::WaveScript& waves, const toml::node& value) {
  if (!value.is_table()) throw Error("it should be a table, as in { s4 = 0x10, v1 = [1, 2] }");
  const std::span all = waveRegisters();
  for (const auto& [name, values] : *value.as_table()) {
    // If two registers have the name, the later one is for waves of 64 lanes.
    const auto found = std::ranges::find(all.rbegin(), all.rend(), name.str(), &WaveRegister::name);
    if (found == all.rend() || found->name == "pc")
      throw Error(
          fmt::format("'{}' is no register that can be set, as s0, v0, a0, exec, vcc or m0 can", name.str()));
    waves.registers[found->name] =
        found->hasLanes() ? valuesOf(values, 32, 64) : valuesOf(values, 8 * found->bytes, 1);
  }
}

protocol::WaveScript wavesOf(const toml::node& table) {
  const std::size_t ldsWords =
      std::ranges::max(Processor::all(), {}, &Processor::ldsKibibytes).ldsBytes() / 4;
  if (!table.is_table()) throw Error("it should be a table, as in { count = 4, stopped = 2 }");
  protocol::WaveScript waves;
  for (const auto& [key, value] : *table.as_table()) {
    readingAt(key.str(), [&] {
      if (std::ranges::count(kWaveKeys, key.str()) == 0)
        throw Error(fmt::format("unknown key; the choices are {}", fmt::join(kWaveKeys, ", ")));
      if (key == "count") waves.count = numberIn(value, 1);
      if (key == "stopped") waves.stopped = numberIn(value, 1);
      if (key == "ending") waves.ending = numberIn(value, 0);
      if (key == "pc") waves.pc = numberIn(value, 0);
      if (waves.pc.value_or(0) % 4 != 0) throw Error("instructions start at multiples of 4");
      if (key == "registers") setRegisters(waves, value);
      if (key == "lds") waves.lds = valuesOf(value, 32, ldsWords);
    });
  }
  return waves;
}

std::vector<std::uint32_t> numbersOf(const toml::node& value) {
  const auto one = [](const toml::node& node) {
    return static_cast<std::uint32_t>(std::min<Word>(numberIn(node, 0), UINT32_MAX));
  };
  if (!value.is_array()) return {one(value)};
  std::vector<std::uint32_t> numbers;
  for (const toml::node& element : *value.as_array()) numbers.push_back(one(element));
  if (numbers.empty()) throw Error("it should be a number, or a list of them, as in [0, 2]");
  return numbers;
}

// A relative path starts at the scenario's folder.
std::string libraryIn(const toml::node& value) {
  const std::filesystem::path scenario = value.source().path ? *value.source().path : "";
  return hostKernelLibrary(scenario.parent_path() / stringIn(value));
}

void setKey(KernelRule& rule, std::string_view key, const toml::node& value) {
  if (key == "name") rule.name = stringIn(value);
  if (key == "rank") rule.ranks = numbersOf(value);
  if (key == "reads") rule.reads = numbersOf(value);
  if (key == "writes") rule.writes = numbersOf(value);
  if (key == "members") rule.members = numberIn(value, 1);
  if (key == "launch") rule.launch = numberIn(value, 1);
  if (key == "duration" && !value.is_string())
    throw Error("it should be a time in quotes, with its unit, as in \"1.5ms\"");
  if (key == "duration") rule.duration = std::max<Word>(parseTime(stringIn(value)), 1);
  if (key == "behaviour")
    rule.behaviour = static_cast<Behaviour>(indexOfChoice(stringIn(value), kBehaviours));
  if (key == "waits_for") rule.waitsFor = stringIn(value);
  if (key == "until") rule.untilStarted = indexOfChoice(stringIn(value), kUntil) == 1;
  if (key == "status") rule.gpuFault.queueStatus = parseStatus(stringIn(value));
  if (key == "address") rule.gpuFault.address = numberIn(value, 0);
  if (key == "reason") rule.gpuFault.stopReasons = parseStopReasons(stringIn(value));
  if (key == "host_function") rule.hostFunction = stringIn(value);
  if (key == "host_library") rule.hostLibrary = libraryIn(value);
  if (key == "waves") rule.waves = wavesOf(value);
  if (key == "counters") rule.counters = countersOf(value);
}

void checkRule(const KernelRule& rule, const toml::table& table) {
  if (rule.name.empty() || !table.contains("name"))
    throw errorAt(table.source(), R"(this kernel has no name; "*" matches all)");
  if (table.contains("behaviour") && table.contains("behavior"))
    throw errorAt(table.source(), "behaviour is given twice");
  if (rule.behaviour == Behaviour::Wait && rule.waitsFor.empty())
    throw errorAt(table.source(), R"(behaviour = "wait" needs waits_for, the other kernel's name)");
  for (const auto& [key, behaviour] : {std::pair{"waits_for", Behaviour::Wait},
                                       {"until", Behaviour::Wait},
                                       {"members", Behaviour::Collective},
                                       {"status", Behaviour::Fault},
                                       {"address", Behaviour::Fault},
                                       {"reason", Behaviour::Fault}}) {
    if (const toml::node* value = table.get(key); value != nullptr && rule.behaviour != behaviour)
      throw errorAt(value->source(), fmt::format(R"({} goes with behaviour = "{}" only)", key,
                                                 kBehaviours[static_cast<int>(behaviour)]));
  }
  if (rule.hostFunction.empty() && (table.contains("host_function") || table.contains("host_library")))
    throw errorAt(table.source(), "host_function should name the function that stands in for the kernel");
  if (!rule.hostFunction.empty() &&
      (rule.behaviour == Behaviour::Never || rule.behaviour == Behaviour::Fault))
    throw errorAt(
        table.source(),
        fmt::format(
            R"(host_function is called when the kernel ends, which with behaviour = "{}" it does not)",
            kBehaviours[static_cast<int>(rule.behaviour)]));
  if (table.contains("status") && table.contains("address"))
    throw errorAt(table.source(),
                  "status is for a queue error and address for a memory fault; give one of them");
}

protocol::ReadIndexMoves readIndexMovesIn(const toml::node& value) {
  return readingAt(placeOf(value.source()) + ": read_index", [&] {
    return static_cast<protocol::ReadIndexMoves>(indexOfChoice(stringIn(value), kReadIndexMoves));
  });
}

KernelRule readRule(const toml::table& table) {
  KernelRule rule;
  rule.source = placeOf(table.source());
  forEachKey(table, kRuleKeys, std::bind_front(setKey, std::ref(rule)));
  checkRule(rule, table);
  return rule;
}

}  // namespace

std::string hostKernelLibrary(const std::string& path) {
  std::error_code error;
  // The program may change its folder.
  const std::filesystem::path file = std::filesystem::canonical(path, error);
  if (error) throw systemError("cannot open " + inQuotes(path), error.value());
  if (!std::filesystem::is_regular_file(file, error)) throw Error(inQuotes(path) + " is not a file");
  return file;
}

void addHostKernels(protocol::Script& script, const std::string& library) {
  const std::string file = hostKernelLibrary(library);
  if (std::ranges::count(script.hostKernels, file) == 0) script.hostKernels.push_back(file);
}

bool hasHostKernels(const protocol::Script& script) {
  return !script.hostKernels.empty() || std::ranges::any_of(script.kernels, [](const KernelRule& rule) {
    return !rule.hostFunction.empty();
  });
}

protocol::Checks parseChecks(std::string_view list, protocol::Checks checks) {
  constexpr std::string_view kChecks[] = {"pointers", "leaks", "races"};
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = list.find(',', start);
    *std::array{&checks.pointers, &checks.leaks, &checks.races}.at(
        indexOfChoice(std::string(list.substr(start, end - start)), kChecks)) = true;
  }
  return checks;
}

protocol::Script readScenario(const std::string& path, protocol::Script script) {
  const toml::table file = readToml(path, "the scenario");
  for (const auto& [key, value] : file) {
    if (key.str() == "read_index") {
      script.readIndex = readIndexMovesIn(value);
      continue;
    }
    if (key.str() != "kernel")
      throw errorAt(
          key.source(),
          fmt::format("unknown key '{}'; a scenario holds [[kernel]] tables and read_index", key.str()));
    const toml::array* tables = value.as_array();
    if (tables == nullptr || (!tables->empty() && !tables->is_array_of_tables()))
      throw errorAt(key.source(), "write [[kernel]], with two brackets, above each kernel's keys");
    for (const toml::node& table : *tables) script.kernels.push_back(readRule(*table.as_table()));
  }
  if (std::cmp_greater(std::ranges::count(script.kernels, Behaviour::Collective, &KernelRule::behaviour),
                       protocol::JobCounters::kCollectives))
    throw Error(fmt::format("{}: at most {} rules can be collectives; a name with * matches several kernels",
                            path, protocol::JobCounters::kCollectives));
  return script;
}

}  // namespace hsareplay::harness
