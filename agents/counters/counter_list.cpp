#include "agents/counters/counter_list.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agents/counters/catalogue.h"
#include "os/formats/regular_expression.h"
#include "os/formats/yaml.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

constexpr std::string_view kDeviceQualifier = "device=";

class ListBuilder {
 public:
  explicit ListBuilder(CounterList& list) : list_(list) {}

  void addLine(std::string_view line, const std::string& place) {
    std::size_t colon = line.find(':');
    if (line.substr(colon + 1).starts_with(kDeviceQualifier)) colon = std::string_view::npos;
    const std::string_view key = colon == std::string_view::npos ? "pmc" : trimmed(line.substr(0, colon));
    const std::string_view values = trimmed(line.substr(colon + 1));
    if (key == "pmc") {
      // With a name on each line, the whole list is one group.
      if (colon != std::string_view::npos) previous_.clear();
      addCounters(values.substr(0, values.find('#')), place);
    } else if (key == "range") {
      if (!values.empty()) setRange(values);
    } else if (key == "gpu") {
      for (const std::string& gpu : wordsIn(values)) list_.gpus.push_back(parseCount(gpu));
    } else if (key == "kernel") {
      for (const std::string& kernel : wordsIn(values)) list_.kernels.push_back('*' + kernel + '*');
    } else {
      throw Error(fmt::format("'{}' is not one of pmc, range, gpu and kernel", key));
    }
  }

  // The job's other keys are about tracing and rocprofv3's files.
  void addJob(const YamlNode& job, const std::string& path) {
    job_ = filtersOf(job);
    if (const std::optional<YamlNode> file = job.find("extra_counters")) {
      // rocprofv3 looks in the working directory, which the program may have left by now.
      const std::string name(file->text());
      const std::string beside = path.substr(0, path.rfind('/') + 1) + name;
      const bool isBeside = ::access(name.c_str(), F_OK) != 0 && ::access(beside.c_str(), F_OK) == 0;
      list_.definitionFiles.push_back(isBeside ? beside : name);
    }
    std::vector<YamlNode> groups;
    if (const std::optional<YamlNode> several = job.find("pmc_groups")) groups = several->items();
    if (const std::optional<YamlNode> one = job.find("pmc")) groups.push_back(*one);
    for (const YamlNode& group : groups) {
      previous_.clear();
      for (const YamlNode& item : group.items()) {
        const std::string_view names = item.text();
        readingAt(item.place(), [&] { addCounters(names, item.place() + ": "); });
      }
    }
  }

 private:
  void addCounters(std::string_view names, const std::string& place) {
    for (std::string& name : wordsIn(names)) {
      CounterList::Use use{std::nullopt, job_};
      if (const std::size_t colon = name.find(':'); colon != std::string::npos) {
        const std::string_view qualifier = std::string_view(name).substr(colon + 1);
        if (!qualifier.starts_with(kDeviceQualifier))
          throw Error(fmt::format("in '{}', only device=NUMBER may follow the colon", name));
        use.gpu = readingAt(name, [&] { return parseCount(qualifier.substr(kDeviceQualifier.size())); });
        name.resize(colon);
      }
      entryFor(name, place).uses.push_back(std::move(use));
      if (name.starts_with("SQ_") || name.starts_with("SQC_")) previous_ = isAccumulator(name) ? "" : name;
    }
  }

  // An accumulator that is listed again, after another counter, needs another name.
  CounterList::Entry& entryFor(std::string name, const std::string& place) {
    const auto named = [&] { return std::ranges::find(list_.counters, name, &CounterList::Entry::name); };
    std::string accumulated = isAccumulator(name) ? previous_ : "";
    if (!accumulated.empty() && named() != list_.counters.end() && named()->accumulated != accumulated)
      name = accumulatedName(name, std::exchange(accumulated, {}));
    const auto found = named();
    return found != list_.counters.end()
               ? *found
               : list_.counters.emplace_back(CounterList::Entry{name, place, std::move(accumulated)});
  }

  // "3" is that one, "3:" is from there on, and "3:9" ends before 9.
  void setRange(std::string_view range) {
    const std::size_t colon = range.find(':');
    list_.firstDispatch = parseCount(trimmed(range.substr(0, colon)));
    if (colon == std::string_view::npos) {
      list_.endOfDispatches = list_.firstDispatch + 1;
    } else if (const std::string_view end = trimmed(range.substr(colon + 1)); !end.empty()) {
      list_.endOfDispatches = parseCount(end);
    }
  }

  // "[1, 3, [8-12]]" may come as one text or, without quotes, as lists within lists.
  static void addLaunches(CounterJob& job, const YamlNode& node, unsigned depth = 0) {
    constexpr unsigned kDeepest = 3;
    if (node.isSequence() && depth < kDeepest) {
      for (const YamlNode& item : node.items()) addLaunches(job, item, depth + 1);
      return;
    }
    std::string text(node.text());
    std::ranges::replace_if(text, [](char c) { return c == '[' || c == ']'; }, ' ');
    for (const std::string& range : wordsIn(text)) {
      readingAt(node.place() + ": kernel_iteration_range", [&] {
        const std::size_t dash = range.find('-');
        const auto [first, last] =
            job.launches.emplace_back(parseCount(range.substr(0, dash)), parseCount(range.substr(dash + 1)));
        if (last < first) throw Error(fmt::format("'{}' ends before it starts", range));
      });
    }
  }

  static std::shared_ptr<const CounterJob> filtersOf(const YamlNode& node) {
    CounterJob job;
    for (const auto& [key, filter] :
         {std::pair{"kernel_include_regex", &job.includes}, {"kernel_exclude_regex", &job.excludes}}) {
      const std::optional<YamlNode> value = node.find(key);
      if (const std::string text(value ? value->text() : ""); value && !text.empty())
        *filter = readingAt(value->place(), [&] { return searchFor(text); });
    }
    for (const auto& [key, naming] : {std::pair{"mangled_kernels", CounterJob::Naming::Mangled},
                                      {"truncate_kernels", CounterJob::Naming::Truncated}}) {
      const std::optional<YamlNode> value = node.find(key);
      if (const std::string text(value ? value->text() : "");
          value && readingAt(value->place(), [&] { return parseSwitch(text.c_str()); }))
        job.naming = naming;
    }
    if (const std::optional<YamlNode> range = node.find("kernel_iteration_range")) addLaunches(job, *range);
    if (!job.includes && !job.excludes && job.launches.empty()) return nullptr;
    return std::make_shared<CounterJob>(std::move(job));
  }

  CounterList& list_;
  std::shared_ptr<const CounterJob> job_;
  std::string previous_;  // The group's last counter of the block SQ.
};

// No counter's name has a dot or a slash.
bool namesFile(const std::string& namesOrFile) {
  struct stat status{};
  return namesOrFile.find_first_of("./") != std::string::npos ||
         (::stat(namesOrFile.c_str(), &status) == 0 && !S_ISDIR(status.st_mode));
}

// The contents tell, because a pipe has no extension. No line of the plain forms starts in one of these ways.
bool isYamlOrJson(const std::vector<ListLine>& lines) {
  return std::ranges::any_of(lines, [](const ListLine& line) {
    return line.text.starts_with("jobs") || line.text.find_first_of("{[-") == 0;
  });
}

}  // namespace

bool CounterJob::wantsKernel(const std::string& symbol) const {
  const KernelName kernel(symbol);
  const std::string name = naming == Naming::Mangled     ? symbol
                           : naming == Naming::Demangled ? kernel.demangled()
                                                         : kernel.bare().substr(kernel.bare().rfind(':') + 1);
  return (!includes || includes(name)) && (!excludes || !excludes(name));
}

bool CounterJob::wantsLaunch(Word launch) const {
  return launches.empty() || std::ranges::any_of(launches, [&](auto range) {
           return launch >= range.first && launch <= range.second;
         });
}

CounterList CounterList::read(const CounterSettings& settings) {
  CounterList list;
  if (!settings.definitions.empty()) list.definitionFiles.push_back(settings.definitions);
  ListBuilder builder(list);
  const std::string& namesOrFile = settings.counters;
  if (!namesFile(namesOrFile)) {
    builder.addLine(namesOrFile, "");
    return list;
  }
  const std::string text = readUserText(namesOrFile, "the counter list");
  if (const std::vector<ListLine> lines = linesOfList(text); isYamlOrJson(lines)) {
    const YamlDocument document(text, namesOrFile);
    for (const YamlNode& job : document.root().at("jobs").items()) builder.addJob(job, namesOrFile);
  } else {
    for (const ListLine& line : lines) {
      const std::string place = fmt::format("{}:{}", namesOrFile, line.number);
      readingAt(place, [&] { builder.addLine(line.text, place + ": "); });
    }
  }
  if (list.counters.empty()) throw Error(namesOrFile + " names no counter");
  return list;
}

}  // namespace hsareplay::agents
