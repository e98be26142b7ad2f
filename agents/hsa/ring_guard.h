// Keeps an intercept queue moving when the hardware's ring beneath it is full, without making any of the
// program's threads wait: the ring may be waiting for something that the submitting thread is yet to do.
//
// A program's read index moves when a packet is handed to the tools, and tools add packets, so that ring can
// fill up whatever the program does. No tool can read its index. So a checkpoint goes in now and then. It
// has no barrier bit, which would keep kernels from overlapping:
//
//     [barrier -> a signal of its own]  [barrier on that signal -> a watcher's bell]
//
// - Since version 6, ROCr parks what does not fit, and goes on from its handler thread. The program may have
//   blocked that thread, so the watcher rings the doorbell as well: at each checkpoint, and a few
//   times after it, since the read index may trail a completion.
// - An older ROCr aborts when it has to park a second packet. It takes packets only up to the write index, so
//   the guard lowers that index, and raises it as room comes. The packets wait in the program's own ring, and
//   the guard answers the program's calls on the index meanwhile.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include <memory_resource>
#include <vector>

#include "agents/hsa/signal_pool.h"
#include "agents/hsa/watcher.h"
#include "agents/hsa/write_index.h"
#include "rocm/aql.h"

namespace hsareplay::agents {

using Packets = std::pmr::vector<AqlPacket>;

// The most that one packet is taken to become. The counter and trace agents together make up to 25 on gfx8.
inline constexpr Word kLargestRewrite = 32;

// A method is called with the agent's lock held, unless it says otherwise. Only the constructor can throw.
class RingGuard {
 public:
  RingGuard(const ApiEntries& api, const hsa_queue_t& queue, Watcher& watcher);

  static bool holdsPackets(const ApiEntries& api) {
    return api[FunctionId::hsa_amd_vmem_address_reserve] == nullptr;
  }
  // False if the runtime had no signals left.
  bool isUsable() const { return isUsable_; }

  // These are for the intercept handler. `out` must have the capacity for a checkpoint.
  void addCheckpointIfDue(Packets& out);
  void noteWritten(Word packets) { written_ += packets; }
  void noteHandedOver(Word lastIndex);

  // Makes the program's call, and needs no lock.
  Word accessWriteIndex(const Function& function, const Args& args) {
    return writeIndex_.access(function, args);
  }
  // Makes the program's call, and releases the lock meanwhile.
  void ring(Watcher::Lock& lock, const Function& store, Word value);

  // For a POSIX signal handler, which cannot have the lock. Has the runtime take the packets up to `value`,
  // which no agent's code then sees. Returns false, and does nothing, if that could block or abort.
  bool ringUnfollowed(Word value);
  // For the intercept handler, without the lock. Whether it must pass those packets on as they are.
  bool takeUnfollowed(Word first, Word count);

  // For the watcher, whose next sleep it may shorten. It releases the lock meanwhile.
  void resume(Watcher::Lock& lock, Watcher::Sleep& sleep);

  // The threads that are in the runtime's doorbell, which may be long after their packets have completed.
  std::size_t ringers() const { return ringers_; }
  // Call this after the queue is destroyed.
  void release();

 private:
  struct Checkpoint {
    Word place = 0;
    Word signal = 0;
  };

  Checkpoint& checkpoint(Word number) { return checkpoints_.at(number % checkpoints_.size()); }
  // An upper bound of the slots in use, with the packets that are parked.
  Word filled() const { return written_ + unfollowed_ - consumed_; }
  bool mayHaveParked() const { return filled() >= size_ - size_ / 8; }
  void retry(Watcher::Lock& lock, Watcher::Sleep& sleep);
  void readCheckpoints();
  Word room();
  Word nextIndex() const;
  bool hasPacketReady() const;
  void storeToDoorbell(const Function& store, Word value);
  void ringRuntime(Watcher::Lock& lock, const Function& store, Word value);
  void handOver(Watcher::Lock& lock, const Function& store, std::optional<Word> rung);

  const ApiEntries& api_;
  const amd_queue_t& queue_;
  const Word size_;
  Watcher& watcher_;
  const Word bell_;
  SignalPool pool_{api_, SignalPool::Use::Polled};
  bool isUsable_ = false;

  // In the hardware's ring.
  Word written_ = 0;
  std::atomic<Word> unfollowed_{0};  // Not yet counted in written_.
  Word consumed_ = 0;
  Word lastCheckpoint_ = 0;
  std::array<Checkpoint, 128> checkpoints_{};  // Those that are added and not passed.
  Word added_ = 0;
  Word passed_ = 0;
  Word lastPassedSignal_ = 0;  // Its second barrier may still have to read it.

  // While the runtime may have parked packets.
  struct Retries {
    Word passed = 0;  // The checkpoints at the last retry.
    Nanoseconds pause = 0;
    Nanoseconds due = 0;
  };
  std::optional<Retries> retries_;

  // In the program's ring.
  Word handedOver_ = 0;
  WriteIndex writeIndex_{api_, toWord(&queue_)};
  std::atomic<Word> endOfUnfollowed_{0};
  bool isHandingOver_ = false;
  bool isRungAgain_ = false;
  std::atomic<bool> lacksRoom_{false};
  std::size_t ringers_ = 0;
  std::atomic<unsigned> inDoorbell_{
      0};  // Unlike a ringer, such a thread is not waiting to get the lock back.
};

}  // namespace hsareplay::agents
