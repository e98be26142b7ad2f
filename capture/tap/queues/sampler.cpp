#include "capture/tap/queues/sampler.h"

#include "os/process/signals_blocked.h"

namespace hsareplay::capture {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Ten sweeps make the second that proves a hang.
constexpr auto kSweepInterval = 100ms;

// A thread that sleeps between polls counts as waiting for this many sweeps after its last one.
constexpr unsigned kPollGapSweeps = 15;

// A program that rang before it filled the slot will do so again, and must not wait a sweep each time.
constexpr auto kCatchUpInterval = 200us;
constexpr auto kCatchUpPeriod = 1s;

}  // namespace

Sampler::Sampler(TapContext& context, bool overTools) : context_(context), overTools_(overTools) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

Sampler::~Sampler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Sampler::run() {
  pthread_setname_np(pthread_self(), "hsareplay");
  Clock::time_point nextSweep = Clock::now() + kSweepInterval;
  Clock::time_point hurryUntil;
  std::unique_lock lock(mutex_);
  while (!wake_.wait_until(lock, Clock::now() < hurryUntil ? Clock::now() + kCatchUpInterval : nextSweep,
                           [&] { return stopping_; })) {
    ThreadLog& log = context_.logs.current();
    log.probing = true;
    const bool published = context_.upperQueues.catchUp(log, overTools_);
    if (context_.lowerQueues.catchUp(log, false) || published) hurryUntil = Clock::now() + kCatchUpPeriod;
    if (Clock::now() < nextSweep) continue;
    log.guard([&] { sweep(log); });
    nextSweep = Clock::now() + kSweepInterval;
  }
}

void Sampler::sweep(ThreadLog& log) {
  // Sweeps prove a hang, and a program that its writer holds up has none.
  if (context_.logs.awaitsWriter()) return;
  std::map<trace::ThreadId, Seen> seen;
  std::vector<Word> awaited;
  context_.logs.forEach([&](const ThreadLog& thread) {
    Seen& now = seen[thread.id] = {thread.actions.get(), thread.polls.get(), kPollGapSweeps};
    const auto before = seen_.find(thread.id);
    if (before == seen_.end() || before->second.actions != now.actions) return;
    now.sweepsSincePoll =
        before->second.polls != now.polls ? 0 : std::min(before->second.sweepsSincePoll + 1, kPollGapSweeps);
    if (thread.openCalls.get() > 0 || now.sweepsSincePoll < kPollGapSweeps)
      awaited.push_back(thread.awaitedSignal.get());
  });
  seen_ = std::move(seen);
  if (awaited.empty() && !context_.logs.sweepsAreWanted()) return;
  context_.sampleDevice(log, awaited);
  log.write(Kind::Sweep, Origin::Program, FunctionId::None, {});
}

}  // namespace hsareplay::capture
