// A snapshot's threads, calls and host objects, in the words of a finding.
#pragma once

#include "diagnosis/process_view.h"
#include "protocol/hang_snapshot.h"

namespace hsareplay::diagnosis {

// Either may be null. A replay has both: the tools' code is live, and the program's is in the trace.
struct Views {
  const ProcessView* live = nullptr;
  const ProcessView* recorded = nullptr;
};

class Wording {
 public:
  Wording(const protocol::HangSnapshot& snapshot, Views views);

  std::string thread(std::uint32_t number) const;

  // "by the tool in hsa_signal_create on thread 0, event 12, from create() in libtool.so"
  std::string site(const protocol::CallSite& site) const;
  // " in create at tool.cpp:12", or empty.
  std::string placeOf(const protocol::CallSite& site) const { return placeAfter(" in ", site.caller); }
  // "it is in hsa_signal_wait_scacquire(...), event 12"
  std::string call(const protocol::HangSnapshot::Thread& thread) const;
  // "is in the tool's hsa_signal_wait_scacquire, inside hsa_shut_down"
  std::string briefCall(const protocol::HangSnapshot::Thread& thread) const;

  // "the mutex tool::gLock"
  std::string hostObject(const HostThread& thread) const;
  // ", in flush at tool.cpp:12 in libtool.so", or empty.
  std::string placeOfWait(const protocol::HangSnapshot::Thread& thread) const;
  // Whether the program, a tool or the runtime made the host wait.
  trace::Origin originOfWait(const protocol::HangSnapshot::Thread& thread) const;
  // Whether the backtrace shows that HIP or ROCr started the thread for itself, and it runs no callback.
  bool isRuntimes(const protocol::HangSnapshot::Thread& thread) const;
  // Whether a tool started the thread, and it waits in another library, as in a client's callback.
  bool waitsInCallbackOfTool(const protocol::HangSnapshot::Thread& thread) const;
  // Whether the thread's backtrace is known and has no frame in a tool.
  bool isOutsideTools(const protocol::HangSnapshot::Thread& thread) const;

  const std::vector<Frame>& backtrace(std::uint32_t thread) const { return backtraces_.at(thread); }
  const std::vector<Symbolizer::SourceFrame>& pythonFrames(std::uint32_t thread) const {
    return python_.at(thread);
  }
  // Where a call, or the HIP call round it, was made. Its module is empty if that is not known.
  Frame frameOf(const protocol::CallSite& site) const;

 private:
  std::string placeAfter(const char* prefix, Word address) const;
  bool isToolCode(Word address) const;
  std::string whenAndWhere(const protocol::CallSite& site) const;
  std::optional<Frame> waitingFrame(const protocol::HangSnapshot::Thread& thread) const;

  const protocol::HangSnapshot& snapshot_;
  const ProcessView* live_;
  const ProcessView* recorded_;
  std::map<std::uint32_t, std::vector<Symbolizer::SourceFrame>> python_;
  std::map<std::uint32_t, std::vector<Frame>> backtraces_;
  std::map<Word, std::size_t> hostObjects_;  // Numbered, as their addresses differ from run to run.
};

}  // namespace hsareplay::diagnosis
