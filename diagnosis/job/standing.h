// Where one process stands at the end: what it waits for that another process could give, and what it has
// given. It is all that the diagnosis of a job keeps of a snapshot.
#pragma once

#include "diagnosis/graph/finding.h"
#include "rocm/hip/collectives.h"

namespace hsareplay::diagnosis {

struct Standing {
  enum class Activity : std::uint8_t {
    Unknown,
    Working,  // It made progress within the last second.
    Silent,   // It made none, but by itself it proves no hang.
    Hung,
  };
  enum class Awaits : std::uint8_t {
    Itself,      // The cause lies within the process, whatever the others do.
    Kernel,      // A kernel or a copy of the program's that does not end.
    Unknown,     // Something that nothing in the process will do. Plain shared memory looks like this.
    Collective,  // RCCL, in the call `awaitedCall` if that is known.
    Shared,      // One of `awaitedKeys`.
    Child,
    Mpi,
  };
  // When a trace ends.
  struct Moment {
    std::uint32_t clock = 0;  // Traces with the same one, if it is not 0, share `monotonic`.
    Nanoseconds monotonic = 0;
    Nanoseconds calendar = 0;
  };

  Activity activity = Activity::Unknown;
  Awaits awaits = Awaits::Unknown;
  Nanoseconds silence = 0;
  std::optional<Moment> end{};
  bool endsWithJob = false;  // The recorder ended the process, or was stopped itself.

  std::string where{};  // " in hipStreamSynchronize(stream 1) at model.hip:58", or empty.
  std::string stack{};  // That thread's frames on one line, from its call outwards.
  std::string work{};   // The work that holds it up or is unfinished: "kernel solve_step", or empty.
  std::vector<Brief::Line> workLines{};
  std::string lastKernel{};  // "solve_step, launched at model.hip:41", or empty.
  // What a search for the process that differs compares. Each list has the most telling phrase first.
  std::vector<std::string> traceTraits{};
  std::vector<std::string> waitTraits{};

  Word awaitedCall = 0;
  std::vector<CollectiveCall> collectives{};  // By their numbers.
  std::map<Word, std::string> sites{};        // Of those: " at model.hip:41", or empty.

  std::vector<Word> awaitedKeys{};
  std::string awaitedObject{};  // "the shared signal#3"
  bool knowsAwaitedKey = true;  // Otherwise they are all the keys that it could be.
  std::vector<Word> heldKeys{};
  std::vector<Word> keysToWrite{};  // By unfinished work.

  void setCollectives(std::vector<CollectiveCall> calls, const Wording& words);
  // Null if the call is no longer kept.
  const CollectiveCall* callNumbered(Word number) const;
};

Standing standingOfHang(const protocol::HangSnapshot& snapshot, const Wording& words, const WaitGraph& graph,
                        const Finding& finding);
Standing standingOfSilence(const protocol::HangSnapshot& snapshot, const Wording& words);

}  // namespace hsareplay::diagnosis
