// For tests that run an agent and read its files.
#pragma once

#include "tests/agents/csv.h"
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {

Strings columnOf(const std::vector<Row>& rows, const std::string& heading);

// A kernel for llc, which does nothing but use that much.
struct KernelSource {
  std::string name;
  unsigned vgprs = 1;
  unsigned sgprs = 1;
  unsigned accumulationVgprs = 0;
  unsigned lds = 0;
  unsigned group = 0;  // Its only size, or 0 for any.
};

class AgentFixture : public MockFixture {
 protected:
  static std::string library(const std::string& agent) {
    return built("lib/hsareplay/libhsareplay-" + agent + ".so");
  }

  // The command that runs one of agent_scenarios.cpp.
  static Strings agentScenario(const std::string& name) {
    return {built("tests/agents/agent_scenarios"), client("kernel.hsaco"), name};
  }

  // Seeded, on the mock, into out_. It must succeed.
  Result profile(const Strings& options, const Strings& command) const;
  Result profileReplay(const Strings& options) const;
  std::vector<Row> rows(const std::string& file) const { return readCsv(out_ + '/' + file); }
  // Of one counter, by dispatch.
  std::vector<double> counter(const std::string& name) const;

  std::string fileWith(const std::string& name, const std::string& text) const;
  // Writes kernels.hsaco, and returns the compiler's listing.
  std::string compile(const std::vector<KernelSource>& kernels, const std::string& processor = "gfx90a",
                      const std::string& features = {}) const;
  // The command that launches those kernels, as tests/clients/hsa_launches.cpp reads the list.
  Strings launches(const std::string& list, int queues = 1) const;

  std::string out_ = folder_ / "out";
};

}  // namespace hsareplay::test
