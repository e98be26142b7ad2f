// Another process that has stopped making progress, looked at from outside: its symbols, its threads' stacks,
// and who holds the locks that they sleep on. Whatever the system does not allow is left empty.
#pragma once

#include <set>

#include "diagnosis/process_view.h"
#include "os/symbols/inspected_process.h"
#include "os/symbols/python_frames.h"
#include "protocol/hang_snapshot.h"

namespace hsareplay::diagnosis {

class LiveProcess final : public ProcessView {
 public:
  explicit LiveProcess(pid_t pid) : process_(linkedLibdw(), pid) {}

  std::string variableAt(Word address) const override;
  std::vector<Symbolizer::SourceFrame> pythonFramesOf(std::int32_t tid) const override;

  // Every thread that the kernel knows, numbered 0.
  std::vector<HostThread> threads() const;
  // Turns a system call into a timed sleep, or a wait for a lock or for a thread's end, where that can be
  // told.
  void explainSleeps(std::vector<protocol::HangSnapshot::Thread>& threads) const;

 private:
  Place placeAt(Word address) const override { return hsareplay::placeAt(process_.symbols(), address); }
  std::vector<Word> stackOf(std::int32_t tid) const override;

  InspectedProcess process_;
  mutable std::map<std::int32_t, std::vector<Word>> stacks_;
  mutable std::set<Word> interpreterLocks_;
  mutable std::optional<PythonFrames> python_;
};

}  // namespace hsareplay::diagnosis
