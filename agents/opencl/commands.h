// Enqueued commands, from the call until the device's times are known.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "agents/files/atp_file.h"
#include "agents/opencl/queues.h"

namespace hsareplay::agents::opencl {

struct Command {
  // All 0 unless it completed and the runtime had its times.
  struct Times {
    Nanoseconds queued = 0;
    Nanoseconds submitted = 0;
    Nanoseconds started = 0;
    Nanoseconds ended = 0;
  };

  // For a call that succeeded and has an event. Takes a reference to that.
  Command(const Runtime& runtime, const Call& call, std::shared_ptr<const Queue> queue);

  std::shared_ptr<const Queue> queue;
  cl_event event;
  cl_command_type type;
  Nanoseconds callStart;
  Nanoseconds callEnd;
  Word thread = 0;  // 0 if the call is not in the files.
  AtpFile::Extras extras;
  Times times;

  Word kernel = 0;
  std::string kernelName;
  std::string globalSize;  // With commas.
  std::string localSize;   // Empty if the runtime chooses.
  std::optional<Word> bytes;
};

// Guarded by the agent's lock.
class PendingCommands {
 public:
  enum class Depth : std::uint8_t { Oldest, All };

  PendingCommands(const Runtime& runtime, std::mutex& agentMutex)
      : runtime_(runtime), agentMutex_(agentMutex) {}

  void add(Command command);
  std::size_t size() const { return size_; }
  // Whether enough commands have been added since the last poll to spread the cost of another.
  bool isDue() const { return size_ >= due_; }

  // The finished commands, by start time. Releases the lock meanwhile, and returns none while another thread
  // polls. With `Oldest`, even an out-of-order queue is polled only up to its first unfinished command.
  std::list<Command> takeFinished(Depth depth);
  // Removes all commands, without calling the runtime.
  std::list<Command> takeAll();

 private:
  static constexpr std::size_t kFewestDue = 256;

  // Whether the command has finished. If it has, reads its times and releases its event.
  bool isOver(Command& command) const;
  // Moves a command's times onto the host's clock. Its first stamp was taken during its enqueue call, so each
  // command bounds the offset between the clocks. The estimate starts at the first lower bound, and moves
  // only as far as later bounds force it, which also follows drift.
  void toHostClock(Command& command);

  const Runtime& runtime_;
  std::mutex& agentMutex_;
  std::map<Word, std::list<Command>> waiting_;  // By queue.
  std::map<Word, std::int64_t> clockOffsets_;   // By device.
  std::size_t size_ = 0;
  std::size_t due_ = kFewestDue;
  bool isPolling_ = false;
};

}  // namespace hsareplay::agents::opencl
