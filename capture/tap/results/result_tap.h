// Records, for `--with results`, the program's work and what that work hands to the host.
//
// Nothing but time tells a kernel's writes from the host's. A thread that launches a kernel which can reach
// host memory is therefore held: the queue drains, the memory is copied, the kernel runs alone, and the
// memory is compared. Otherwise a flag that the kernel sets and the host clears would leave no trace at all.
// A kernel that outlasts the hold is compared again when the host learns of its end, and those changes are
// marked as late.
//
// A download is read when the host can first learn of its end. The host may poll a destination in pinned
// memory, so that thread is held too.
#pragma once

#include "capture/tap/contents/completion_watch.h"
#include "capture/tap/contents/content_writer.h"
#include "capture/tap/results/thread_gate.h"
#include "capture/tap/results/watched_memory.h"

namespace hsareplay::capture {

class ResultTap {
 public:
  using Step = std::function<void(ThreadLog&)>;
  struct Packet {
    Word queue = 0;
    Word index = 0;
    AqlPacket words;
    bool isHeldBack = false;  // The device cannot have it yet.
    bool canChange = false;   // It can be lent a signal.
  };
  // Either may be empty.
  struct Following {
    Step onComplete;
    Step afterDoorbell;
  };

  ResultTap(const ApiEntries& runtime, fb::Contents wanted, ContentWriter& writer, CompletionWatch& watch)
      : runtime_(runtime), wanted_(wanted), writer_(writer), watch_(watch) {}

  void start();
  void onSymbol(ThreadLog& log, Word executable, const fb::SymbolT& symbol,
                const std::shared_ptr<const KernelMetadata>& metadata);

  // Returns what to do when the call's completion signal says that it has ended.
  Step beforeCall(ThreadLog& log, const Function& function, const Args& args);
  // Whether afterCall will wait for that.
  bool holdsAfterCall();
  void afterCall(ThreadLog& log, const Function& function, const Args& args, Word result);
  void beforeCallback() { gate_.leaveCall(); }
  Following onPacket(ThreadLog& log, const Packet& packet);

 private:
  struct Submitter {
    Word number = 0;
    std::int32_t thread = 0;
    Span span{};
  };
  struct Reservation {
    Word slots = 0;
    Submitter submitter;
  };
  struct Queue {
    std::map<Word, Reservation> reservations;  // By the first index.
    std::vector<Step> awaitingSignal;          // Of packets that have none.
    HoldLimit drainLimit;
  };
  struct Launch;
  struct Copy;

  Submitter submitterOf(Queue& queue, Word index);
  void noteReservation(const Function& function, const Args& args, Word result);
  void writeWork(ThreadLog& log, trace::SubmittedWork& work, const Submitter& submitter);
  void writeResult(ThreadLog& log, fb::ContentT content, std::span<Word> words, std::size_t bytes);
  void warnOnce(bool& hasWarned, std::string_view before, const trace::ProgramKernel& kernel,
                std::string_view after);

  std::shared_ptr<Copy> beginCopy(ThreadLog& log, trace::SubmittedWork work, const Submitter& submitter);
  void endCopy(ThreadLog& log, Copy& copy);
  void holdFor(ThreadLog& log, const Copy& copy);
  void afterCopies(ThreadLog& log, const Function& function, Word result);

  bool haveEarlierPacketsEnded(Word queue, Word index) const;
  void acceptWritesBeforeRelease();
  void forgetQueue(Word queue);
  bool awaitEarlierPackets(Queue& queue, const Packet& packet);
  Following beginLaunch(ThreadLog& log, const Packet& packet, trace::SubmittedWork work,
                        const Submitter& submitter, WatchedMemory::Buffers reached);
  void writeChanges(ThreadLog& log, Launch& launch, Word buffer);
  void endLaunch(ThreadLog& log, Launch& launch);
  void holdFor(ThreadLog& log, const std::shared_ptr<Launch>& launch);

  const ApiEntries& runtime_;
  const fb::Contents wanted_;
  ContentWriter& writer_;
  CompletionWatch& watch_;  // Its lock comes before `mutex_`.
  ThreadGate gate_;
  HoldLimit copyLimit_;

  std::mutex mutex_;
  trace::WorkReader reader_;
  WatchedMemory watched_{reader_};
  std::map<Word, Queue> queues_;
  std::int32_t mainThread_ = 0;
  std::map<std::int32_t, std::vector<std::shared_ptr<Copy>>> copiesOfCall_;  // By the thread that is in it.
  std::map<Word, HoldLimit> kernelLimits_;    // By the hash of a kernel that has been launched.
  std::list<AddressRange> copyDestinations_;  // On the host, of the copies that have not ended.
  std::list<std::shared_ptr<Launch>> lateLaunches_;
  Word workCount_ = 0;
  bool mayUsePageableMemory_ = false;
  bool warnedOfLateness_ = false;
  bool warnedOfPageable_ = false;
  bool warnedOfHipKernel_ = false;
};

}  // namespace hsareplay::capture
