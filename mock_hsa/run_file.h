// A file in memory that a supervisor shares with every process of its command. It holds the script, where
// to send notices, and a tally for each process, which is there to be read however the process ends.
#pragma once

#include <atomic>

#include "mock_hsa/screening.h"
#include "mock_hsa/wire.h"
#include "trace/file.h"

namespace hsareplay::mock {

// Its path.
inline constexpr const char* kRunVariable = "HSAREPLAY_RUN";

class RunFile {
 public:
  // The supervisor's side. With `replays`, the engine in the process judges the run. Throws Error.
  static RunFile create(const Script& script, const std::string& socket, bool replays);
  const std::string& path() const { return file_.name(); }
  // The digests are added up, so that processes may start in any order.
  Tally total() const;

  void clearTallies() const;

  Screening& screening() const { return layout().screening; }

  // A process's side. Nothing if it has no supervisor, or none any more.
  static std::optional<RunFile> open();
  Script script() const;
  bool replays() const { return layout().replays; }
  // Null when there are too many processes.
  Tally* claimTally() const;
  // Returns when the supervisor has finished with this process. False if it is gone.
  bool tell(const Notice& notice) const;
  // Safe in a signal handler.
  void tell(const Crash& crash) const { send(trace::bytesOf(std::span(&crash, 1))); }

 private:
  struct Layout {
    std::array<char, 64> socket{};
    bool replays = false;
    Screening screening;
    Word scriptBytes = 0;  // They follow.
    std::atomic<Word> claimed{0};
    std::array<Tally, std::size_t{1} << 16> tallies;
  };

  explicit RunFile(trace::File file);
  bool send(trace::Bytes bytes) const;
  Layout& layout() const { return *reinterpret_cast<Layout*>(mapping_.start()); }

  trace::File file_;
  trace::Mapping mapping_;
};

}  // namespace hsareplay::mock
