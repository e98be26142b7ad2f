// What the players of all threads share.
#pragma once

#include "protocol/process_result.h"
#include "replay/backend.h"
#include "replay/play/stand_in_memory.h"
#include "replay/play/step_board.h"
#include "replay/real/real_machine.h"

namespace hsareplay::replay {

// Thrown by a player, and ends the replay.
struct Mismatch {
  EventId entry{};
  protocol::Divergence divergence;  // Its event holds the recorded value. The call's text is added later.
};

inline Mismatch mismatchAt(const Step& step, std::string field, std::string recorded, std::string replayed) {
  const Function* function = findFunction(step.function);
  return {step.event,
          {step.outcome.returned ? step.outcome.event : step.event, step.thread,
           function != nullptr ? std::string(function->name) : "", "", std::move(field), std::move(recorded),
           std::move(replayed)}};
}

struct ReplaySession {
  // The index of the program's first slot: in the live queue, and as a report gives it.
  struct QueueStart {
    Word live = 0;
    Word reported = 0;
  };

  // A signal, or a range of memory, that the rank shares.
  struct Share {
    ObjectPtr object;
    Word live = 0;
    Word size = 0;
    Word offset = 0;
  };

  Backend backend;
  const Survey& survey;
  StepBoard& board;
  Peers& peers;
  StandInMemory memory{};
  std::optional<RealMachine> real{};
  std::atomic<std::uint64_t> dispatches{0};
  std::atomic<std::uint64_t> comparedResults{0};
  std::atomic<std::uint64_t> unsafePackets{0};
  std::atomic<std::uint64_t> suppliedValues{0};
  std::atomic<std::uint64_t> standIns{0};
  std::atomic<std::uint64_t> otherInstallation{0};
  std::atomic<bool> hasShiftedQueues{false};  // Until then, `queueStarts` is not kept.
  // A step that the recording was stuck in, and that replay got past.
  std::atomic<const Step*> escaped{nullptr};

  std::mutex mutex{};
  // The runtime may refer to code for as long as it likes.
  std::list<Buffer> code{};
  // By the runtime's numbers for them: the recorded thread that each stands for.
  std::map<std::uint32_t, ThreadId> players{};
  std::map<Word, QueueStart> queueStarts{};  // By live handle.
  // By live handle or address, and key. A mapping has the key 0 here, and its object's in a snapshot.
  std::map<std::pair<Word, Word>, Share> shares{};
  protocol::CallSite stuckCallback{};  // Set once the recorded handler thread is in one that it never left.
  std::optional<protocol::HangSnapshot::Handler> stuckHandler{};  // That callback's, if it has a signal.

  // The live value for a place in a step's arguments.
  Word liveValueOf(const Patch& patch) {
    return patch.object ? patch.object->live + patch.amount : memory.scratch(patch.amount);
  }
};

}  // namespace hsareplay::replay
