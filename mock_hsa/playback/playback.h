// `run --from`: gives a live program the results that its work had when it was recorded.
//
// Work is matched as the program submits it, on the ring that the program knows, so a tool beneath changes
// nothing. Its results are written when the mock's device completes it. All functions need the runtime lock.
#pragma once

#include "mock_hsa/device/dispatch_outcomes.h"
#include "mock_hsa/device/ring.h"
#include "mock_hsa/playback/program_threads.h"
#include "mock_hsa/playback/result_delivery.h"
#include "mock_hsa/runtime/topology.h"

namespace hsareplay::mock {

struct Runtime;

class Playback {
 public:
  // Names matched work until it ends. 0 is none.
  using Ticket = Word;

  // Throws Error.
  Playback(Context& context, const std::vector<const protocol::Launch::Recording*>& recordings);

  void start(const Topology& topology);
  // Work then takes no time, and is done in the call that submits it. This is for a run in real time in which
  // no tool looks at the device.
  void makeInstant() { isInstant_ = true; }
  bool isInstant() const { return isInstant_; }
  // For the program's own calls.
  void beforeCall(const Runtime& runtime, const Function& function, const Args& args);
  void afterCall(const Runtime& runtime, const Function& function, const Args& args, Word result);
  void afterRefusal();
  void onDoorbell(const Ring& ring, Word value);

  // For the device. `index` is the packet's in the program's ring.
  Ticket startKernel(Word queue, Word index, const AqlPacket& packet, DispatchOutcome& outcome);
  std::vector<Ticket> takeCopies() { return std::exchange(copiesOfCall_, {}); }
  bool isEndless(Ticket ticket) const;
  // Whether the recording has all that the work would write, so that the mock must not carry it out.
  bool replaces(Ticket ticket) const;
  // Kernels that changed one buffer ran one after the other in the recording, and each change builds on the
  // last.
  bool awaitsEarlierKernel(Ticket ticket) const;
  void finish(Ticket ticket);

  void atExit();

 private:
  struct Submitter {
    Word slots = 0;
    CallSite site;
    Word birthOrder = 0;
  };
  struct Queue {
    std::map<Word, Submitter> reservations;  // By the first index.
    Submitter lastRinger;
    Word firstUnread = 0;
    std::set<Word> readAhead;
    std::map<Word, std::pair<Word, Ticket>> waiting;  // By index, with the kernel object.
  };
  struct Pending {
    LiveWork live;
    WorkMatcher::Match match;
    std::set<Word> changedBuffers{};
    bool writesHost = false;
    // What the host sends may yet be written by earlier work, so a difference counts only if it lasts.
    bool comparesAgain = false;
    bool hasWrittenChanges = false;
  };

  Submitter caller();
  void noteBuffer(const trace::ProgramBuffer* buffer);
  void noteCode(const Runtime& runtime, Word executable);
  void forget(Ticket ticket);
  void forgetQueue(Word queue);
  void stopChanging(Ticket ticket, Pending& pending);
  void readPacket(Word handle, Word index, const AqlPacket& packet);
  Ticket submit(trace::SubmittedWork submission, const Submitter& submitter);
  bool isPastFailure(const Departure& departure) const;
  bool canAffordInputsOf(const LiveWork& live);
  static bool hasOtherInputs(const Pending& pending);
  void writeEarlyChanges(Ticket ticket, Pending& pending);
  void reportOtherValues(const Pending& pending);
  void awaitHeldWork();
  void diverge(const Departure& departure);
  void warn(std::string_view kind, const std::string& sentence);

  Context& context_;
  const std::list<RecordedProcess> recorded_;
  const bool usesSpans_;
  trace::WorkReader reader_;
  BufferCatalogue liveBuffers_;
  WorkMatcher matcher_;
  ResultDelivery delivery_;
  ProgramThreads threads_;
  std::unordered_map<std::uint32_t, Word> birthOrder_;  // By thread.
  std::set<Word> knownSymbols_;
  std::unordered_map<Word, Queue> queues_;
  std::unordered_map<Ticket, Pending> pending_;
  std::map<Word, std::set<Ticket>> changers_;  // By live buffer, until their changes are written.
  Ticket lastTicket_ = 0;
  Word pendingHostWrites_ = 0;
  Word largeInputBytes_ = 0;
  bool hasReachedFailure_ = false;
  bool isInstant_ = false;
  std::vector<Ticket> copiesOfCall_;
  std::map<std::uint32_t, Ticket> heldFor_;  // By thread.
  std::vector<Task*> heldThreads_;
  std::set<std::string, std::less<>> warned_;
};

}  // namespace hsareplay::mock
