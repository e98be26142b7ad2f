// What the test kit's files share.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "hsareplay/rig.h"
#include "mock_hsa/ports/test_port.h"
#include "replay/backend.h"

namespace hsareplay::kit {

// Whether this process is a test's own.
bool isIsolated();
// Tells the process that runs GoogleTest.
void reportExpectation(Verdict verdict, const std::string& words);

struct Rig::State {
  State();

  void requireUnstarted(std::string_view function) const;
  void observe(const mock::Completion& completion);

  replay::Backend backend;
  protocol::Launch& launch;  // The mock's own, which it reads when the runtime starts.
  mock::TestPort& port;

  // Held across HSA calls, and so not by what the device calls.
  std::recursive_mutex mutex;
  bool isStarted = false;
  hsa_agent_t cpu{};
  std::vector<hsa_agent_t> gpus;
  std::map<const hsa_queue_t*, unsigned> gpuOfQueue;
  std::map<std::pair<std::string, unsigned>, std::uint64_t> kernels;

  // One thread runs at a time, and none gives way while it uses these.
  std::list<std::pair<std::string, std::function<void(const hsa_kernel_dispatch_packet_t&)>>> bodies;
  std::vector<Work> ran;
  std::set<std::uint64_t> helpersObjects;  // The signals and memory that the test never gets to see.
};

}  // namespace hsareplay::kit
