// A file in memory that a supervisor shares with every process of its command. It holds the script, where
// to send notices, and a tally for each process, which is there to be read however the process ends.
#pragma once

#include <atomic>

#include "os/file.h"
#include "protocol/fork_server.h"
#include "protocol/wire.h"

namespace hsareplay::protocol {

// Its path.
inline constexpr const char* kRunVariable = "HSAREPLAY_RUN";

class RunFile {
 public:
  // The supervisor's side. With `replays`, the engine in the process judges the run. Throws Error.
  static RunFile create(const Script& script, const std::string& socket, bool replays);
  const std::string& path() const { return file_.name(); }
  // The digests are added up, so that processes may start in any order.
  RunCounters total() const;

  void clearCounters() const;

  ForkServerState& forkServer() const { return layout().forkServer; }

  // A process's side. Nothing if it has no supervisor, or none any more.
  static std::optional<RunFile> open();
  Script script() const;
  bool replays() const { return layout().replays; }
  // Null when there are too many processes.
  RunCounters* claimCounters() const;
  // Returns when the supervisor has finished with this process. False if it is gone.
  bool tell(const ProcessResult& notice) const;
  // Safe in a signal handler.
  void tell(const Crash& crash) const { send(bytesOf(std::span(&crash, 1))); }

 private:
  struct Layout {
    std::array<char, 64> socket{};
    bool replays = false;
    ForkServerState forkServer;
    Word scriptBytes = 0;  // They follow.
    std::atomic<Word> claimed{0};
    std::array<RunCounters, std::size_t{1} << 16> processCounters;
  };

  explicit RunFile(File file);
  bool send(Bytes bytes) const;
  Layout& layout() const { return *reinterpret_cast<Layout*>(mapping_.start()); }

  File file_;
  Mapping mapping_;
};

}  // namespace hsareplay::protocol
