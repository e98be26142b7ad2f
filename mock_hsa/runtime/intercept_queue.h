// ROCr's intercept queue. The program writes a proxy ring. Its doorbell runs the tools' handlers, on the
// ringing thread and under the queue's lock, and what they write goes into the hardware's ring. They get one
// packet a call or, from a later ROCr, every packet that is ready.
//
// What does not fit there is parked, and the proxy ring is left alone meanwhile. One slot is always kept for
// a retry barrier, whose completion has the handler thread go on. The packets of one call of the writer go
// in together, unless they are more than the ring holds.
//
// ROCr has got each of these steps wrong at some time; see RocrBug.
#pragma once

#include "mock_hsa/device/packet_processor.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::mock {

class InterceptQueue final : public std::enable_shared_from_this<InterceptQueue> {
 public:
  using Writer = void (*)(const void* packets, Word count);
  using Handler = void (*)(const void* packets, Word count, Word index, void* data, Writer writer);

  InterceptQueue(Device& device, std::shared_ptr<Ring> proxy, const QueueIdentity& identity,
                 const RocrVersion& rocr);

  Ring& hardware() { return hardware_; }
  PacketProcessor& processor() { return processor_; }

  // The handler that was added last sees a packet first.
  void addHandler(Handler handler, void* data);
  // The doorbell's value does not matter: every valid packet up to the write index is taken.
  void ring();

  void deactivate() { active_ = false; }
  // As in ROCr, this waits for the handler thread, so no error of the queue's is reported afterwards.
  void close();

  void listUnfinished(std::vector<protocol::HangSnapshot::Work>& work) const;
  void describe(protocol::HangSnapshot::Queue& queue) const;

 private:
  struct Registered {
    Handler handler;
    void* data;
    CallSite site;
  };
  // The state of one pass of the program's packets through the chain of handlers.
  struct HandlerCall;
  class Lock;

  static void write(const void* packets, Word count);
  void pass(HandlerCall& call, const void* packets, Word count);
  void accept(HandlerCall& call, std::span<const AqlPacket> packets);

  void drain();
  Word validPackets(Word most) const;
  Word upToTheRingsEnd(Word count) const;
  void handOver(Word count);
  void submitParked();
  Word roomFor(Word count);
  bool isRetryPending();
  void submitRetry();
  void submit(const SubmittedPacket& entry);
  void retryLater();

  static thread_local HandlerCall* tHandlerCall;

  Device& device_;
  std::shared_ptr<Ring> proxy_;
  Ring hardware_;
  PacketProcessor processor_;
  const RocrVersion& rocr_;
  std::vector<Registered> handlers_;
  bool active_ = true;

  std::optional<std::uint32_t> lockHolder_;
  std::vector<Task*> lockWaiters_;
  HandlerCall* call_ = nullptr;  // While the handlers run.

  Word next_ = 0;  // In the proxy ring.
  Word rung_ = 0;  // The proxy ring's write index at the last doorbell.
  CallSite rungBy_;
  std::deque<SubmittedPacket> parked_;
  std::optional<Word> retryIndex_;
  bool retryPending_ = false;
  Word idleRetries_ = 0;
};

}  // namespace hsareplay::mock
