// The RGP agent. ROCr has no PAL beneath it, so each dispatch and barrier is repeated on the mock PAL, under
// the capture manager. The agent also plays the tool: it asks for each window's capture, and keeps the file.
#include <fmt/core.h>
#include <hsa/hsa.h>
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "agents/hsa/hsa_agent.h"
#include "agents/rgp/capture.h"
#include "agents/rgp/description.h"
#include "mock_hsa/pal/mock_pal.h"
#include "os/error.h"

namespace hsareplay::agents {
namespace {

class SteadyClock final : public pal::Clock {
 public:
  Nanoseconds now() override {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
  void sleep(Nanoseconds time) override { std::this_thread::sleep_for(std::chrono::nanoseconds(time)); }
};

rgp::BarrierReason reasonFor(const AqlPacket& barrier) {
  using enum rgp::BarrierReason;
  if (std::ranges::any_of(barrier.dependencies(), [](Word signal) { return signal != 0; }))
    return MemoryDependency;
  return barrier.completion() != 0 ? SignalSubmit : Unknown;
}

std::uint32_t operationsOf(const AqlPacket& barrier) {
  const unsigned acquire = barrier.header() >> HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE & 3;
  const unsigned release = barrier.header() >> HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE & 3;
  std::uint32_t operations = 0;
  if (barrier.hasBarrierBit()) operations |= rgp::kComputePartialFlush;
  if (acquire != HSA_FENCE_SCOPE_NONE)
    operations |= rgp::kInvalidateVectorCache | rgp::kInvalidateScalarCache;
  if (acquire == HSA_FENCE_SCOPE_SYSTEM) operations |= rgp::kInvalidateL2;
  if (release == HSA_FENCE_SCOPE_SYSTEM) operations |= rgp::kFlushL2;
  return operations;
}

// One GPU under PAL. Its queues outlive the program's, so that no capture is cut short by one's destruction.
struct PalDevice {
  PalDevice(const Device& device, pal::PalFaults& faults, pal::Server& server, pal::Clock& clock,
            Nanoseconds idle, std::function<void(const std::string&)> warn)
      : handle(device.handle),
        gpu({device.name, device.computeUnits, device.shaderEngines, device.simdsPerCu}),
        session(gpu, faults),
        capture(session, server, clock, {.idle = idle}, std::move(warn)) {}

  Word handle;
  pal::Gpu gpu;
  pal::MockSession session;
  std::map<Word, pal::MockQueue> queues;
  std::map<std::shared_ptr<const Buffer>, Word> hashes;
  RgpCapture capture;
};

class RgpAgent final : public HsaAgent {
 public:
  RgpAgent() : HsaAgent(/*keepsCodeObjects=*/true) {
    if (windows_.empty()) windows_.emplace_back();
  }

 private:
  std::string fileName() const {
    return requested_ <= 1 ? files::kCapture : fmt::format("capture-{}.rgp", requested_);
  }
  void warnOfCapture(const std::string& problem) const { warn(fmt::format("{}: {}", fileName(), problem)); }

  bool keep(Bytes capture) {
    try {
      folder_.replace(fileName(), [&](const File& file) { file.writeAt(0, capture); });
    } catch (const Error& error) {
      return warn(error.what()), false;
    }
    if (pal_->session.overflowed()) warnOfCapture("it lacks its end, which did not fit into its memory");
    return true;
  }

  void onPacket(Packet packet, Packets& out) override {
    out.push_back(packet.aql);
    const Queue& queue = *packet.queue;
    if (!isCollecting() || (ownSettings_.queue != 0 && ownSettings_.queue != queue.number)) return;
    if (packet.kernel && !pal_)
      pal_ = std::make_unique<PalDevice>(queue.device, faults_, server_, clock_, ownSettings_.idle,
                                         [this](const std::string& problem) { warnOfCapture(problem); });
    if (!pal_) return;
    if (pal_->handle != queue.device.handle) {
      warnOnce("an RGP capture is of one GPU, and leaves out the others' work");
    } else if (packet.kernel) {
      if (packet.kernel->isKept && kernelLimit_.admit()) dispatch(packet);
    } else if (packet.aql.isBarrier()) {
      pal_->capture.barrier(palQueueOf(queue), reasonFor(packet.aql), operationsOf(packet.aql));
    }
  }

  pal::Queue& palQueueOf(const Queue& queue) {
    const auto [place, isNew] = pal_->queues.try_emplace(queue.number, pal_->gpu, faults_);
    if (isNew) pal_->capture.addQueue(place->second, queue.number);
    return place->second;
  }

  Word hashOf(const Kernel& kernel) {
    if (!kernel.image) return 0;
    const auto [place, isNew] = pal_->hashes.try_emplace(kernel.image);
    if (!isNew) return place->second;
    place->second = XXH3_64bits(kernel.image->data(), kernel.image->size());
    pal_->capture.addCode({kernel.image, ids_.address(kernel.codeBase), place->second});
    return place->second;
  }

  // A window's preparation does not reach back into the one before.
  void requestIfDue() {
    if (requested_ == windows_.size()) return;
    const auto& [first, last] = windows_[requested_];
    pal::TraceParameters parameters = ownSettings_.parameters;
    if ((requested_ > 0 && dispatches_ <= windows_[requested_ - 1].last) ||
        first - dispatches_ > parameters.preparation)
      return;
    pal_->capture.finish();
    parameters.preparation = first - dispatches_;
    parameters.dispatches = last ? *last - first + 1 : 0;
    ++requested_;
    server_.request(std::move(parameters));
  }

  void dispatch(const Packet& packet) {
    ++dispatches_;
    requestIfDue();
    const DispatchSizes sizes = DispatchSizes::of(packet.aql);
    const Word lanes = packet.kernel->resources.waveSize;
    RgpCapture::Dispatch dispatch{
        packet.kernel->symbol, hashOf(*packet.kernel), {}, (sizes.itemsInGroup() + lanes - 1) / lanes};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const Word size = std::max<Word>(sizes.group[axis], 1);
      // The marker leaves partial groups out, as AMD's driver does.
      dispatch.groups[axis] = static_cast<std::uint32_t>(sizes.grid[axis] / size);
      dispatch.waves *= (sizes.grid[axis] + size - 1) / size;
    }
    pal_->capture.dispatch(palQueueOf(*packet.queue), dispatch);
    if (needsPolling()) touch();
  }

  bool needsPolling() const { return pal_ && pal_->capture.state() >= RgpCapture::State::Running; }

  std::size_t collect() override {
    if (pal_) pal_->capture.poll();
    return 0;
  }
  bool flush(bool /*whole*/) override { return needsPolling(); }

  void abandonPending() override {
    if (pal_) pal_->capture.finish();
    if (std::exchange(hasReportedUnused_, true)) return;
    if (requested_ < windows_.size() || server_.isBusy())
      warn(fmt::format("an RGP window was never captured: the agent saw {} dispatches", dispatches_));
    for (const pal::PalFault& fault : faults_.unused())
      warn(fmt::format("--rgp-fault {} never struck", pal::kCallNames[static_cast<int>(fault.call)]));
  }

  const RgpSettings ownSettings_ = readSettings<RgpSettings>();
  std::vector<RgpSettings::Window> windows_ = ownSettings_.windows;
  std::size_t requested_ = 0;
  Word dispatches_ = 0;
  bool hasReportedUnused_ = false;
  SteadyClock clock_;
  pal::PalFaults faults_{clock_, ownSettings_.faults};
  pal::MockServer server_{
      faults_,
      {[this](Bytes capture) { return keep(capture); },
       [this](const std::string& reason) { warnOfCapture("it is not written, as " + reason); }}};
  std::unique_ptr<PalDevice> pal_;
};

}  // namespace

HsaAgent* launchHsaAgent() { return Agent::launch<RgpAgent>(); }

}  // namespace hsareplay::agents
