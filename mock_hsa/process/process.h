// The mock runtime's process-wide state, which outlives hsa_shut_down, and the entry point of every HSA call.
#pragma once

#include "mock_hsa/api/bindings.h"
#include "mock_hsa/process/callers.h"
#include "mock_hsa/tools/tool_loader.h"
#include "protocol/control.h"
#include "protocol/process_result.h"

namespace hsareplay::mock {

// Reports on stderr, once for each function, that the mock does not support it. Returns the status to fail
// with.
hsa_status_t refuseByName(std::string_view function);

class Process final : public protocol::Control, public DebugPort, public TestPort {
 public:
  struct Tools {
    ToolTables& tables;
    Callers& callers;
    ToolLoader loader{tables};
  };

  // `exported` are the library's entry points, which the extension tables hand out.
  Process(Scheduler& scheduler, const ApiEntries& exported, Tools* tools = nullptr)
      : context_(scheduler), exported_(exported), tools_(tools) {
    scheduler.onCatchUp = [this] { catchUpWithSignalHandlers(); };
    scheduler.isMidway = [this] {
      return changingState_ || (runtime_ && !runtime_->unfinishedWork().empty());
    };
  }

  Word call(const Function& function, const Args& args, Caller caller = {});
  // The same as call() for hsa_executable_symbol_get_info, but quicker. HIP makes N * N such calls to load N
  // kernels.
  Word querySymbol(Word symbol, Word attribute, Word value, const Caller& caller);
  // `arguments` are those of the C function.
  Word callBatch(const Function& function, const Args& arguments, Caller caller = {});
  // Null unless a test has set one.
  const Hook* hookOf(FunctionId function) const { return hooks_[indexOf(function)]; }

  // Called under the runtime lock with what --check has found.
  std::function<void(const protocol::ProcessResult&)> onFindings;
  // For the very end of the process, when its destructors have run.
  void finishChecksAtExit();

  std::function<void()> onBeginSchedule;
  bool beginsAtLoad = false;
  // Does the part of hsa_init that is the same in every schedule, so that forked runs need not repeat it.
  void prepare();

  // Reports the recorded work that the program has not done, if it is played back.
  void endPlayback();

  // For the child of a fork, while it has one thread.
  void noteFork() { isInherited_ = runtime_ != nullptr; }
  // Whether the runtime was started by a process of which this one is a fork.
  bool isInherited() const { return isInherited_; }

  // The caller must hold the runtime lock.
  Context& context() { return context_; }
  const Callers::Ranges& toolCode() const { return tools_->callers.toolCode(); }
  std::vector<RunningKernel> listKernels() const;
  protocol::HangSnapshot takeSnapshot();

  // Control, for the replay engine.
  void setMachine(const trace::Machine& machine) override { locked()->machine_ = machine; }
  void setScript(const protocol::Script& script) override { locked()->context_.setScript(script); }
  protocol::Launch* launch() override { return &launch_; }
  void beginSchedule() override {
    if (onBeginSchedule) onBeginSchedule();
  }
  bool callsAreWatched() override;
  void actFor(trace::EventId event, Origin origin) override;
  std::uint32_t threadNumber() override { return locked()->context_.scheduler().currentThreadNumber(); }
  void number(Word handle, Word ordinal) override;
  void labelPacket(Word queue, Word position, const trace::PacketLabel& label) override;
  void holdPacket(Word queue, const trace::PacketLabel& packet, bool isTaken) override;
  void markRival(Word queue, const trace::PacketLabel& packet) override;
  void holdCopy(Word signal) override;
  void timePacket(Word queue, const trace::PacketLabel& packet, Nanoseconds duration) override;
  void timeCopy(Word signal, Nanoseconds duration) override;
  void overlapCopy(trace::EventId entry, trace::EventId returned) override;
  void raise(const protocol::RecordedGpuFault& recorded) override;
  void awaitStall(bool hasNoRemedy = false) override { locked()->context_.awaitStall(hasNoRemedy); }
  void interrupt() override { locked()->context_.interrupt(); }
  protocol::HangSnapshot snapshot() override { return locked()->takeSnapshot(); }
  void whileStill(const std::function<void()>& function) override;
  std::optional<protocol::Violation> violation() override { return locked()->context_.violation(); }
  Word digest() override { return locked()->context_.counters().digest; }
  Word dispatches() override { return locked()->context_.counters().dispatches; }

  // DebugPort, for the mock dbgapi.
  const RocrVersion& toolAbi() override { return locked()->abiOfTools(); }
  void announceDebugger() override { locked()->context_.debugger().isAnnounced = true; }
  bool attach(int notifier) override;
  void detach() override { locked()->context_.debugger().detach(); }
  std::vector<RunningKernel> runningKernels() override { return locked()->listKernels(); }
  std::vector<DebuggedCode> loadedCode() override;
  void applyStops(const DebuggerStops& stops) override { locked()->context_.debugger().applyStops(stops); }
  void releaseException(Word kernel, bool delivered) override {
    locked()->context_.debugger().release(kernel, delivered);
  }

  // TestPort, for the test kit.
  void addTool(OnLoad* onLoad, void (*onUnload)()) override { tools_->loader.add(onLoad, onUnload); }
  void setHook(FunctionId function, Hook hook) override {
    hooks_[indexOf(function)] = hook ? &allHooks_.emplace_back(std::move(hook)) : nullptr;
  }
  void addFault(const protocol::Fault& fault) override { locked()->context_.faults().add(fault); }
  void onCompletion(std::function<void(const Completion&)> function) override {
    locked()->context_.test().onCompletion = std::move(function);
  }
  void addKernel(TestKernel kernel) override {
    locked()->context_.test().kernels.push_back(std::move(kernel));
  }
  void holdDevice(bool holds) override { locked()->context_.test().holdDevice(holds); }
  bool stepDevice() override { return locked()->context_.test().step(); }
  void holdHandlers(bool holds) override { locked()->context_.test().holdHandlers(holds); }
  void settle() override { locked()->context_.test().settle(); }
  bool isInitialized() override { return locked()->runtime_ != nullptr; }
  std::vector<LiveObject> liveObjects() override;

 private:
  // Access to the process under the runtime lock. A temporary holds the lock to the end of its statement.
  struct Locked {
    Process* operator->() const { return process; }

    Process* process;
    RuntimeLock lock;
  };
  Locked locked() { return {this, RuntimeLock(context_.scheduler())}; }

  // The version whose tables the tools get, or will get.
  const RocrVersion& abiOfTools() const;
  Word callWithLock(const Function& function, const Args& args, const Caller& caller);
  Word dispatch(const Function& function, const Args& args);
  Word callWithoutLock(const Function& function, const Args& args);
  void catchUpWithSignalHandlers();
  void checkUseAfterFork(const Function& function, const Args& args);
  void checkBefore(const Function& function, const Args& args);
  Word refuse(const Function& function, const Args& args, hsa_status_t status);
  PacketProcessor* processorOf(Word queue) const;
  void readRecordings();
  Word invoke(Runtime& runtime, const Function& function, const Args& args);
  void startChecks();
  void finishChecks();
  void initialize();
  void shutDown();

  Context context_;
  const ApiEntries& exported_;
  Tools* const tools_;
  std::array<const Hook*, kFunctionIdLimit> hooks_{};
  std::list<Hook> allHooks_;  // Another thread may be in one that has been replaced.
  const Bindings bindings_;
  protocol::Launch launch_;
  std::optional<trace::Machine> machine_;  // If none is set, the launch's.
  std::optional<std::pair<Word, trace::Machine>> prepared_;
  std::unique_ptr<Runtime> runtime_;  // Null unless the runtime is initialised.
  std::shared_ptr<Playback> playback_;
  unsigned initializations_ = 0;
  bool changingState_ = false;  // During hsa_init and hsa_shut_down, over which ROCr holds a lock.
  bool isInherited_ = false;
  std::shared_ptr<MissingResults> missingResults_;
  std::vector<LiveObject> leftAtShutDown_;
  CallSite shutDownBy_;  // The call that ended the last runtime.
  Word calls_ = 0;
  unsigned callsInProgress_ = 0;
  // Runtimes that were shut down during another thread's call, which may still be using them.
  std::vector<std::unique_ptr<Runtime>> retired_;
};

}  // namespace hsareplay::mock
