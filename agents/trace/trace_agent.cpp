// The HSA trace agent: every call, packet and copy, with the device's times.
#include <fmt/core.h>

#include <bitset>

#include "agents/trace/backlog.h"
#include "agents/trace/description.h"
#include "agents/trace/extension_tables.h"
#include "rocm/api/symbol_iteration.h"

namespace hsareplay::agents {
namespace {

// Marks its thread as being in an iteration over symbols.
class SymbolIteration {
 public:
  SymbolIteration() { ++tDepth; }
  SymbolIteration(const SymbolIteration&) = delete;
  SymbolIteration& operator=(const SymbolIteration&) = delete;
  ~SymbolIteration() { --tDepth; }

  static bool isUnderWay() { return tDepth > 0; }

 private:
  static inline thread_local unsigned tDepth = 0;
};

class TraceAgent final : public HsaAgent {
 public:
  TraceAgent() : HsaAgent(/*keepsCodeObjects=*/false) { gTraceAgent = this; }

  bool wraps(const Function& /*function*/) const override { return true; }

  Word call(const Function& function, const Args& args) override {
    if (isAbandoned()) return next_.call(function, args);
    const bool mayFold = queriesSymbol(function.id) && SymbolIteration::isUnderWay();
    if (mayFold && listedQueries_ >= kMostSymbolCallbacks) {
      if (keeps_[indexOf(function.id)]) foldedQueries_.fetch_add(1, std::memory_order_relaxed);
      return next_.call(function, args);
    }
    Call call = begin(keeps_[indexOf(function.id)]);
    if (mayFold && call.launch.time != 0) ++listedQueries_;
    std::optional<SymbolIteration> iteration;
    if (iteratesOverSymbols(function)) iteration.emplace();
    const Word result =
        CopyTimer::isTimed(function) ? copy(function, args, call) : invoke(function, args, call.launch);
    end(function, args, result, call);
    return result;
  }

  Word passOnBatch(const Function& function, const Args& arguments, Unsplit why) override {
    if (isAbandoned()) return HsaAgent::passOnBatch(function, arguments, why);
    const Call call = begin(keeps_[indexOf(function.id)]);
    const Word result = HsaAgent::passOnBatch(function, arguments, why);
    const Nanoseconds time = now();
    const Lock lock(mutex_);
    attempt([&] {
      if (why == Unsplit::Unknown && function.role == Role::Copy && ownSettings_.timesCopies)
        warnOnce("batch copies of a form that this version does not know are not timed or listed");
      if (call.launch.time != 0)
        list(function, call, text_.batchArguments(function, arguments), result, time);
    });
    return result;
  }

 private:
  struct Call {
    Launch launch;
    AtpFile::Extras extras{};
  };

  static Word traceProfileCall(const Function& function, Entry next, const Args& args) {
    if (gTraceAgent->isAbandoned()) return callEntry(function, next, args);
    const Call call = gTraceAgent->begin(gTraceAgent->settings_.keepsCall(function.name));
    const Word result = callEntry(function, next, args);
    gTraceAgent->end(function, args, result, call);
    return result;
  }

  void onCallInSignalHandler(const Function& function) override {
    static constinit SignalSafeWarning warning(
        "hsareplay: the trace agent does not list calls in signal handlers\n");
    if (keeps_[indexOf(function.id)] && isCollecting()) warning.giveOnce();
  }

  Call begin(bool isWanted) {
    const Nanoseconds time = isWanted ? bootTime() : 0;
    const bool collects = isWanted && window_.isOpen(time);
    const Lock lock(mutex_);
    Launch launch;
    attempt([&] {
      launch = {ids_.thisThread(), ++correlations_, collects && callLimit_.admit() ? time + clockOffset_ : 0};
    });
    return {launch};
  }

  void end(const Function& function, const Args& args, Word result, const Call& call) {
    const bool isKept = call.launch.time != 0;
    const Nanoseconds time = isKept ? now() : 0;
    if (Backlog::isPlain(function)) {
      if (!isKept) return;
      const Lock lock(mutex_);
      attempt([&] { backlog_.addPlainCall(function, args, result, call.launch, time); });
      return touch();
    }
    const bool succeeded = function.succeeded(result);
    const Word textLength = isKept && succeeded ? lengthOfTextAttribute(next_, function, args) : 0;
    if (!isKept && function.role != Role::Action) return;
    const Lock lock(mutex_);
    attempt([&] {
      if (succeeded) text_.observe(function, args);
      if (!isKept) return;
      list(function, call, text_.arguments(function, args, succeeded, textLength), result, time);
      // This may be the last chance to write, since the process may end with _exit.
      if (function.id == FunctionId::hsa_shut_down && !isLoaded()) flush(true);
    });
  }

  void list(const Function& function, const Call& call, std::string arguments, Word result, Nanoseconds end) {
    AtpFile::Call text{call.launch.thread,   function.name,    text_.value(function.result, result),
                       std::move(arguments), call.launch.time, end,
                       call.extras};
    backlog_.add([&function, correlation = call.launch.correlation,
                  text = std::move(text)](TraceFiles& files) { files.addCall(function, correlation, text); });
    touch();
  }

  Word invoke(const Function& function, const Args& args, const Launch& launch) {
    if (function.id == FunctionId::hsa_amd_profiling_async_copy_enable && ownSettings_.timesCopies) {
      const Lock lock(mutex_);
      copyTimer_.setProgramProfiles(narrowed(Type::Bool, args[0]) != 0);
      return HSA_STATUS_SUCCESS;
    }
    if (function.id == FunctionId::hsa_amd_profiling_get_async_copy_time && args[1] != 0) {
      const Lock lock(mutex_);
      if (const Copy* copy = copyTimer_.copyBehind(args[0])) {
        std::ranges::copy(copy->ticks, toPointer<Word>(args[1]));
        return HSA_STATUS_SUCCESS;
      }
    }
    if (function.id == FunctionId::hsa_signal_destroy) {
      const Lock lock(mutex_);
      copyTimer_.forgetSignal(args[0]);
    }
    const Word result = forward(function, args, &launch);
    const bool handsOutTable = function.id == FunctionId::hsa_system_get_extension_table ||
                               function.id == FunctionId::hsa_system_get_major_extension_table;
    if (handsOutTable && result == HSA_STATUS_SUCCESS)
      wrapExtensionTable(function, args, next_, traceProfileCall);
    return result;
  }

  Word copy(const Function& function, Args args, Call& call) {
    const bool isTimed = ownSettings_.timesCopies && isCollecting();
    Lock lock(mutex_);
    copyTimer_.forgetTimes(function.argument(args, Usage::Completion));
    // A copy that goes untimed must not seem to overtake one whose completion is still to be passed on.
    std::shared_ptr<Copy> copy;
    if (isTimed || copyTimer_.isBusy())
      attemptAnyway([&] { copy = copyTimer_.begin(function, args, devices_); });
    lock.unlock();
    const Word status = next_.call(function, args);
    if (!copy) return status;
    lock.lock();
    copyTimer_.end(copy, status == HSA_STATUS_SUCCESS);
    if (status != HSA_STATUS_SUCCESS || !isTimed) return status;
    attempt([&] {
      copy->launch = call.launch;
      if (call.launch.time != 0)
        copy->extras = call.extras = std::make_shared<AtpFile::Extras::element_type>();
      copies_.push_back(copy);
      listCopies(false);
      touch();
    });
    return status;
  }

  // A tool is loaded inside the first hsa_init, and so sees only the end of that call.
  void onLoad() override {
    for (const Function& function : kFunctions)
      keeps_[indexOf(function.id)] = settings_.keepsCall(function.name);
    const Function& init = describe(FunctionId::hsa_init);
    const Call call = begin(keeps_[indexOf(init.id)]);
    if (ownSettings_.timesCopies) next_.call<FunctionId::hsa_amd_profiling_async_copy_enable>(true);
    end(init, {}, HSA_STATUS_SUCCESS, call);
  }

  void onUnload(Lock& lock) override { copyTimer_.stop(lock); }

  void onPacket(Packet packet, Packets& out) override {
    AqlPacket& passed = out.emplace_back(packet.aql);
    if (!isCollecting() || (packet.kernel && !(packet.kernel->isKept && kernelLimit_.admit()))) return;
    const Queue& queue = *packet.queue;
    // Signals that have completed are used again at once.
    if (packet.kernel) {
      collectFrom(queue);
      auto [timing, barrier] = timer_.follow(queue.device.handle, queue.number, passed);
      packet.timing = std::move(timing);
      if (barrier) out.push_back(*barrier);
    }
    packets_[queue.number].push_back(std::move(packet));
    touch();
  }

  Interval intervalOf(const std::array<Word, 2>& ticks) const {
    return {fromTicks(ticks[0]), fromTicks(ticks[1])};
  }

  // Moves packets to the backlog in order, up to the first unfinished one. With `all`, moves those too.
  void listPackets(std::deque<Packet>& packets, bool all) {
    for (; !packets.empty(); packets.pop_front()) {
      const Packet& packet = packets.front();
      const bool isOver = !packet.timing || (mayCallRuntime() && timer_.poll(*packet.timing));
      if (!isOver && !all) return;
      unfinished_ += isOver ? 0 : 1;
      backlog_.addPacket(packet, packet.timing ? intervalOf(packet.timing->ticks) : Interval{});
    }
  }

  void listCopies(bool all) {
    for (; !copies_.empty() && (all || copies_.front()->signal == 0); copies_.pop_front()) {
      unfinished_ += copies_.front()->signal == 0 ? 0 : 1;
      backlog_.add([copy = copies_.front(), interval = intervalOf(copies_.front()->ticks)](
                       TraceFiles& files) { files.addCopy(*copy, interval); });
    }
  }

  std::size_t collectFrom(const Queue& queue) override {
    std::deque<Packet>& packets = packets_[queue.number];
    listPackets(packets, false);
    return packets.size();
  }

  void onDestroyed(const Queue& queue) override {
    const std::deque<Packet> left = packets_[queue.number];
    listPackets(packets_[queue.number], true);
    for (const Packet& packet : left) {
      if (packet.timing) timer_.abandon(*packet.timing);
    }
    packets_.erase(queue.number);
    touch();
  }

  std::size_t collect() override {
    std::size_t left = 0;
    for (auto& [queue, packets] : packets_) {
      listPackets(packets, false);
      left += packets.size();
    }
    listCopies(false);
    return left + copies_.size();
  }

  void abandonPending() override {
    for (auto& [queue, packets] : packets_) listPackets(packets, true);
    listCopies(true);
    if (const Word folded = foldedQueries_.exchange(0))
      warn(fmt::format(
          "the trace agent lists {} of the queries that iterations over symbols made, and leaves out {}",
          listedQueries_.load(), folded));
    if (unfinished_ > 0)
      warn(fmt::format("kernels and copies that did not complete, and have 0 for their times: {}",
                       std::exchange(unfinished_, 0)));
  }

  bool flush(bool whole) override { return backlog_.flush(whole); }

  static inline TraceAgent* gTraceAgent = nullptr;

  const TraceSettings ownSettings_ = readSettings<TraceSettings>();
  std::bitset<kFunctionIdLimit> keeps_;
  CallText text_{ids_, devices_};
  Backlog backlog_{folder_, settings_, ids_, text_, mutex_};
  CopyTimer copyTimer_{next_, mutex_, [this] { touch(); }};
  Word correlations_ = 0;
  std::map<Word, std::deque<Packet>> packets_;  // By the queue's number: not yet in the files.
  std::deque<std::shared_ptr<Copy>> copies_;
  Word unfinished_ = 0;
  // Of symbols, inside iterations.
  std::atomic<Word> listedQueries_{0};
  std::atomic<Word> foldedQueries_{0};
};

}  // namespace

HsaAgent* launchHsaAgent() { return Agent::launch<TraceAgent>(); }

}  // namespace hsareplay::agents
