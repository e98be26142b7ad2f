// Finds what `--with` and `--kernel-times` ask for in the program's calls and packets.
//
// Data is what passes between the host and the device: the sources of copies from the host, the results of
// copies to it, and host memory that a kernel's arguments point into, whenever that has changed. Results
// have a tap of their own, which this one drives.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "capture/tap/contents/completion_watch.h"
#include "capture/tap/contents/content_writer.h"
#include "capture/tap/results/result_tap.h"
#include "rocm/api/decoding.h"
#include "rocm/code/kernel_metadata.h"
#include "trace/format/contents.h"

namespace hsareplay::capture {

class ContentTap {
 public:
  // What the thread that rings for a packet has to do next. It may be empty.
  using AfterDoorbell = ResultTap::Step;

  ContentTap(const ApiEntries& runtime, fb::Contents wanted)
      : runtime_(runtime),
        wanted_(wanted),
        watch_(runtime),
        results_(wants(fb::Contents::Results) ? std::make_unique<ResultTap>(runtime, wanted, writer_, watch_)
                                              : nullptr) {}

  // False if no more than code was asked for.
  bool followsWork() const { return wantsArguments() || wantsTimes() || results_; }
  // Whether a doorbell may wait for its packets, each of which the device must then get at once.
  bool holdsThreads() const { return results_ != nullptr; }

  void start();
  void stop() {
    watch_.clear();
    exposed_.clear();
  }

  void onCode(ThreadLog& log, Origin origin, Word base, Bytes image);
  void onSymbol(ThreadLog& log, Origin origin, Word executable, const fb::SymbolT& symbol,
                const std::shared_ptr<const KernelMetadata>& metadata);

  // Outside the call's own events.
  void beforeCall(ThreadLog& log, const Function& function, const Args& args);
  void afterCall(ThreadLog& log, const Function& function, const Args& args, Word result);
  void beforeCallback(ThreadLog& log);
  // Before the packet's event. `slot` is null if the device may have it already.
  AfterDoorbell onPacket(ThreadLog& log, Word queue, Word index, const AqlPacket& packet, Word* slot);

 private:
  struct Kernel {
    Word argumentBytes = 0;
    std::vector<std::uint32_t> pointers;
    std::size_t ownPointers = 0;  // The first are its caller's, and the rest the runtime's.
  };
  struct Queue {
    Word gpu = 0;
    // A HIP that makes its queues from descriptors reads a slot again after the doorbell, and would take a
    // lent signal for its own.
    bool isReadBack = false;
  };
  // An allocation, by the address that was asked about.
  struct Memory {
    bool isKnown = false;
    bool isOnHost = true;
    AddressRange whole{};
    Word toHost = 0;  // What to add to an address.
  };

  bool wants(fb::Contents kind) const { return trace::has(wanted_, kind); }
  bool wantsArguments() const { return wants(fb::Contents::Kernargs) || wantsData(); }
  bool wantsData() const { return wants(fb::Contents::Data); }
  bool wantsTimes() const { return wants(fb::Contents::KernelTimes); }

  Memory memoryAt(Word address) const;
  Buffer read(AddressRange range) const;
  bool canTime(const AqlPacket& dispatch, const Queue& queue, bool canLend);
  void writeData(ThreadLog& log, AddressRange range, fb::ContentT content = {}, bool onlyChanges = false);
  void writeHostMemoryAt(ThreadLog& log, Word address);
  void writeArguments(ThreadLog& log, Word queue, Word index, const AqlPacket& dispatch);
  void followExposedValues(ThreadLog& log, const Function& function, Word signal);

  const ApiEntries& runtime_;
  const fb::Contents wanted_;
  CompletionWatch watch_;
  ContentWriter writer_;
  const std::unique_ptr<ResultTap> results_;  // Null unless results are wanted.
  std::mutex mutex_;
  std::unordered_map<Word, Kernel> kernels_;
  std::unordered_map<Word, Queue> queues_;
  std::atomic<bool> warnedOfArguments_ = false;
  std::atomic<bool> warnedOfTimes_ = false;
  std::map<Word, Word> exposed_;  // The last values of signals whose address the program has.
  // The last recorded parts of host allocations, by allocation and offset.
  std::map<std::pair<Word, Word>, trace::ContentHash> lastSeen_;
};

}  // namespace hsareplay::capture
