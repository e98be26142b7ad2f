// One pass's events on one GPU, as the aqlprofile extension has them: the packets that start, read and stop
// them, and the buffers that those packets name.
#pragma once

#include "agents/counters/passes.h"
#include "agents/hsa/machine.h"
#include "rocm/aql.h"

namespace hsareplay::agents {

struct CounterValue {
  double number = 0;
  std::string source{};  // Empty if there is no value.
};

class GpuProfile {
 public:
  using Extension = hsa_ven_amd_aqlprofile_pfn_t;

  // Only the mock is asked where values come from, because AMD's library logs the question as an error.
  // Throws Error.
  GpuProfile(const ApiEntries& api, const Extension& extension, const Device& gpu, const Device& host,
             const EventSet& events, bool isMock);
  GpuProfile(const GpuProfile&) = delete;
  GpuProfile& operator=(const GpuProfile&) = delete;

  const std::vector<AqlPacket>& before() const { return before_; }
  // The last of them is for the caller to give a completion signal.
  const std::vector<AqlPacket>& after() const { return after_; }

  // Call this after the last of those packets has completed. Throws Error.
  void readSamples();
  CounterValue valueOf(const Expression& counter) const;

 private:
  struct Release {
    const ApiEntries* api;
    void operator()(void* memory) const { api->call<FunctionId::hsa_amd_memory_pool_free>(memory); }
  };
  using Buffer = std::unique_ptr<void, Release>;
  struct RawSample {
    hsa_ven_amd_aqlprofile_event_t event;
    std::uint32_t id;
    Word count;
  };

  void check(hsa_status_t status, const char* function) const;
  void addEvent(const CounterEvent& event);
  Buffer allocate(const Device& host, hsa_ven_amd_aqlprofile_descriptor_t& descriptor) const;
  void addPackets(std::vector<AqlPacket>& packets, hsa_ext_amd_aql_pm4_packet_t packet) const;
  CounterSourceQuery ask(const std::string& counter) const;
  void readRawSamples();
  void findLayouts();
  Word propertyOf(GpuProperty property) const;

  const ApiEntries& api_;
  const Extension& extension_;
  const Device gpu_;
  const bool isMock_;
  std::vector<hsa_ven_amd_aqlprofile_event_t> events_;
  hsa_ven_amd_aqlprofile_profile_t profile_{};
  Buffer commands_;
  Buffer output_;
  std::vector<AqlPacket> before_;
  std::vector<AqlPacket> after_;
  std::vector<RawSample> raw_;
  struct Counted {
    const CounterBlock* block = nullptr;
    SampleLayout layout{};
    CounterSamples samples{};
  };
  std::map<std::pair<unsigned, unsigned>, Counted> counted_;  // By block and select.
  Word xccs_ = 1;
};

}  // namespace hsareplay::agents
