// What --check adds to a run. The runtime tells this class of its calls and of the device's work, and nothing
// here changes a result or is a switching point.
//
// Work that HIP submits is ordered by HIP's calls (hip_order.h), and all other work by HSA's (hsa_order.h).
#pragma once

#include "mock_hsa/checks/hip_order.h"
#include "mock_hsa/checks/hsa_order.h"
#include "mock_hsa/checks/launch_check.h"
#include "mock_hsa/checks/live_objects.h"

namespace hsareplay::mock {

class Checks {
 public:
  Checks(Runtime& runtime, Findings::Sink sink);

  // Makes an HSA call.
  Word call(const Function& function, const Args& args, Word (*implementation)(Runtime&, const Args&));
  // Follows the calls of HIP that have been made since the last HSA call.
  void catchUp();

  void submitPacket(const HsaOrder::WorkId& id, const SubmittedPacket& entry);
  void submitCopy(const Copy& copy);
  void startWork(const HsaOrder::WorkId& id, std::span<const Word> dependencies, bool hasBarrierBit = false);
  void completeWork(const HsaOrder::WorkId& id, Word signal);

  // When the runtime or the process ends, whichever is first.
  void finish(LiveObjects::Tools tools);
  std::vector<LiveObject> liveObjects() const { return objects_.list(); }

 private:
  bool followsOrder() const { return checks_.pointers || checks_.races; }

  // hsa_calls.cpp
  void beforeCall(const Function& function, const Args& args);
  void followSignals(const Function& function, const Args& args);
  void followMemory(const Function& function, const Args& args, std::shared_ptr<Allocation> ended);
  void release(Word start, Word size);
  void addTransfer(CheckedWork& work, MemoryAccess::Kind kind, const Rows& rows, const Extent& extent);
  void runNow(CheckedWork work);

  // hip_calls.cpp
  OpenHipCall* openCall();
  void enterHip(const HipCall& call, Word thread);
  void leaveHip(const HipCall& call, Word thread);
  void adopt(const HipCall& call);
  void submitReserved(OpenHipCall& open);
  void submitFromHip(OpenHipCall& open, CheckedWork work);
  CheckedWork workOfHip(const OpenHipCall& open, const AqlPacket& packet);

  Runtime& runtime_;
  Context& context_ = runtime_.context;
  const protocol::Checks checks_ = context_.script().checks;
  Findings findings_;
  CallMakers makers_;
  LiveObjects objects_{makers_};
  CheckedBuffers buffers_;
  HappensBefore relation_;
  RaceCheck races_{checks_, relation_, findings_};
  LaunchCheck launches_{runtime_, buffers_, findings_};
  HsaOrder hsa_{runtime_.signals, relation_, races_};
  HipOrder hip_{relation_, races_};
  std::map<Word, std::vector<OpenHipCall>> openCalls_;  // By thread, outermost first.
  bool isFinished_ = false;
};

}  // namespace hsareplay::mock
