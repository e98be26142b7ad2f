// Everything that lives from hsa_init to hsa_shut_down.
#pragma once

#include "mock_hsa/code/loader.h"
#include "mock_hsa/device/copy_engine.h"
#include "mock_hsa/runtime/handle_history.h"
#include "mock_hsa/runtime/handler_thread.h"
#include "mock_hsa/runtime/images.h"
#include "mock_hsa/runtime/queue.h"
#include "mock_hsa/runtime/virtual_memory.h"
#include "rocm/api/entries.h"

namespace hsareplay::mock {

// One attribute that hsa_amd_svm_attributes_set gave a range. Later settings override it.
struct SvmSetting {
  Word address;
  Word size;
  Word attribute;
  Word value;
};

// ROCr's own switches, which are on unless they are "0".
inline bool isSwitchedOn(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr || std::string_view(value) != "0";
}

struct Runtime {
  Runtime(Context& context, const trace::Machine& machine, const ApiEntries& exported)
      : context(context), exported(exported), topology(machine) {}

  Scheduler& scheduler() const { return context.scheduler(); }

  Context& context;
  const ApiEntries& exported;  // For the extension tables.
  const bool usesInterrupts = isSwitchedOn("HSA_ENABLE_INTERRUPT");
  const bool usesSdma = isSwitchedOn("HSA_ENABLE_SDMA");
  Topology topology;
  const RocrVersion& rocr = topology.rocr();
  // The version of the tables and intercept queues that tools get. A replay's --abi changes only these.
  const RocrVersion* toolAbi = &rocr;
  Signals signals{context};
  HandleTable<std::vector<Word>, HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP> groups;
  Memory memory{topology};
  VirtualMemory virtualMemory;
  std::list<SvmSetting> svmSettings;
  Images images;
  Samplers samplers;
  Loader loader{topology};
  HandleHistory handleHistory{context};
  HandlerThread handlers{context};
  Device device{context, signals, handlers, loader, memory, virtualMemory, images};
  HandleTable<Queue, HSA_STATUS_ERROR_INVALID_QUEUE> queues;
  std::map<Word, Word> cooperativeQueues;  // By agent.
  Word nextQueueId = 0;
  Word lastAgentsId = 0;
  CopyEngines copies{device};
  bool profilesCopies = false;
  std::map<Word, Word> coherencyTypes;                 // By agent.
  std::map<Word, std::vector<Word>> xgmiDestinations;  // By GPU, in the order of its first copy to each.

  // Packets and copies that have not completed.
  std::vector<protocol::HangSnapshot::Work> unfinishedWork() const {
    std::vector<protocol::HangSnapshot::Work> work;
    for (const Word queue : queues.handles()) queues.get(queue).listUnfinished(work);
    copies.listUnfinished(work);
    return work;
  }
};

}  // namespace hsareplay::mock
