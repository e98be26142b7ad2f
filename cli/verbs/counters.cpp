#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "agents/counters/passes.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/machine_choice.h"
#include "os/error.h"
#include "os/text/json.h"

namespace hsareplay::cli {
namespace {

void printOffer(const std::string& gpu, const agents::Catalogue& catalogue) {
  print(fmt::format("{}: derived counters\n", gpu));
  for (const auto& [name, formula, meaning] : catalogue.derived())
    print(fmt::format("  {:<32}{}\n  {:<32}= {}\n", name, meaning, "", formula));
  const CounterBlock* block = nullptr;
  for (const CounterEvent& event : catalogue.events()) {
    if (std::exchange(block, event.block) != event.block)
      print(fmt::format(
          "{}: block {}, {} counters a pass{}\n", gpu, block->name, block->capacity,
          block->hasInstances ? "; each also as NAME_sum, _avr, _max, _min and NAME[instance]" : ""));
    print(fmt::format("  {:<31} {}\n", event.name, event.meaning));
  }
}

Json offerOf(const agents::Catalogue& catalogue) {
  Json counters = Json::array();
  for (const auto& [name, formula, meaning] : catalogue.derived())
    counters.push_back({{"name", name}, {"description", meaning}, {"formula", formula}});
  for (const CounterEvent& event : catalogue.events())
    counters.push_back({{"name", event.name},
                        {"description", event.meaning},
                        {"block", event.block->name},
                        {"event", event.select}});
  return counters;
}

std::vector<std::vector<std::string>> passesOn(const std::string& gpu, const agents::CounterPlan& plan) {
  std::vector<std::vector<std::string>> passes;
  for (const agents::CounterPlan::Pass& pass : plan.of(gpu).passes) {
    std::vector<std::string>& names = passes.emplace_back();
    for (const std::size_t counter : pass.counters) names.push_back(plan.counters()[counter]);
  }
  return passes;
}

}  // namespace

int listCounters(const CountersArguments& arguments) {
  const std::vector<std::string> gpus = harness::gpuNamesOf(harness::machineFor(arguments.machine));
  if (gpus.empty()) throw Error("--device: this machine has no GPU");
  const agents::CounterPlan plan(agents::CounterList::read(arguments.counters), gpus);
  Json devices = Json::array();
  for (const std::string& gpu : gpus) {
    const agents::Catalogue& catalogue = *plan.of(gpu).catalogue;
    const auto passes = passesOn(gpu, plan);
    if (arguments.json) {
      devices.push_back({{"name", gpu}, {"counters", offerOf(catalogue)}, {"passes", passes}});
    } else if (catalogue.events().empty()) {
      print(fmt::format("{}: no counters are known\n", gpu));
    } else if (arguments.counters.empty()) {
      printOffer(gpu, catalogue);
    } else {
      print(fmt::format("# {}: {}\n", gpu, counted(passes.size(), "pass", "passes")));
      for (const std::vector<std::string>& names : passes)
        print(fmt::format("pmc: {}\n", fmt::join(names, " ")));
    }
  }
  if (arguments.json) print(serialize({{"devices", devices}}, 2) + '\n');
  return kExitFine;
}

}  // namespace hsareplay::cli
