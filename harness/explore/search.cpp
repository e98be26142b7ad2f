#include "harness/explore/search.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "harness/explore/fork_client.h"
#include "os/error.h"
#include "os/file.h"

namespace hsareplay::harness {
namespace {

constexpr std::uint64_t kNoSchedule = ~std::uint64_t{0};
// Running a schedule twice is the test of determinism. One of each strategy is, and then one in so many.
constexpr std::uint64_t kRepeatEvery = 101;
constexpr std::size_t kOutputShown = 4096;
constexpr useconds_t kProgressInterval = 20'000;

// Shared by the jobs, which are processes, since each supervises a child of its own.
struct Board {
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

class Search {
 public:
  Search(Supervised supervised, const SearchOptions& options)
      : supervised_(std::move(supervised)),
        options_(options),
        total_(options.schedules > options.shard
                   ? (options.schedules - options.shard - 1) / options.shards + 1
                   : 0),
        file_(File::inMemory("hsareplay-search")) {
    file_.truncate(sizeof(Board));
    mapping_ = Mapping::shared(file_, sizeof(Board), PROT_READ | PROT_WRITE);
    board_ = std::construct_at(reinterpret_cast<Board*>(mapping_.start()));
  }

  SearchResult run() && {
    if (total_ == 0)
      throw Error("there is no schedule to run: --schedules must be at least the number of shards");
    // Here, a command that cannot start is an error with its reason.
    SearchResult result = runAndExplain(0);
    std::uint64_t last = 0;
    if (result.report.verdict == protocol::Verdict::Ok) {
      runJobs(result.report);
      last = std::min(board_->firstFailing.load(), total_ - 1);
      if (board_->firstFailing != kNoSchedule) result = runAndExplain(last);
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
    endIfInterrupted(report.interruptedBy);
    return report;
  }

  static void endIfInterrupted(int signal) {
    if (signal == 0) return;
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }

  // A fork stands for a whole run only if it gave the first schedule's very steps.
  void startForkServer(const diagnosis::Report& first) {
    if (!first.unreachedDispatch.empty()) return;
    supervised_.schedule = scheduleAt(0);
    supervised_.output = nowhere_.descriptor();
    const std::optional<diagnosis::Report> forked = forkClient_.emplace(supervised_).run(scheduleAt(0));
    // A replay's digest is taken before its tools are unloaded.
    if (!forked || forked->verdict != protocol::Verdict::Ok || forked->trail != first.trail ||
        (!supervised_.replays && forked->digest != first.digest))
      stopForkServer();
  }

  void stopForkServer() {
    const int signal = forkClient_ ? forkClient_->interruptedBy() : 0;
    forkClient_.reset();
    endIfInterrupted(signal);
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
    SearchResult result{runOnce(index, output.descriptor(), true), {}, {}};
    result.output.resize(std::min(output.size(), kOutputShown));
    output.readAt(output.size() - result.output.size(),
                  {reinterpret_cast<std::uint8_t*>(result.output.data()), result.output.size()});
    return result;
  }

  void work(const diagnosis::Report& first) {
    startForkServer(first);
    for (std::uint64_t index = board_->next++; index < std::min(total_, board_->firstFailing.load());
         index = board_->next++) {
      const diagnosis::Report report = runQuickly(index);
      if (report.verdict != protocol::Verdict::Ok) return lower(board_->firstFailing, index);
      if (report.unreachedDispatch.empty()) board_->reachedDispatch = true;
      if (!report.controlled) lower(board_->firstUncontrolled, index);
      const bool repeats = index < protocol::kStrategyNames.size() || index % kRepeatEvery == 0;
      if (repeats && !isSameRun(report, runQuickly(index))) lower(board_->firstUnrepeatable, index);
      ++board_->done;
    }
  }

  pid_t startJob(const diagnosis::Report& first) {
    const pid_t job = ::fork();
    if (job < 0) throw systemError("cannot start a job");
    if (job > 0) return job;
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    try {
      work(first);
      stopForkServer();
    } catch (const std::exception& error) {
      fmt::print(stderr, "hsareplay: {}\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }

  void runJobs(const diagnosis::Report& first) {
    std::vector<pid_t> jobs;
    while (jobs.size() < std::min<std::uint64_t>(options_.jobs, total_)) jobs.push_back(startJob(first));
    bool lost = false;
    for (const pid_t job : jobs) {
      int status = 0;
      while (::waitpid(job, &status, options_.onProgress ? WNOHANG : 0) == 0) {
        options_.onProgress(board_->done, total_);
        ::usleep(kProgressInterval);
      }
      lost = lost || status != 0;
    }
    if (lost) throw Error("a job of the search was lost, so its schedules have not been run");
  }

  void judge(SearchResult& result, std::uint64_t last) {
    diagnosis::Report& report = result.report;
    const auto seedAt = [&](std::uint64_t index) { return scheduleAt(index).seed; };
    if (report.verdict == protocol::Verdict::Ok && board_->firstFailing != kNoSchedule) {
      report.verdict = protocol::Verdict::Failed;
      report.message =
          fmt::format("the run with seed {} failed, and passed when it was repeated", seedAt(last));
      lower(board_->firstUnrepeatable, last);
    } else if (report.verdict != protocol::Verdict::Ok && !report.timedOut &&
               !isSameRun(report, runOnce(last, nowhere_.descriptor(), false))) {
      lower(board_->firstUnrepeatable, last);
    }
    if (report.verdict != protocol::Verdict::Ok) result.failing = scheduleAt(last);
    if (board_->reachedDispatch) report.unreachedDispatch.clear();
    report.deterministic = board_->firstUnrepeatable == kNoSchedule;
    if (!*report.deterministic) {
      report.notes.push_back(fmt::format(
          "the program is not deterministic under control: seed {} gave two different runs, so a schedule "
          "may not repeat "
          "its failure. Look for real time, random numbers, process ids, files or other processes",
          seedAt(board_->firstUnrepeatable)));
    }
    if (report.controlled && board_->firstUncontrolled != kNoSchedule) {
      report.controlled = false;
      report.notes.push_back(fmt::format(
          "with seed {}, a thread waited in a way that is not under control; run that seed to see which",
          seedAt(board_->firstUncontrolled)));
    }
  }

  Supervised supervised_;
  const SearchOptions& options_;
  const std::uint64_t total_;
  File file_;
  Mapping mapping_;
  Board* board_ = nullptr;
  std::optional<ForkClient> forkClient_;
  const File nowhere_ = File::open("/dev/null", O_WRONLY);
};

}  // namespace

SearchResult search(Supervised supervised, const SearchOptions& options) {
  return Search(std::move(supervised), options).run();
}

}  // namespace hsareplay::harness
