#include "agents/counters/description.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "agents/counters/passes.h"
#include "os/error.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

Word positive(Word value) {
  if (value == 0) throw Error("it must be more than 0");
  return value;
}

void planPasses(const OptionValues& options, const GpuNames& gpus, AgentSetup& setup) {
  const auto settings = readSettings<CounterSettings>(options);
  const std::size_t passes = CounterPlan(CounterList::read(settings.counters), gpus()).passCount();
  if (settings.pass > passes)
    throw Error(fmt::format("--pass: these counters take {} {}", passes, passes == 1 ? "pass" : "passes"));
  if (settings.pass != 0) return;
  setup.passes = passes;
  setup.passVariable = kPassVariable;
  setup.variables[kPassVariable] = "1";
}

void addCounters(CounterList& list, std::string_view names, const std::string& place) {
  for (std::string& name : wordsIn(names)) {
    if (std::ranges::count(list.counters, name, &CounterList::Entry::name) == 0)
      list.counters.push_back({std::move(name), place});
  }
}

// "3" is that one, "3:" is from there on, and "3:9" ends before 9.
void setRange(CounterList& list, std::string_view range) {
  const std::size_t colon = range.find(':');
  list.firstDispatch = parseCount(trimmed(range.substr(0, colon)));
  if (colon == std::string_view::npos) {
    list.endOfDispatches = list.firstDispatch + 1;
  } else if (const std::string_view end = trimmed(range.substr(colon + 1)); !end.empty()) {
    list.endOfDispatches = parseCount(end);
  }
}

void addListLine(CounterList& list, std::string_view line, const std::string& place) {
  const std::size_t colon = line.find(':');
  const std::string_view key = colon == std::string_view::npos ? "pmc" : trimmed(line.substr(0, colon));
  const std::string_view values = trimmed(line.substr(colon + 1));
  if (key == "pmc") {
    addCounters(list, values.substr(0, values.find('#')), place);
  } else if (key == "range") {
    if (!values.empty()) setRange(list, values);
  } else if (key == "gpu") {
    for (const std::string& gpu : wordsIn(values)) list.gpus.push_back(parseCount(gpu));
  } else if (key == "kernel") {
    for (const std::string& kernel : wordsIn(values)) list.kernels.push_back('*' + kernel + '*');
  } else {
    throw Error(fmt::format("'{}' is not one of pmc, range, gpu and kernel", key));
  }
}

// No counter's name has a dot or a slash.
bool namesFile(const std::string& namesOrFile) {
  struct stat status{};
  return namesOrFile.find_first_of("./") != std::string::npos ||
         (::stat(namesOrFile.c_str(), &status) == 0 && !S_ISDIR(status.st_mode));
}

}  // namespace

void CounterSettings::apply(std::string_view option, const char* value) {
  if (option == "--counters") counters = value;
  if (option == "--pass") pass = positive(parseCount(value));
  if (option == "--session-timeout") sessionTimeout = positive(parseTime(value));
  if (option == "--isa") dumpsIsa = parseSwitch(value);
}

AgentDescription describeCounterAgent() {
  return {.name = "counters",
          .settings = CounterSettings::kAll,
          .files = {files::kCounterCollection, files::kCounterSources, files::kRcpCounters,
                    files::kRcpOccupancy, files::kOccupancy, files::kIsaFolder},
          .impliedBy = "--counters",
          .prepare = planPasses};
}

CounterList CounterList::read(const std::string& namesOrFile) {
  CounterList list;
  if (!namesFile(namesOrFile)) {
    addListLine(list, namesOrFile, "");
    return list;
  }
  for (const ListLine& line : linesOfList(readUserText(namesOrFile, "the counter list"))) {
    const std::string place = fmt::format("{}:{}", namesOrFile, line.number);
    readingAt(place, [&] { addListLine(list, line.text, place + ": "); });
  }
  if (list.counters.empty()) throw Error(namesOrFile + " names no counter");
  return list;
}

}  // namespace hsareplay::agents
