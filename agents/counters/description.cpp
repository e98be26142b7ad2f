#include "agents/counters/description.h"

#include <fmt/core.h>

#include "agents/counters/passes.h"
#include "os/error.h"
#include "os/text/quantities.h"

namespace hsareplay::agents {
namespace {

Word positive(Word value) {
  if (value == 0) throw Error("it must be more than 0");
  return value;
}

void planPasses(const OptionValues& options, const GpuNames& gpus, AgentSetup& setup) {
  const auto settings = readSettings<CounterSettings>(options);
  const std::size_t passes = CounterPlan(CounterList::read(settings), gpus()).passCount();
  if (settings.pass > passes)
    throw Error(fmt::format("--pass: these counters take {} {}", passes, passes == 1 ? "pass" : "passes"));
  if (settings.pass != 0) return;
  setup.passes = passes;
  setup.passVariable = kPassVariable;
  setup.variables[kPassVariable] = "1";
}

}  // namespace

void CounterSettings::apply(std::string_view option, const char* value) {
  if (option == "--counters") counters = value;
  if (option == kCounterDefinitionsOption) definitions = value;
  if (option == "--pass") pass = positive(parseCount(value));
  if (option == "--session-timeout") sessionTimeout = positive(parseTime(value));
  if (option == "--isa") dumpsIsa = parseSwitch(value);
}

std::string counterDefinitionsIn(const OptionValues& options) {
  const auto given = options.find(kCounterDefinitionsOption);
  const char* variable = std::getenv(kCounterDefinitionsVariable);
  return given != options.end() ? given->second : variable != nullptr ? variable : "";
}

AgentDescription describeCounterAgent() {
  return {.name = "counters",
          .settings = CounterSettings::kAll,
          .files = {files::kCounterCollection, files::kCounterSources, files::kRcpCounters,
                    files::kRcpOccupancy, files::kOccupancy, files::kIsaFolder},
          .impliedBy = "--counters",
          .prepare = planPasses};
}

}  // namespace hsareplay::agents
