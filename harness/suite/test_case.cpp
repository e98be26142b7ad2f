#include "harness/suite/test_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>

#include "agents/agent_list.h"
#include "harness/scenario/script_input.h"
#include "harness/scenario/toml_file.h"
#include "os/text/quantities.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::harness {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCaseKeys[] = {
    "trace",         "command",   "agents",  "tools",        "faults",     "scenario",    "counters",
    "recorded_tool", "device",    "gpus",    "abi",          "options",    "env",         "seeds",
    "schedule",      "schedules", "timeout", "verdict",      "dispatches", "exit_status", "says",
    "files",         "rank",      "from",    "host_kernels", "checks"};
constexpr std::string_view kCaseVerdicts[] = {"ok", "diverged", "hang", "violation", "crash", "failed"};

class CaseReader {
 public:
  explicit CaseReader(TestCase& one) : case_(one), folder_(fs::absolute(one.path).parent_path()) {}

  void read(const toml::table& table) {
    forEachKey(table, kCaseKeys, [this](std::string_view key, const toml::node& value) {
      setValue(key, value);
      // One string may stand for a list with that one string.
      if (!value.is_array()) return addElement(key, value);
      for (const toml::node& element : *value.as_array()) addElement(key, element);
    });
    if (!table.contains("trace") && !table.contains("command"))
      throw Error(case_.path + ":1: a case needs a trace or a command");
    for (const auto& [one, other] : {std::pair{"trace", "command"},
                                     {"trace", "from"},
                                     {"from", "device"},
                                     {"from", "gpus"},
                                     {"trace", "device"},
                                     {"trace", "gpus"},
                                     {"trace", "exit_status"},
                                     {"command", "recorded_tool"},
                                     {"seeds", "schedule"},
                                     {"seeds", "schedules"},
                                     {"schedule", "schedules"},
                                     {"schedules", "files"}}) {
      if (table.contains(one) && table.contains(other))
        throw errorAt(table[other].node()->source(), fmt::format("{} does not go with {}", other, one));
    }
  }

 private:
  // ${NAME} is a variable of the environment, or CASE_DIR.
  std::string expanded(const toml::node& value) const {
    std::string text = stringIn(value);
    for (std::size_t at = 0; (at = text.find("${", at)) != std::string::npos;) {
      if (at > 0 && text[at - 1] == '$') {
        text.erase(at, 1);
        continue;
      }
      const std::size_t end = text.find('}', at);
      if (end == std::string::npos) throw Error("a ${ has no }");
      const std::string name = text.substr(at + 2, end - at - 2);
      const char* replacement = name == "CASE_DIR" ? folder_.c_str() : std::getenv(name.c_str());
      if (replacement == nullptr) throw Error(fmt::format("the variable {} is not set", name));
      text.replace(at, end + 1 - at, replacement);
      at += std::strlen(replacement);
    }
    return text;
  }

  std::string fileIn(const toml::node& value) const {
    const fs::path path = folder_ / expanded(value);
    if (std::error_code ignored; !fs::exists(path, ignored))
      throw Error(path.lexically_normal().string() + " does not exist");
    return path.lexically_normal();
  }

  // A bare name that is no file here is for the system to find.
  std::string fileOrNameIn(const toml::node& value) const {
    std::string name = expanded(value);
    std::error_code ignored;
    return name.find('/') != std::string::npos || (!name.empty() && fs::exists(folder_ / name, ignored))
               ? fileIn(value)
               : name;
  }

  void addOption(std::string_view key, std::string value) {
    case_.options.push_back("--" + std::string(key));
    case_.options.push_back(std::move(value));
  }

  void setValue(std::string_view key, const toml::node& value) {
    if (key == "trace") case_.trace = fileIn(value);
    if (key == "command" && (!value.is_array() || value.as_array()->empty()))
      throw Error(R"(it should be a list of words, as in ["./app", "--size", "8"])");
    if (key == "scenario" || key == "schedule" || key == "from") addOption(key, fileIn(value));
    if (key == "counters" || key == "device") addOption(key, fileOrNameIn(value));
    if (key == "gpus" || key == "schedules") addOption(key, std::to_string(numberIn(value, 1)));
    if (key == "rank") addOption(key, std::to_string(numberIn(value, 0)));
    if (key == "abi") addOption(key, std::string(rocrNamed(expanded(value)).name));
    if (key == "recorded_tool" && !value.is_boolean()) throw Error("it should be true or false");
    if (key == "recorded_tool" && value.value_or(false)) case_.options.emplace_back("--recorded-tool");
    if (key == "env") {
      if (!value.is_table()) throw Error(R"(it should be a table, as in { NAME = "value" })");
      for (const auto& [name, text] : *value.as_table())
        case_.variables[std::string(name.str())] = expanded(text);
    }
    if (key == "seeds" || key == "schedule" || key == "schedules") case_.seeds.clear();
    if (key == "seeds" && (!value.is_array() || value.as_array()->empty()))
      throw Error("it should be a list of numbers, as in [0, 1, 2]");
    case_.explores = case_.explores || key == "schedules";
    if (key == "timeout") case_.timeLimit = std::max<Word>(parseTime(stringIn(value)), 1);
    if (key == "verdict") case_.verdict = kCaseVerdicts[indexOfChoice(stringIn(value), kCaseVerdicts)];
    if (key == "dispatches") case_.dispatches = numberIn(value, 0);
    if (key == "exit_status") case_.exitStatus = numberIn(value, 0);
  }

  // For the keys whose values are lists.
  void addElement(std::string_view key, const toml::node& element) {
    if (key == "command")
      case_.command.push_back(case_.command.empty() ? fileOrNameIn(element) : expanded(element));
    if (key == "agents")
      addOption("agent", agents::agentNames()[indexOfChoice(stringIn(element), agents::agentNames())]);
    if (key == "tools") addOption("tool", fileOrNameIn(element));
    if (key == "host_kernels") addOption("host-kernels", fileIn(element));
    if (key == "faults") addOption("fault", parseFault(stringIn(element)).source);
    if (key == "checks") {
      parseChecks(stringIn(element));
      addOption("check", stringIn(element));
    }
    if (key == "options") case_.options.push_back(expanded(element));
    if (key == "seeds") case_.seeds.push_back(numberIn(element, 0));
    if (key == "says") case_.says.push_back(stringIn(element));
    if (key != "files") return;
    const fs::path file = fs::path(stringIn(element)).lexically_normal();
    if (file.empty() || file.is_absolute() || *file.begin() == ".." || file == ".")
      throw Error(fmt::format("'{}' is not inside the run's folder", stringIn(element)));
    case_.files.push_back(file);
  }

  TestCase& case_;
  const fs::path folder_;
};

// Nothing if the file is a scenario and not a case.
std::optional<TestCase> readCase(const fs::path& path, fs::path name) {
  TestCase one{path, name.replace_extension()};
  try {
    const toml::table table = readToml(path, "the case");
    if (table.size() == 1 && table.contains("kernel")) return std::nullopt;
    CaseReader(one).read(table);
  } catch (const Error& error) {
    one.mistake = error.what();
  }
  return one;
}

}  // namespace

std::vector<TestCase> findCases(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error))
    throw systemError("cannot open the suite " + path, error ? error.value() : ENOENT);
  std::vector<TestCase> cases;
  const auto add = [&](const fs::path& file, const fs::path& name) {
    if (std::optional<TestCase> one = readCase(file, name)) cases.push_back(std::move(*one));
  };
  if (!fs::is_directory(path)) {
    add(path, fs::path(path).filename());
  } else {
    for (fs::recursive_directory_iterator entry(path); entry != end(entry); ++entry) {
      const bool isHidden = entry->path().filename().native().starts_with('.');
      if (isHidden || entry->path().extension() == ".expected") entry.disable_recursion_pending();
      if (!isHidden && entry->path().extension() == ".toml" && !entry->is_directory())
        add(*entry, entry->path().lexically_relative(path));
    }
  }
  if (cases.empty()) throw Error(path + " holds no test case (*.toml)");
  std::ranges::sort(cases, {}, &TestCase::name);
  return cases;
}

}  // namespace hsareplay::harness
