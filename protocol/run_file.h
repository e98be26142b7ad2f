// A file in memory that a supervisor shares with every process of its command. One variable names it.
//
//   header | the supervisor's socket | a folder's name | fork server | counters of each process | Launch |
//   schedule
//
// The counters can be read however a process ends. A ProcessResult goes to the socket, so that the process
// can hold still until the supervisor has inspected it.
#pragma once

#include <atomic>
#include <climits>
#include <memory>

#include "os/file.h"
#include "os/temporary_folder.h"
#include "protocol/fork_server.h"
#include "protocol/launch.h"
#include "protocol/process_result.h"
#include "protocol/run_file_header.h"
#include "protocol/stall_board.h"

namespace hsareplay::protocol {

// By this name the mock knows a descriptor for one of its dmabufs.
inline constexpr const char* kSharedBuffersLabel = "hsareplay-shared-buffers";

class RunFile {
 public:
  // The supervisor's side. With no schedule, the run is free. Throws Error.
  static RunFile create(const Launch& launch, const std::optional<Schedule>& schedule, bool recordsDecisions,
                        const std::string& socket);
  const std::string& path() const { return file_.name(); }
  // Null for a free run.
  ScheduleFile* schedule() const;
  // The digests are added up, so that processes may start in any order.
  RunCounters total() const;
  // In the order in which they were claimed. A process that calls exec claims another.
  std::span<const RunCounters> processCounters() const;
  void clearCounters() const;
  // From all that one connection to the socket carried. Throws Error if that is incomplete.
  static ProcessResult resultIn(Bytes bytes);

  ForkServerState& forkServer() const { return layout().forkServer; }
  JobCounters& jobCounters() const { return layout().jobCounters; }
  StallBoard& stallBoard() const { return layout().stallBoard; }
  // A path at which the command's processes may make a folder. It goes when the supervisor's RunFile does.
  const char* scratchFolder() const { return layout().scratchFolder.data(); }
  // The paths of two more files in memory, which start empty and which clearCounters() empties again. One
  // holds what the processes share through the mock, and in the other the engines of a job's replay meet.
  const char* sharedBuffers() const { return layout().sharedFiles[0].data(); }
  const char* replayBoard() const { return layout().sharedFiles[1].data(); }
  bool isScheduled() const { return layout().header.scheduleBytes != 0; }

  // A process's side. Nothing if it has no supervisor. Throws Error if the supervisor is gone, or is of
  // another version.
  static std::optional<RunFile> open();
  // In a replayed job, that of the calling process.
  Launch launch() const;
  // For the processes that start from now on. Throws Error.
  void setLaunch(const Launch& launch) const;
  // Null when there are too many processes.
  RunCounters* claimCounters() const;
  // Returns when the supervisor has finished with this process. False if the supervisor is gone.
  bool tell(const ProcessResult& result) const;
  // Safe in a signal handler.
  void tell(const Crash& crash) const { send(kCrashMark, bytesOf(std::span(&crash, 1))); }

 private:
  struct Layout {
    RunFileHeader header;
    std::array<char, 64> socket{};
    std::array<char, PATH_MAX> scratchFolder{};
    std::array<std::array<char, 64>, 2> sharedFiles{};
    ForkServerState forkServer;
    JobCounters jobCounters;
    StallBoard stallBoard;
    std::atomic<Word> claimed{0};
    std::array<RunCounters, std::size_t{1} << 16> processCounters;
  };

  // A message begins with a word: the size of the encoded result, or this mark.
  static constexpr Word kCrashMark = ~Word{0};

  RunFile(File file, std::size_t size);
  bool send(Word first, Bytes rest) const;
  Layout& layout() const { return *reinterpret_cast<Layout*>(mapping_.start()); }

  File file_;
  Mapping mapping_;
  std::unique_ptr<TemporaryFolder> scratch_;
  std::vector<File> sharedFiles_;
};

}  // namespace hsareplay::protocol
