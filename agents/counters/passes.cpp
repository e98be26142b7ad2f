#include "agents/counters/passes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "os/error.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

std::pair<unsigned, unsigned> keyOfEvent(const CounterEvent& event) {
  return {event.block->id, event.select};
}

std::optional<Expression> expressionOf(const CounterList::Entry& counter, Catalogue& catalogue) try {
  if (counter.accumulated.empty()) return catalogue.find(counter.name);
  std::optional<Expression> pair = catalogue.find(accumulatedName(counter.name, counter.accumulated));
  if (!pair) return catalogue.find(counter.name);
  pair->name = counter.name;
  return pair;
} catch (const Error& error) {
  throw Error(counter.place + error.what());
}

// A hardware counter's sum, extreme or instance. A derived counter is a name within a name, or has an
// operator.
bool isCount(const Expression& node) {
  if (node.kind == Expression::Kind::Event) return true;
  return (node.kind == Expression::Kind::Element ||
          (node.kind == Expression::Kind::Reduction && node.reduction != Expression::Reduction::Average)) &&
         isCount(node.operands.front());
}

}  // namespace

bool EventSet::add(const Expression& node) {
  if (node.event == nullptr)
    return std::ranges::all_of(node.operands, [&](const Expression& operand) { return add(operand); });
  if (node.accumulator == nullptr && !isAccumulator(node.event->name)) {
    events_.emplace(keyOfEvent(*node.event), node.event);
    return true;
  }
  const CounterEvent* accumulator = node.accumulator != nullptr ? node.accumulator : node.event;
  const CounterEvent* accumulated = node.accumulator != nullptr
                                        ? events_.emplace(keyOfEvent(*node.event), node.event).first->second
                                        : nullptr;
  if (accumulator_ != nullptr)
    return accumulator_->select == accumulator->select && accumulated_ == accumulated;
  accumulator_ = accumulator;
  accumulated_ = accumulated;
  return true;
}

bool EventSet::addIfRoom(const Expression& counter) {
  EventSet larger = *this;
  std::map<const CounterBlock*, unsigned> used;
  if (!larger.add(counter) || std::ranges::any_of(larger.inOrder(), [&](const CounterEvent* event) {
        return ++used[event->block] > event->block->capacity;
      }))
    return false;
  *this = std::move(larger);
  return true;
}

std::vector<const CounterEvent*> EventSet::inOrder() const {
  std::vector<const CounterEvent*> all;
  if (accumulator_ != nullptr && accumulated_ == nullptr) all.push_back(accumulator_);
  for (const auto& [key, event] : events_) {
    all.push_back(event);
    if (event == accumulated_) all.push_back(accumulator_);
  }
  return all;
}

CounterPlan::CounterPlan(const CounterList& list, const std::vector<std::string>& gpuNames) {
  for (const std::string& name : gpuNames) {
    if (!gpus_.contains(name))
      gpus_[name].catalogue = std::make_unique<Catalogue>(name, list.definitionFiles);
  }
  for (const CounterList::Entry& counter : list.counters) {
    check(counter);
    counters_.push_back(counter.name);
  }
  const bool isDefault = counters_.empty();
  if (isDefault) chooseDefaults();
  for (auto& [name, gpu] : gpus_) {
    for (std::size_t index = 0; index < counters_.size(); ++index) {
      const CounterList::Entry counter =
          isDefault ? CounterList::Entry{counters_[index], ""} : list.counters[index];
      if (isDefault && std::ranges::count(gpu.catalogue->own(), counter.name, &OfferedCounter::name) == 0)
        continue;
      std::optional<Expression> expression = expressionOf(counter, *gpu.catalogue);
      if (!expression) continue;
      auto pass =
          std::ranges::find_if(gpu.passes, [&](Pass& one) { return one.events.addIfRoom(*expression); });
      if (pass == gpu.passes.end()) {
        if (isDefault && !gpu.passes.empty()) continue;
        pass = gpu.passes.emplace(pass);
        if (!pass->events.addIfRoom(*expression))
          throw Error(fmt::format("{}{} needs more events than {} can count in one pass", counter.place,
                                  counter.name, name));
      }
      pass->counters.emplace(index, std::move(*expression));
    }
  }
}

void CounterPlan::chooseDefaults() {
  for (const auto& [name, gpu] : gpus_) {
    EventSet events;
    for (const OfferedCounter& counter : gpu.catalogue->own()) {
      // Names in capitals, and CacheHit, are other spellings.
      if (counter.name.find('_') != std::string_view::npos || counter.name == "CacheHit") continue;
      const std::optional<Expression> expression = gpu.catalogue->find(counter.name);
      if (expression && events.addIfRoom(*expression) && std::ranges::count(counters_, counter.name) == 0)
        counters_.emplace_back(counter.name);
    }
  }
}

void CounterPlan::check(const CounterList::Entry& counter) const {
  if (gpus_.empty())
    throw Error(fmt::format("{}there is no GPU to count {} on", counter.place, counter.name));
  if (std::ranges::any_of(
          gpus_, [&](const auto& gpu) { return expressionOf(counter, *gpu.second.catalogue).has_value(); }))
    return;

  std::vector<std::string> names;
  std::vector<std::string_view> gpuNames;
  for (const auto& [name, gpu] : gpus_) {
    gpuNames.emplace_back(name);
    for (const OfferedCounter& offered : gpu.catalogue->all()) {
      names.emplace_back(offered.name);
      if (offered.event == nullptr || offered.event->block->instances == 1) continue;
      for (const char* suffix : {"_sum", "_avr", "_max", "_min"})
        names.push_back(std::string(offered.name) + suffix);
    }
  }
  const Catalogue& first = *gpus_.begin()->second.catalogue;
  const std::string nearest =
      names.empty() ? ""
                    : fmt::format("; the nearest are {}", fmt::join(nearestTo(counter.name, names), ", "));
  const std::string sources =
      !first.problem().empty() ? "AMD's definitions could not be read: " + first.problem()
      : first.files().empty()
          ? "A GPU has more counters than hsareplay's own set: set ROCM_PATH, or give AMD's "
            "counter_defs.yaml "
            "to --counter-definitions"
          : fmt::format("It looked in its own set and in {}", fmt::join(first.files(), " and "));
  throw Error(fmt::format("{}hsareplay knows no counter '{}' for {}{}. {}", counter.place, counter.name,
                          fmt::join(gpuNames, " or "), nearest, sources));
}

std::size_t CounterPlan::passCount() const {
  std::size_t most = 1;
  for (const auto& [name, gpu] : gpus_) most = std::max(most, gpu.passes.size());
  return most;
}

bool CounterPlan::isWhole(std::size_t counter) const {
  return std::ranges::any_of(gpus_, [&](const auto& gpu) {
    return std::ranges::any_of(gpu.second.passes, [&](const Pass& pass) {
      return pass.counters.contains(counter) && isCount(pass.counters.at(counter).operands.front());
    });
  });
}

}  // namespace hsareplay::agents
