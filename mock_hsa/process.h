// The mock as a whole: what lasts across hsa_init and hsa_shut_down, and the way into the runtime.
#pragma once

#include <bitset>

#include "mock_hsa/api/bindings.h"
#include "mock_hsa/control.h"
#include "mock_hsa/tool_loader.h"

namespace hsareplay::mock {

class Process final : public Control {
 public:
  // `exported` are the functions that lead here; the extension tables hand them out. `tools` may be null.
  Process(Scheduler& scheduler, const trace::ApiEntries& exported, ToolLoader* tools = nullptr)
      : context_(scheduler), exported_(exported), tools_(tools) {}

  Word call(const trace::Function& function, const trace::Args& args);

  void setMachine(const trace::Machine& machine) override;
  void holdPacket(Word queue, Word index, bool launches) override;
  void holdCopy(Word signal) override;
  void awaitStall() override;
  void interrupt() override;
  std::vector<PendingWork> pendingWork() override;
  std::optional<std::int64_t> signalValue(Word signal) override;
  std::optional<std::string> violation() override;
  Word digest() override;
  Word dispatches() override;

 private:
  Word dispatch(const trace::Function& function, const trace::Args& args);
  Word refuse(const trace::Function& function, hsa_status_t status);
  void initialize();
  void shutDown();

  Context context_;
  const trace::ApiEntries& exported_;
  ToolLoader* tools_;
  const Bindings bindings_;
  std::optional<trace::Machine> machine_;  // If none is set, the environment's.
  std::unique_ptr<Runtime> runtime_;
  unsigned initializations_ = 0;
  bool changingState_ = false;  // ROCr holds a lock meanwhile.
  unsigned callsInProgress_ = 0;
  // Shut down under another thread's call, which may still be using it.
  std::vector<std::unique_ptr<Runtime>> retired_;
  std::bitset<trace::kFunctionIdLimit> named_;
};

}  // namespace hsareplay::mock
