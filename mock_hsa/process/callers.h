// Tells whether the program or a tool made a call that reaches the runtime. Tools wrap the API table, so the
// program's calls and a tool's own both arrive from the tool's code.
//
// An export notes the call as it goes by. If the same function then arrives with the same first argument,
// the tools have only passed it on. Anything else that comes through the table is a tool's.
#pragma once

#include <atomic>

#include "protocol/hang_snapshot.h"

namespace hsareplay::mock {

struct Caller {
  Word address = 0;
  bool isTool = false;
  Word passedOnAt = 0;
};

class Callers {
 public:
  using Ranges = std::vector<std::pair<Word, Word>>;

  // `libraries` are handles from dlopen.
  void setTools(const std::vector<void*>& libraries);
  const Ranges& toolCode() const { return *toolCode_; }

  // `isWrapped` unless the export jumps straight to the runtime.
  void atExport(FunctionId function, Word address, Word firstArgument, bool isWrapped) {
    if (isWrapped || hasTools_.load(std::memory_order_relaxed)) noteExport(function, address, firstArgument);
  }
  Caller atRuntime(const Function& function, Word address, Word firstArgument) const {
    return hasTools_.load(std::memory_order_relaxed) ? matchExport(function, address, firstArgument)
                                                     : Caller{address};
  }

  // Tools replace the completion signals of copies. `args` are those of the exported C function.
  void noteCopies(const Function& function, Word address, const Args& args) const;
  // The program's signal for the next of the thread's copies that a tool passes on, or 0.
  static Word takeCompletion();
  // The program's latest call that went to the tools on this thread. It may have returned.
  static protocol::CallSite latestExport();

 private:
  void noteExport(FunctionId function, Word address, Word firstArgument);
  Caller matchExport(const Function& function, Word address, Word firstArgument) const;
  bool isInTool(Word address) const;

  static constinit inline const Ranges kNone;
  // Replaced and never freed, as a tool's threads may already be calling.
  std::atomic<const Ranges*> toolCode_{&kNone};
  // Until some tool has been loaded or has wrapped a function, every call is the program's and needs no note.
  std::atomic<bool> hasTools_{false};
};

}  // namespace hsareplay::mock
