// The OpenCL trace agent: every call of the dispatch table, and the device's times of enqueued commands.
#pragma once

#include <atomic>
#include <bitset>
#include <list>
#include <optional>

#include "agents/base/agent.h"
#include "agents/opencl/call_sites.h"
#include "agents/opencl/opencl_files.h"

namespace hsareplay::agents::opencl {

class OpenClAgent final : public Agent {
 public:
  // Throws Error.
  explicit OpenClAgent(const Table& next);

  Word call(const Function& function, const Args& args);

 private:
  // What is to be kept of one call.
  struct Plan {
    bool keepsCall = false;
    bool timesCommand = false;
    std::string kernelName;
    std::string caller;
    Sampler::Values counts;
  };

  Plan prepare(Call& call);
  bool admitsKernel(cl_kernel kernel, std::string& name);
  Word forward(Call& call);
  void conclude(const Call& call, Plan& plan);
  bool addCall(const Call& call, Plan& plan, const AtpFile::Extras& extras);
  void list(const std::list<Command>& commands);
  void finishEarlyAtExit();

  std::size_t collect() override;
  void abandonPending() override;
  bool flush(bool whole) override;

  const Runtime runtime_;
  const OpenClSettings ownSettings_ = readSettings<OpenClSettings>();
  const Sampler sampler_{ownSettings_.sampler};
  std::optional<CallSites> sites_;
  std::bitset<kSlots> keeps_;
  std::atomic<bool> isFull_{false};
  std::once_flag exitHandler_;
  CallText text_{ids_};
  OpenClFiles files_{folder_, settings_, ownSettings_, ids_.process(), sampler_, text_};
  Queues queues_;
  PendingCommands pending_{runtime_, mutex_};
  Word untimed_ = 0;
};

}  // namespace hsareplay::agents::opencl
