// A scene's threads, calls and host objects, in the words of a finding.
#pragma once

#include "replay/diagnosis/live_process.h"

namespace hsareplay::replay {

class Wording {
 public:
  // `live` may be null.
  Wording(const trace::Scene& scene, const LiveProcess* live);

  std::string thread(std::uint32_t number) const;

  // "by the tool in hsa_signal_create on thread 0, event 12, from create() in libtool.so"
  std::string deed(const trace::Deed& deed) const;
  // " in create at tool.cpp:12", or empty.
  std::string placeOf(const trace::Deed& deed) const;
  // "it is in hsa_signal_wait_scacquire(...), event 12"
  std::string call(const trace::Scene::Thread& thread) const;
  // "is in the tool's hsa_signal_wait_scacquire, inside hsa_shut_down"
  std::string briefCall(const trace::Scene::Thread& thread) const;

  // "the mutex tool::gLock"
  std::string hostObject(const trace::HostThread& thread) const;
  // ", in flush at tool.cpp:12 in libtool.so", or empty.
  std::string placeOfWait(const trace::Scene::Thread& thread) const;
  // Whose code it is that waits on the host.
  trace::Origin originOfWait(const trace::Scene::Thread& thread) const;
  // Whether its backtrace is known, and has no code of a tool's.
  bool isOutsideTools(const trace::Scene::Thread& thread) const;

  const std::vector<LiveProcess::Frame>& backtrace(std::uint32_t thread) const;

 private:
  bool isToolCode(trace::Word address) const;
  std::string whenAndWhere(const trace::Deed& deed) const;
  std::optional<LiveProcess::Frame> waitingFrame(const trace::Scene::Thread& thread) const;

  const trace::Scene& scene_;
  const LiveProcess* live_;
  std::map<std::uint32_t, std::vector<LiveProcess::Frame>> backtraces_;
  std::map<trace::Word, std::size_t> hostObjects_;  // Numbered, as their addresses differ from run to run.
};

}  // namespace hsareplay::replay
