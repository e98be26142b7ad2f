// The counter agent: a session of the hardware's counters around each kernel, and the kernel's occupancy.
#include <fmt/format.h>

#include "agents/counters/counter_choice.h"
#include "agents/counters/counter_files.h"
#include "agents/counters/description.h"
#include "agents/counters/earlier_passes.h"
#include "agents/counters/serializer.h"
#include "os/error.h"
#include "rocm/code/disassembler.h"
#include "rocm/loaded_runtime.h"

namespace hsareplay::agents {
namespace {

using Outcome = Serializer::Outcome;

// All that depends on which GPUs there are, and so is made when the runtime first starts.
struct Collection {
  Collection(const CounterList& list, const std::vector<std::string>& gpus, Word wantedPass,
             const CommonSettings& settings, const output::OutputFolder& folder, Word process)
      : plan(list, gpus),
        pass(checkedPass(wantedPass, plan.passCount())),
        files(folder, settings, process, plan),
        earlier(folder.keepsFiles() ? pass : 1, folder.keepsFiles() ? plan.passCount() : 1, plan.counters()) {
  }

  static std::size_t checkedPass(Word pass, std::size_t count) {
    if (pass > count || (pass == 0 && count > 1))
      throw Error(
          fmt::format("these counters take {0} pass{1}; run the program with HSAREPLAY_PASS set to each of 1 "
                      "to {0} in turn",
                      count, count == 1 ? "" : "es"));
    return std::max<Word>(pass, 1);
  }

  // Null if the GPU has nothing to count in this pass.
  const CounterPlan::Pass* passOn(const Device& gpu) const {
    const std::vector<CounterPlan::Pass>& passes = plan.of(gpu.name).passes;
    return pass <= passes.size() ? &passes[pass - 1] : nullptr;
  }

  const CounterPlan plan;
  const std::size_t pass;
  CounterFiles files;
  EarlierPasses earlier;
};

class CounterAgent final : public HsaAgent {
 public:
  explicit CounterAgent(CounterSettings own = readSettings<CounterSettings>())
      : HsaAgent(own.dumpsIsa), ownSettings_(std::move(own)) {
    if (ownSettings_.dumpsIsa) Disassembler::requireLibrary();
  }

 private:
  void onLoad() override {
    std::vector<std::string> gpus;
    for (const Device& device : devices_) {
      if (device.isGpu) gpus.push_back(device.name);
    }
    const bool hasExtension =
        next_.call<FunctionId::hsa_system_get_major_extension_table>(
            HSA_EXTENSION_AMD_AQLPROFILE, 1, sizeof extension_, &(extension_ = {})) == HSA_STATUS_SUCCESS;
    const Lock lock(mutex_);
    if (!collection_)
      collection_ =
          std::make_unique<Collection>(list_, gpus, ownSettings_.pass, settings_, folder_, ids_.process());
    for (const CounterList::Entry& counter : list_.counters) {
      if (std::ranges::all_of(counter.uses,
                              [&](const CounterList::Use& use) { return use.gpu >= gpus.size(); }))
        warnOnce(fmt::format("{}{} is only for a device that this process does not have", counter.place,
                             counter.name));
    }
    if (!hasExtension)
      warnOnce(
          "the runtime cannot load libhsa-amd-aqlprofile64.so, so kernels get their resources and occupancy "
          "but no counters");
    flush(true);
  }

  void onUnload(Lock& lock) override {
    watcher_.stop(lock, hasQueues());
    serializer_.clear();
    // Packets that are still in a ring may name their buffers, which go with the runtime anyway.
    retiredProfiles_.merge(profiles_);
  }

  // Null if nothing can be counted.
  GpuProfile* profileOf(const Queue& queue) {
    const auto [place, isNew] = profiles_.try_emplace(queue.number);
    const CounterPlan::Pass* pass = collection_->passOn(queue.device);
    const auto host = std::ranges::find(devices_, true, &Device::isCpu);
    if (!isNew || pass == nullptr || host == devices_.end() ||
        extension_.hsa_ven_amd_aqlprofile_start == nullptr)
      return place->second.get();
    try {
      place->second =
          std::make_unique<GpuProfile>(next_, extension_, queue.device, *host, pass->events, isMock_);
    } catch (const Error& error) {
      warnOnce(fmt::format("some kernels have no counters: {}", error.what()));
    }
    return place->second.get();
  }

  bool isWanted(const Packet& dispatch) const {
    const bool onWantedGpu =
        list_.gpus.empty() || std::ranges::count(list_.gpus, dispatch.queue->device.gpuIndex) > 0;
    return dispatch.kernel->isKept && onWantedGpu && dispatch.dispatch > list_.firstDispatch &&
           dispatch.dispatch <= list_.endOfDispatches && isAmong(dispatch.kernel->symbol, list_.kernels);
  }

  void onPacket(Packet packet, Packets& out) override {
    if (!packet.kernel) return out.push_back(packet.aql);
    const Queue& queue = *packet.queue;
    std::vector<bool> chosen = choice_.next(*packet.kernel, queue.device.gpuIndex);
    if (!isCollecting()) return out.push_back(packet.aql);
    const bool isProfiled = isWanted(packet) &&
                            (chosen.empty() || std::count(chosen.begin(), chosen.end(), true) > 0) &&
                            kernelLimit_.admit();
    if (isProfiled && !chosen.empty()) chosenByDispatch_[packet.dispatch] = std::move(chosen);
    // A kernel that is left out still takes its turn, or it would be counted with another.
    const bool takesTurn = isProfiled || !kernelLimit_.isReached() || serializer_.unreported() > 0;
    const std::optional<Serializer::Barriers> barriers =
        takesTurn ? serializer_.prepare(queue, watcher_.bell()) : std::nullopt;
    if (!barriers) {
      if (isProfiled) report(packet, Outcome::Unfinished);
      return out.push_back(packet.aql);
    }

    const GpuProfile* profile = isProfiled ? profileOf(queue) : nullptr;
    // A kernel must not hold the turn while it waits for another, so a barrier waits in its place.
    const Word dependency = packet.aql.isExtendedDispatch() ? packet.aql.dependencies().front() : 0;
    if (dependency != 0) out.push_back(barrierPacket(dependency, 0));
    out.insert(out.end(), barriers->before.begin(), barriers->before.end());
    if (profile != nullptr) out.insert(out.end(), profile->before().begin(), profile->before().end());
    AqlPacket& kernel = out.emplace_back(packet.aql);
    kernel.words[0] |= AqlPacket::kBarrierBit;
    if (dependency != 0) kernel.words[AqlPacket::kDispatchDependency] = 0;
    const auto [timing, barrier] =
        isProfiled ? timer_.follow(queue.device.handle, queue.number, kernel) : DispatchTimer::Followed{};
    if (profile != nullptr) {
      out.insert(out.end(), profile->after().begin(), profile->after().end());
      out.back().words[AqlPacket::kCompletion] = barriers->ends;
    } else {
      out.push_back(barrierPacket(0, barriers->ends, AqlPacket::kBarrierBit));
    }
    out.push_back(barriers->after);
    // The program may destroy its queue as soon as it sees the kernel complete, so it sees that last.
    if (barrier) out.emplace_back(*barrier).words[0] |= AqlPacket::kBarrierBit;
    packet.timing = timing;
    if (serializer_.add({std::move(packet), !isProfiled})) watcher_.wake();
  }

  std::vector<CounterValue> valuesOf(const Packet& dispatch, bool wasCounted) {
    const std::vector<std::string>& counters = collection_->plan.counters();
    std::vector<CounterValue> values(counters.size());
    const auto chosen = chosenByDispatch_.extract(dispatch.dispatch);
    GpuProfile* profile = wasCounted ? profileOf(*dispatch.queue) : nullptr;
    if (profile == nullptr) return values;
    try {
      profile->readSamples();
      for (const auto& [counter, expression] : collection_->passOn(dispatch.queue->device)->counters) {
        if (chosen && !chosen.mapped()[counter]) continue;
        values[counter] = profile->valueOf(expression);
        if (!values[counter].source.empty()) continue;
        const std::string& gpu = dispatch.queue->device.name;
        warnOnce(counters[counter].ends_with(']')
                     ? fmt::format("{} has no such instance as {}", gpu, counters[counter])
                     : fmt::format("{} has no value on {}: its formula selects no samples, or combines "
                                   "counters with different numbers of them",
                                   counters[counter], gpu));
      }
    } catch (const Error& error) {
      warnOnce(fmt::format("some kernels have no counters: {}", error.what()));
    }
    return values;
  }

  void report(const Packet& dispatch, Outcome outcome) {
    const auto name = [&] {
      return fmt::format("the session of dispatch {} ({})", dispatch.dispatch, dispatch.kernel->name);
    };
    if (outcome == Outcome::TimedOut)
      warn(
          fmt::format("error: {} timed out after {:g} s, and has no counters. Other kernels go on, and count "
                      "its work too while it runs",
                      name(), static_cast<double>(ownSettings_.sessionTimeout) / 1e9));
    if (outcome == Outcome::Disturbed)
      warn(fmt::format("error: {} has no counters, as one that had timed out ended during it", name()));
    unfinished_ += outcome == Outcome::Unfinished ? 1 : 0;

    std::vector<CounterValue> values = valuesOf(dispatch, outcome == Outcome::Completed);
    collection_->earlier.merge(dispatch, values);
    const std::array<Word, 2> ticks = dispatch.timing ? dispatch.timing->ticks : std::array<Word, 2>{};
    collection_->files.add(dispatch, fromTicks(ticks[0]), fromTicks(ticks[1]), values);
    if (ownSettings_.dumpsIsa && dumpedKernels_.insert(dispatch.kernel->id).second)
      dumpIsa(folder_, *dispatch.kernel, dispatch.queue->device);
    touch();
  }

  Watcher::Sleep step() {
    const Nanoseconds time = now();
    if (!attempt([&] { serializer_.advance(time); })) serializer_.clear();
    const std::optional<Nanoseconds> deadline = serializer_.nextDeadline();
    return {serializer_.hasSessions(), deadline ? std::optional(*deadline - time) : std::nullopt};
  }

  // For another thread than the watcher's. Even if the change throws, the watcher learns that a kernel's turn
  // may have come.
  template <class Change>
  void changeSessions(Change change) {
    bool hasChanged = true;
    attempt([&] { hasChanged = change(); });
    if (hasChanged) watcher_.wake();
  }

  std::size_t collect() override {
    changeSessions([this] { return serializer_.advance(now()); });
    return serializer_.unreported();
  }

  std::size_t collectFrom(const Queue& queue) override {
    collect();
    return serializer_.unreported(&queue);
  }

  void onDestroyed(const Queue& queue) override {
    changeSessions([&] {
      const bool wasBusy = serializer_.hasSessions();
      serializer_.forget(queue);
      profiles_.erase(queue.number);
      return wasBusy;
    });
  }

  void abandonPending() override {
    serializer_.reportUnfinished();
    if (unfinished_ > 0)
      warn(fmt::format("sessions that did not complete, and have no counters: {}",
                       std::exchange(unfinished_, 0)));
    if (collection_ && collection_->earlier.unmatched() > 0)
      warnOnce(fmt::format("dispatches that pass {} did not have, and that lack its counters: {}",
                           collection_->pass - 1, collection_->earlier.unmatched()));
  }

  bool flush(bool whole) override {
    if (!collection_) return false;
    collection_->earlier.flush();
    return collection_->files.flush(whole);
  }

  const CounterSettings ownSettings_;
  const CounterList list_ = CounterList::read(ownSettings_);
  const bool isMock_ = inRuntime("hsareplay_mock_control") != nullptr;
  CounterChoice choice_{list_};
  std::map<Word, std::vector<bool>> chosenByDispatch_;
  std::unique_ptr<Collection> collection_;
  std::set<Word> dumpedKernels_;
  GpuProfile::Extension extension_{};
  std::map<Word, std::unique_ptr<GpuProfile>> profiles_;  // By the queue's number.
  std::map<Word, std::unique_ptr<GpuProfile>> retiredProfiles_;
  Serializer serializer_{next_, timer_, ownSettings_.sessionTimeout,
                         [this](const Packet& dispatch, Outcome outcome) { report(dispatch, outcome); }};
  Watcher watcher_{next_, mutex_, [this](Lock& /*lock*/) { return step(); }};
  Word unfinished_ = 0;
};

}  // namespace

HsaAgent* launchHsaAgent() { return Agent::launch<CounterAgent>(); }

}  // namespace hsareplay::agents
