// The counter agent's tables: RCP's two, rocprofv3's, and two that say what those have no column for.
#pragma once

#include "agents/counters/gpu_profile.h"
#include "agents/hsa/hsa_agent.h"
#include "agents/output/application.h"
#include "agents/output/growing_file.h"
#include "agents/output/sectioned_file.h"

namespace hsareplay::agents {

class CounterFiles {
 public:
  // Throws Error.
  CounterFiles(const OutputFolder& folder, const Settings& settings, Word process, const CounterPlan& plan);

  // A value for each of the plan's counters.
  void add(const Packet& dispatch, Nanoseconds start, Nanoseconds end,
           const std::vector<CounterValue>& values);

  // As Agent::flush.
  bool flush(bool whole);

 private:
  void addRcpRow(const Packet& dispatch, const std::vector<CounterValue>& values);
  void addOccupancy(const Packet& dispatch);
  std::string rcpHeader() const;

  const Settings& settings_;
  const Word process_;
  const std::vector<std::string>& counters_;
  std::vector<bool> isWhole_;
  std::vector<std::set<std::string>> sources_;
  const Application application_ = Application::ofThisProcess();
  GrowingFile collection_;
  GrowingFile sourceTable_;
  GrowingFile limiters_;
  SectionedFile rcpCounters_;
  SectionedFile::Section counterRows_;
  SectionedFile rcpOccupancy_;
  SectionedFile::Section occupancyRows_;
};

}  // namespace hsareplay::agents
