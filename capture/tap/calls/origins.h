// Whose code made a call. A tool's and ROCr's own calls cross the API table just as the program's do, and
// only the address that they come from tells them apart.
#pragma once

#include "capture/tap/thread_log.h"
#include "rocm/api/table_layout.h"

namespace hsareplay::capture {

class Origins {
 public:
  // The runtime is the library that holds `table`.
  explicit Origins(const RootTable* table);

  // A tool is any other library that defines OnLoad or rocprofiler_configure, or holds one of these wrappers.
  void findTools(const std::vector<Word>& wrappers);

  bool isRuntime(Word address) const { return contains(runtime_, address); }

  Origin of(const ThreadLog& log, Word caller) const {
    // ROCr's exports may reach the table by a call or a jump, so its address proves nothing by itself.
    if (log.insideCall) return contains(runtime_, caller) ? Origin::Runtime : Origin::Tool;
    for (const fb::ModuleT& tool : tools_) {
      if (contains(tool, caller)) return Origin::Tool;
    }
    return log.origin;
  }

  // For a call whose return address is in the runtime: the code outside that called one of its exports, if
  // any. Otherwise, and for any other call, `caller`. It unwinds the stack.
  Word behindExport(Word caller) const;

  // Whether a call comes from a POSIX signal handler that has interrupted the work on another call.
  [[gnu::always_inline]] bool interrupts(const ThreadLog& log, Word caller) const {
    return log.isWriting || ((log.insideCall || log.probing) && isSignalHandlers(caller));
  }

  const fb::ModuleT& runtime() const { return runtime_; }
  const std::vector<fb::ModuleT>& tools() const { return tools_; }

 private:
  bool isSignalHandlers(Word caller) const;

  static bool contains(const fb::ModuleT& module, Word address) {
    return address >= module.start && address < module.end;
  }

  fb::ModuleT runtime_;
  fb::ModuleT own_;
  std::vector<fb::ModuleT> tools_;
};

}  // namespace hsareplay::capture
