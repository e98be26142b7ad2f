#include "agents/counters/counter_list.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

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

}  // namespace

// No counter's name has a dot or a slash.
bool CounterList::isFile(const std::string& namesOrFile) {
  struct stat status{};
  return namesOrFile.find_first_of("./") != std::string::npos ||
         (::stat(namesOrFile.c_str(), &status) == 0 && !S_ISDIR(status.st_mode));
}

CounterList CounterList::read(const std::string& namesOrFile) {
  CounterList list;
  if (!isFile(namesOrFile)) {
    addListLine(list, namesOrFile, "");
    return list;
  }
  for (const auto& [number, line] : linesOfList(readUserText(namesOrFile, "the counter list"))) {
    const std::string place = fmt::format("{}:{}: ", namesOrFile, number);
    try {
      addListLine(list, line, place);
    } catch (const Error& error) {
      throw Error(place + error.what());
    }
  }
  if (list.counters.empty()) throw Error(namesOrFile + " names no counter");
  return list;
}

}  // namespace hsareplay::agents
