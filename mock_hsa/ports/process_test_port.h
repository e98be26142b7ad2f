#pragma once

#include <array>
#include <functional>
#include <list>
#include <utility>

#include "mock_hsa/process/process.h"

namespace hsareplay::mock {

class ProcessTestPort final : public TestPort {
 public:
  // For each function id; null for none.
  using Hooks = std::array<const Hook*, kFunctionIdLimit>;

  ProcessTestPort(Process& process, ToolLoader& tools, Hooks& hooks)
      : process_(process), tools_(tools), hooks_(hooks) {}

  void addTool(OnLoad* onLoad, void (*onUnload)()) override { tools_.add(onLoad, onUnload); }
  void setHook(FunctionId function, Hook hook) override {
    hooks_[indexOf(function)] = hook ? &allHooks_.emplace_back(std::move(hook)) : nullptr;
  }
  void addFault(const protocol::Fault& fault) override { locked()->context().faults().add(fault); }
  void onCompletion(std::function<void(const Completion&)> function) override {
    locked()->context().test().onCompletion = std::move(function);
  }
  void holdDevice(bool holds) override { locked()->context().test().holdDevice(holds); }
  bool stepDevice() override { return locked()->context().test().step(); }
  void holdHandlers(bool holds) override { locked()->context().test().holdHandlers(holds); }
  void settle() override { locked()->context().test().settle(); }
  bool isInitialized() override { return locked()->runtime() != nullptr; }

 private:
  LockedProcess locked() { return LockedProcess(process_); }

  Process& process_;
  ToolLoader& tools_;
  Hooks& hooks_;
  std::list<Hook> allHooks_;  // Another thread may be in one that has been replaced.
};

}  // namespace hsareplay::mock
