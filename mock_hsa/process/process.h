// The mock runtime's process-wide state, which outlives hsa_shut_down, and the entry point of every HSA call.
#pragma once

#include "mock_hsa/api/bindings.h"
#include "mock_hsa/process/callers.h"
#include "mock_hsa/tools/tool_loader.h"
#include "protocol/control.h"

namespace hsareplay::mock {

// Reports on stderr, once for each function, that the mock does not support it. Returns the status to fail
// with.
hsa_status_t refuseByName(std::string_view function);

class Process final : public protocol::Control {
 public:
  struct Tools {
    ToolLoader& loader;
    Callers& callers;
  };

  // `exported` are the library's entry points, which the extension tables hand out.
  Process(Scheduler& scheduler, const ApiEntries& exported, std::optional<Tools> tools = std::nullopt)
      : context_(scheduler), exported_(exported), tools_(std::move(tools)) {}

  Word call(const Function& function, const Args& args, Caller caller = {});

  std::function<void()> onBeginSchedule;
  std::function<bool()> hasWrappers;
  bool beginsAtLoad = false;
  // Does the part of hsa_init that is the same in every schedule, so that forked runs need not repeat it.
  void prepare();

  // The caller must hold the runtime lock.
  Context& context() { return context_; }
  // Null unless the runtime is initialised.
  const Runtime* runtime() const { return runtime_.get(); }
  // The version whose tables the tools get, or will get.
  const RocrVersion& toolAbi() const;
  protocol::HangSnapshot takeSnapshot();

  void setMachine(const trace::Machine& machine) override;
  void setScript(const protocol::Script& script) override;
  protocol::Launch* launch() override { return &launch_; }
  void beginSchedule() override {
    if (onBeginSchedule) onBeginSchedule();
  }
  bool callsAreWatched() override;
  void actFor(trace::EventId event, Origin origin) override;
  std::uint32_t threadNumber() override;
  void number(Word handle, Word ordinal) override;
  void labelPacket(Word queue, Word position, const trace::PacketLabel& label) override;
  void holdPacket(Word queue, const trace::PacketLabel& packet, bool launches) override;
  void holdCopy(Word signal) override;
  void timePacket(Word queue, const trace::PacketLabel& packet, Nanoseconds duration) override;
  void timeCopy(Word signal, Nanoseconds duration) override;
  void raise(const protocol::RecordedGpuFault& recorded) override;
  void awaitStall() override;
  void interrupt() override;
  protocol::HangSnapshot snapshot() override;
  void whileStill(const std::function<void()>& function) override;
  std::optional<protocol::Violation> violation() override;
  Word digest() override;
  Word dispatches() override;

 private:
  Word dispatch(const Function& function, const Args& args);
  void checkBefore(const Function& function, const Args& args);
  Word refuse(const Function& function, const Args& args, hsa_status_t status);
  PacketProcessor* processorOf(Word queue) const;
  void initialize();
  void shutDown();

  Context context_;
  const ApiEntries& exported_;
  std::optional<Tools> tools_;
  const Bindings bindings_;
  protocol::Launch launch_;
  std::optional<trace::Machine> machine_;  // If none is set, the launch's.
  std::optional<std::pair<Word, trace::Machine>> prepared_;
  std::unique_ptr<Runtime> runtime_;
  unsigned initializations_ = 0;
  bool changingState_ = false;  // During hsa_init and hsa_shut_down, over which ROCr holds a lock.
  Word calls_ = 0;
  unsigned callsInProgress_ = 0;
  // Runtimes that were shut down during another thread's call, which may still be using them.
  std::vector<std::unique_ptr<Runtime>> retired_;
};

// Access to the process under the runtime lock. A temporary holds the lock to the end of its statement.
class LockedProcess {
 public:
  explicit LockedProcess(Process& process) : process_(process), lock_(process.context().scheduler()) {}

  Process& operator*() const { return process_; }
  Process* operator->() const { return &process_; }

 private:
  Process& process_;
  const RuntimeLock lock_;
};

}  // namespace hsareplay::mock
