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

using Offer = std::vector<agents::OfferedCounter>;

void printOffer(const std::string& gpu, const Offer& offer) {
  print(fmt::format("{}: derived counters\n", gpu));
  for (const agents::OfferedCounter& counter : offer) {
    if (counter.event == nullptr)
      print(fmt::format("  {:<31} {}\n  {:<32}= {}\n", counter.name, counter.meaning, "", counter.formula));
  }
  for (const CounterBlock* block : counterBlocksOf(Processor::named(gpu))) {
    std::string lines;
    for (const agents::OfferedCounter& counter : offer) {
      if (counter.event != nullptr && counter.event->block == block)
        lines += fmt::format("  {:<31} {}\n", counter.name, counter.meaning);
    }
    if (!lines.empty())
      print(fmt::format(
          "{}: block {}, {} counters a pass{}\n{}", gpu, block->name, block->capacity,
          block->instances > 1 ? "; each also as NAME_sum, _avr, _max, _min and NAME[instance]" : "", lines));
  }
}

Json offerOf(const Offer& offer, bool isBasic) {
  Json counters = Json::array();
  for (const agents::OfferedCounter& counter : offer) {
    if (counter.isBasic != isBasic) continue;
    Json& entry = counters.emplace_back(Json{{"name", counter.name}, {"description", counter.meaning}});
    if (counter.event == nullptr) {
      entry["formula"] = counter.formula;
    } else {
      entry["block"] = counter.event->block->name;
      entry["event"] = counter.event->select;
    }
  }
  return counters;
}

std::vector<std::vector<std::string>> passesOn(const std::string& gpu, const agents::CounterPlan& plan) {
  std::vector<std::vector<std::string>> passes;
  for (const agents::CounterPlan::Pass& pass : plan.of(gpu).passes) {
    std::vector<std::string>& names = passes.emplace_back();
    for (const auto& [counter, expression] : pass.counters) names.push_back(plan.counters()[counter]);
  }
  return passes;
}

}  // namespace

int listCounters(const CountersArguments& arguments) {
  const std::vector<std::string> gpus = harness::gpuNamesOf(harness::machineFor(arguments.machine));
  if (gpus.empty()) throw Error("--device: this machine has no GPU");
  agents::OptionValues options;
  if (!arguments.definitions.empty()) options[agents::kCounterDefinitionsOption] = arguments.definitions;
  const agents::CounterList list = agents::CounterList::read(
      {.counters = arguments.counters, .definitions = agents::counterDefinitionsIn(options)});
  const agents::CounterPlan plan(list, gpus);
  Json devices = Json::array();
  for (const std::string& gpu : gpus) {
    agents::Catalogue& catalogue = *plan.of(gpu).catalogue;
    const Offer offer = catalogue.all();
    if (!catalogue.problem().empty())
      fmt::print(stderr, "hsareplay: AMD's definitions could not be read: {}\n", catalogue.problem());
    const auto passes = passesOn(gpu, plan);
    if (arguments.json) {
      devices.push_back({{"name", gpu},
                         {"counters", offerOf(offer, true)},
                         {"passes", passes},
                         {"further_counters", offerOf(offer, false)},
                         {"definition_files", catalogue.files()}});
    } else if (offer.empty()) {
      print(fmt::format("{}: no counters are known\n", gpu));
    } else if (arguments.counters.empty()) {
      printOffer(gpu, offer);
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
