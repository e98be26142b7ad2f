#include "harness/explore/search.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <list>

#include "harness/supervision/unplayed_recording.h"
#include "os/error.h"
#include "os/file.h"
#include "os/process/system_calls.h"

namespace hsareplay::harness {
namespace {

using protocol::ForkServerState;

constexpr std::uint64_t kNoSchedule = ~std::uint64_t{0};
// Running a schedule twice is the test of determinism. One of each strategy is, and then one in so many.
constexpr std::uint64_t kRepeatEvery = 101;
constexpr std::size_t kOutputShown = 4096;
constexpr std::chrono::milliseconds kProgressInterval{20};

// Shared by the jobs, which are processes, since each supervises a child of its own.
struct SharedProgress {
  std::atomic<std::uint64_t> next{0};
  std::atomic<std::uint64_t> done{0};
  std::atomic<std::uint64_t> firstFailing{kNoSchedule};
  std::atomic<std::uint64_t> firstUnrepeatable{kNoSchedule};
  std::atomic<std::uint64_t> firstUncontrolled{kNoSchedule};
  std::atomic<bool> reachedDispatch{false};
};

void lower(std::atomic<std::uint64_t>& least, std::uint64_t value) {
  for (std::uint64_t seen = least; value < seen && !least.compare_exchange_weak(seen, value);) {
  }
}

bool isSameRun(const diagnosis::Report& a, const diagnosis::Report& b) {
  return a.verdict == b.verdict && a.digest == b.digest && a.trail == b.trail && a.exitStatus == b.exitStatus;
}

protocol::RunFile runFileForForkServer(const Supervised& supervised) {
  protocol::RunFile run = protocol::RunFile::create(supervised.launch, supervised.schedule, false, "");
  run.forkServer().phase = ForkServerState::Wanted;
  return run;
}

// The supervisor's side of protocol/fork_server.h.
class ForkClient {
 public:
  // Starts the command, which needs a time limit so that it ends with this object. Throws Error.
  explicit ForkClient(const Supervised& supervised)
      : launch_(supervised.launch),
        timeLimit_(supervised.timeLimit),
        run_(runFileForForkServer(supervised)),
        child_(childOptionsOf(supervised, run_)) {
    run_.forkServer().server = child_.pid();
    serves_ = awaitReady();
  }

  // The report has only the verdict, which is Ok or Failed, and what tells one run from another. Nothing if
  // the command cannot be forked, or no longer.
  std::optional<diagnosis::Report> run(const protocol::Schedule& schedule) {
    if (!serves_) return std::nullopt;
    ForkServerState& forkServer = run_.forkServer();
    run_.clearCounters();
    run_.schedule()->trail = 0;
    run_.schedule()->strategy = forkServer.strategy = schedule.strategy.value_or(protocol::Strategy::Random);
    run_.schedule()->seed = forkServer.seed = schedule.seed;
    forkServer.hasFinding = forkServer.lostControl = false;
    forkServer.phase = ForkServerState::Running;
    kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAKE, 1);
    serves_ = awaitReady();
    if (!serves_) return std::nullopt;

    diagnosis::Report report;
    const bool hasFailed =
        forkServer.hasFinding || forkServer.waitStatus != 0 || findUnplayedRecording(launch_, run_);
    report.verdict = hasFailed ? protocol::Verdict::Failed : protocol::Verdict::Ok;
    report.exitStatus = exitStatusOf(forkServer.waitStatus);
    report.controlled = !forkServer.lostControl && run_.schedule()->lossOfControl.front() == 0;
    report.digest = run_.total().digest;
    report.trail = run_.schedule()->trail;
    return report;
  }

  int interruptedBy() const { return child_.endingSignal(); }

 private:
  bool awaitReady() {
    using Clock = std::chrono::steady_clock;
    constexpr timespec kLook{.tv_sec = 0, .tv_nsec = 20'000'000};
    std::atomic<std::uint32_t>& phase = run_.forkServer().phase;
    const Clock::time_point start = Clock::now();
    for (std::uint32_t seen = 0;
         (seen = phase) == ForkServerState::Wanted || seen == ForkServerState::Running;) {
      kernel::call(SYS_futex, reinterpret_cast<long>(&phase), FUTEX_WAIT, seen,
                   reinterpret_cast<long>(&kLook));
      child_.update();
      if (child_.waitStatus() || Clock::now() - start > std::chrono::nanoseconds(timeLimit_)) return false;
    }
    return phase == ForkServerState::Ready && interruptedBy() == 0;
  }

  const protocol::Launch& launch_;
  const Word timeLimit_;
  const protocol::RunFile run_;
  ChildProcess child_;
  bool serves_ = true;
};

class Search {
 public:
  Search(Supervised supervised, const SearchOptions& options)
      : supervised_(std::move(supervised)),
        options_(options),
        total_(options.schedules > options.shard
                   ? (options.schedules - options.shard - 1) / options.shards + 1
                   : 0) {
    const File file = File::inMemory("hsareplay-search");
    file.truncate(sizeof(SharedProgress));
    mapping_ = Mapping::shared(file, sizeof(SharedProgress), PROT_READ | PROT_WRITE);
    progress_ = std::construct_at(reinterpret_cast<SharedProgress*>(mapping_.start()));
  }

  SearchResult run() && {
    if (total_ == 0)
      throw Error("there is no schedule to run: --schedules must be at least the number of shards");
    // Here, a command that cannot start is an error with its reason.
    SearchResult result = runAndExplain(0);
    if (result.report.badInput) return result;
    std::uint64_t last = 0;
    if (result.report.verdict == protocol::Verdict::Ok) {
      runJobs(result.report);
      last = std::min(progress_->firstFailing.load(), total_ - 1);
      if (progress_->firstFailing != kNoSchedule) result = runAndExplain(last);
    }
    result.report.schedules = last + 1;
    judge(result, last);
    return result;
  }

 private:
  protocol::Schedule scheduleAt(std::uint64_t index) const {
    const std::uint64_t seed = options_.firstSeed + options_.shard + index * options_.shards;
    return {seed, options_.strategy.value_or(
                      static_cast<protocol::Strategy>(seed % protocol::kStrategyNames.size()))};
  }

  diagnosis::Report runOnce(std::uint64_t index, int output, bool explains) {
    supervised_.schedule = scheduleAt(index);
    supervised_.output = output;
    supervised_.explains = explains;
    diagnosis::Report report = supervise(supervised_);
    endBySignal(report.interruptedBy);
    return report;
  }

  // A fork stands for a whole run only if it gave the first schedule's very steps.
  void startForkServer(const diagnosis::Report& first) {
    if (!first.unreachedDispatch.empty()) return;
    // The parent of a replayed job has no mock to serve forks.
    if (supervised_.launch.replay && !supervised_.launch.replay->job.empty()) return;
    supervised_.schedule = scheduleAt(0);
    supervised_.output = nowhere_.descriptor();
    const std::optional<diagnosis::Report> forked = forkClient_.emplace(supervised_).run(scheduleAt(0));
    // A replay's digest is taken before its tools are unloaded.
    if (!forked || forked->verdict != protocol::Verdict::Ok || forked->trail != first.trail ||
        (!supervised_.launch.replay && forked->digest != first.digest))
      stopForkServer();
  }

  void stopForkServer() {
    const int signal = forkClient_ ? forkClient_->interruptedBy() : 0;
    forkClient_.reset();
    endBySignal(signal);
  }

  // What a fork does not pass is judged by a whole run.
  diagnosis::Report runQuickly(std::uint64_t index) {
    const std::optional<diagnosis::Report> forked =
        forkClient_ ? forkClient_->run(scheduleAt(index)) : std::nullopt;
    if (forked && forked->verdict == protocol::Verdict::Ok) return *forked;
    stopForkServer();
    diagnosis::Report report = runOnce(index, nowhere_.descriptor(), false);
    if (forked && report.verdict == protocol::Verdict::Ok) report.verdict = forked->verdict;
    return report;
  }

  SearchResult runAndExplain(std::uint64_t index) {
    const File output = File::inMemory("hsareplay-output");
    return {runOnce(index, output.descriptor(), true), {}, output.text(kOutputShown)};
  }

  int runJob(const diagnosis::Report& first) try {
    startForkServer(first);
    for (std::uint64_t index = progress_->next++; index < std::min(total_, progress_->firstFailing.load());
         index = progress_->next++) {
      const diagnosis::Report report = runQuickly(index);
      if (report.verdict != protocol::Verdict::Ok) {
        lower(progress_->firstFailing, index);
        break;
      }
      if (report.unreachedDispatch.empty()) progress_->reachedDispatch = true;
      if (!report.controlled) lower(progress_->firstUncontrolled, index);
      const bool repeats = index < protocol::kStrategyNames.size() || index % kRepeatEvery == 0;
      if (repeats && !isSameRun(report, runQuickly(index))) lower(progress_->firstUnrepeatable, index);
      ++progress_->done;
    }
    stopForkServer();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "hsareplay: {}\n", error.what());
    return 1;
  }

  void runJobs(const diagnosis::Report& first) {
    std::list<ChildProcess> jobs;
    while (jobs.size() < std::min<std::uint64_t>(options_.jobs, total_))
      jobs.emplace_back(ChildProcess::Options{.body = [&] { return runJob(first); }});
    bool lost = false;
    for (ChildProcess& job : jobs) {
      for (; options_.onProgress && !job.waitStatus(); job.await({}, kProgressInterval))
        options_.onProgress(progress_->done, total_);
      lost = job.wait() != 0 || lost;
    }
    if (lost) throw Error("a job of the search was lost, so its schedules have not been run");
  }

  void judge(SearchResult& result, std::uint64_t last) {
    diagnosis::Report& report = result.report;
    const auto seedAt = [&](std::uint64_t index) { return scheduleAt(index).seed; };
    if (report.verdict == protocol::Verdict::Ok && progress_->firstFailing != kNoSchedule) {
      report.verdict = protocol::Verdict::Failed;
      report.message =
          fmt::format("the run with seed {} failed, and passed when it was repeated", seedAt(last));
      lower(progress_->firstUnrepeatable, last);
    } else if (report.verdict != protocol::Verdict::Ok && !report.timedOut &&
               !isSameRun(report, runOnce(last, nowhere_.descriptor(), false))) {
      lower(progress_->firstUnrepeatable, last);
    }
    if (report.verdict != protocol::Verdict::Ok) result.failing = scheduleAt(last);
    if (progress_->reachedDispatch) report.unreachedDispatch.clear();
    report.deterministic = progress_->firstUnrepeatable == kNoSchedule;
    if (!*report.deterministic) {
      report.notes.push_back(fmt::format(
          "the program is not deterministic under control: seed {} gave two different runs, so a schedule "
          "may not repeat "
          "its failure. Look for real time, random numbers, process ids, files or other processes",
          seedAt(progress_->firstUnrepeatable)));
    }
    if (report.controlled && progress_->firstUncontrolled != kNoSchedule) {
      report.controlled = false;
      report.notes.push_back(fmt::format(
          "with seed {}, a thread waited in a way that is not under control; run that seed to see which",
          seedAt(progress_->firstUncontrolled)));
    }
  }

  Supervised supervised_;
  const SearchOptions& options_;
  const std::uint64_t total_;
  Mapping mapping_;
  SharedProgress* progress_ = nullptr;
  std::optional<ForkClient> forkClient_;
  const File nowhere_ = File::open("/dev/null", O_WRONLY);
};

}  // namespace

SearchResult search(Supervised supervised, const SearchOptions& options) {
  return Search(std::move(supervised), options).run();
}

}  // namespace hsareplay::harness
