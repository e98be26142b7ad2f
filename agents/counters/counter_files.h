// The counter agent's files: RCP's two tables, rocprofv3's, two for what those have no column for, and each
// kernel's disassembly.
#pragma once

#include "agents/counters/gpu_profile.h"
#include "agents/files/application.h"
#include "agents/hsa/hsa_agent.h"
#include "output/growing_file.h"
#include "output/sectioned_file.h"

namespace hsareplay::agents {

class CounterFiles {
 public:
  // Throws Error.
  CounterFiles(const output::OutputFolder& folder, const CommonSettings& settings, Word process,
               const CounterPlan& plan);

  // A value for each of the plan's counters.
  void add(const Packet& dispatch, Nanoseconds start, Nanoseconds end,
           const std::vector<CounterValue>& values);

  // As Agent::flush.
  bool flush(bool whole);

 private:
  void addRcpRow(const Packet& dispatch, const std::vector<CounterValue>& values);
  void addOccupancy(const Packet& dispatch);
  std::string rcpHeader() const;

  const CommonSettings& settings_;
  const Word process_;
  const std::vector<std::string>& counters_;
  std::vector<bool> isWhole_;
  std::vector<std::set<std::string>> sources_;
  const Application application_ = Application::ofThisProcess();
  output::GrowingFile collection_;
  output::GrowingFile sourceTable_;
  output::GrowingFile limiters_;
  output::SectionedFile rcpCounters_;
  output::SectionedFile::Section counterRows_;
  output::SectionedFile rcpOccupancy_;
  output::SectionedFile::Section occupancyRows_;
};

// Writes the kernel's instructions to a file. Warns, once for each reason, if the kernel cannot be
// disassembled.
void dumpIsa(const output::OutputFolder& folder, const Kernel& kernel, const Device& gpu);

}  // namespace hsareplay::agents
