#include "agents/counters/passes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

bool addIfRoom(CounterPlan::Pass& pass, std::size_t counter, Catalogue::Events events) {
  events.insert(pass.events.begin(), pass.events.end());
  std::map<const CounterBlock*, unsigned> used;
  if (std::ranges::any_of(
          events, [&](const CounterEvent* event) { return ++used[event->block] > event->block->capacity; }))
    return false;
  pass.events = std::move(events);
  pass.counters.push_back(counter);
  return true;
}

}  // namespace

CounterPlan::CounterPlan(const CounterList& list, const std::vector<std::string>& gpuNames) {
  for (const std::string& name : gpuNames)
    gpus_[name].catalogue = std::make_unique<Catalogue>(Processor::named(name));
  for (const CounterList::Entry& counter : list.counters) {
    check(counter);
    counters_.push_back(counter.name);
  }
  if (counters_.empty()) chooseDefaults();
  for (auto& [name, gpu] : gpus_) {
    for (std::size_t counter = 0; counter < counters_.size(); ++counter) {
      const std::optional<Catalogue::Events> events = gpu.catalogue->eventsFor(counters_[counter]);
      if (!events ||
          std::ranges::any_of(gpu.passes, [&](Pass& pass) { return addIfRoom(pass, counter, *events); }))
        continue;
      if (gpu.passes.empty() || !list.counters.empty())
        addIfRoom(gpu.passes.emplace_back(), counter, *events);
    }
  }
}

void CounterPlan::chooseDefaults() {
  for (const auto& [name, gpu] : gpus_) {
    Pass pass;
    for (const DerivedCounter& counter : gpu.catalogue->derived()) {
      // Names in capitals, and CacheHit, are other spellings.
      const bool isAlias = counter.name.find('_') != std::string_view::npos || counter.name == "CacheHit";
      if (!isAlias &&
          addIfRoom(pass, 0, gpu.catalogue->eventsFor(counter.name).value_or(Catalogue::Events{})) &&
          std::ranges::count(counters_, counter.name) == 0)
        counters_.emplace_back(counter.name);
    }
  }
}

void CounterPlan::check(const CounterList::Entry& counter) const {
  std::vector<std::string> names;
  std::vector<std::string_view> gpuNames;
  for (const auto& [name, gpu] : gpus_) {
    if (gpu.catalogue->eventsFor(counter.name)) return;
    std::ranges::move(gpu.catalogue->names(), std::back_inserter(names));
    gpuNames.emplace_back(name);
  }
  if (gpuNames.empty())
    throw Error(fmt::format("{}there is no GPU to count {} on", counter.place, counter.name));
  if (names.empty())
    throw Error(fmt::format("{}no counters are known for {}", counter.place, fmt::join(gpuNames, " and ")));
  throw Error(fmt::format("{}{} has no counter '{}'; the nearest are {}. hsareplay counters lists them all",
                          counter.place, fmt::join(gpuNames, " or "), counter.name,
                          fmt::join(nearestTo(counter.name, names), ", ")));
}

std::size_t CounterPlan::passCount() const {
  std::size_t most = 1;
  for (const auto& [name, gpu] : gpus_) most = std::max(most, gpu.passes.size());
  return most;
}

bool CounterPlan::isWhole(const std::string& counter) const {
  return std::ranges::any_of(gpus_, [&](const auto& gpu) {
    const std::optional<CounterReading> reading = gpu.second.catalogue->findReading(counter);
    return reading && reading->kind != CounterReading::Average;
  });
}

}  // namespace hsareplay::agents
