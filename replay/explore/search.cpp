#include "replay/explore/search.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "replay/explore/screener.h"
#include "trace/error.h"
#include "trace/file.h"

namespace hsareplay::replay {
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
  std::atomic<bool> hasHitAim{false};
};

void lower(std::atomic<std::uint64_t>& least, std::uint64_t value) {
  for (std::uint64_t seen = least; value < seen && !least.compare_exchange_weak(seen, value);) {
  }
}

bool isSameRun(const Report& a, const Report& b) {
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
        file_(trace::File::inMemory("hsareplay-search")) {
    file_.truncate(sizeof(Board));
    mapping_ = trace::Mapping::shared(file_, sizeof(Board), PROT_READ | PROT_WRITE);
    board_ = std::construct_at(reinterpret_cast<Board*>(mapping_.start()));
  }

  SearchResult run() && {
    if (total_ == 0)
      throw Error("there is no schedule to run: --schedules must be at least the number of shards");
    // Here, a command that cannot start is an error with its reason.
    SearchResult result = runAndExplain(0);
    std::uint64_t last = 0;
    if (result.report.verdict == Verdict::Ok) {
      runJobs(result.report);
      last = std::min(board_->firstFailing.load(), total_ - 1);
      if (board_->firstFailing != kNoSchedule) result = runAndExplain(last);
    }
    result.report.schedules = last + 1;
    judge(result, last);
    return result;
  }

 private:
  mock::Schedule scheduleAt(std::uint64_t index) const {
    const std::uint64_t seed = options_.firstSeed + options_.shard + index * options_.shards;
    return {seed,
            options_.strategy.value_or(static_cast<mock::Strategy>(seed % mock::kStrategyNames.size()))};
  }

  Report runOnce(std::uint64_t index, int output, bool explains) {
    supervised_.schedule = scheduleAt(index);
    supervised_.output = output;
    supervised_.explains = explains;
    Report report = supervise(supervised_);
    endIfInterrupted(report.interruptedBy);
    return report;
  }

  static void endIfInterrupted(int signal) {
    if (signal == 0) return;
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }

  // A fork stands for a whole run only if it gave the first schedule's very steps.
  void startScreening(const Report& first) {
    if (!first.missedAim.empty()) return;
    supervised_.schedule = scheduleAt(0);
    supervised_.output = nowhere_.descriptor();
    const std::optional<Report> forked = screener_.emplace(supervised_).run(scheduleAt(0));
    // A replay's digest is taken before its tools are unloaded.
    if (!forked || forked->verdict != Verdict::Ok || forked->trail != first.trail ||
        (!supervised_.replays && forked->digest != first.digest))
      stopScreening();
  }

  void stopScreening() {
    const int signal = screener_ ? screener_->interruptedBy() : 0;
    screener_.reset();
    endIfInterrupted(signal);
  }

  // What a fork does not pass is judged by a whole run.
  Report runQuickly(std::uint64_t index) {
    const std::optional<Report> forked = screener_ ? screener_->run(scheduleAt(index)) : std::nullopt;
    if (forked && forked->verdict == Verdict::Ok) return *forked;
    stopScreening();
    Report report = runOnce(index, nowhere_.descriptor(), false);
    if (forked && report.verdict == Verdict::Ok) report.verdict = forked->verdict;
    return report;
  }

  SearchResult runAndExplain(std::uint64_t index) {
    const trace::File output = trace::File::inMemory("hsareplay-output");
    SearchResult result{runOnce(index, output.descriptor(), true), {}, {}};
    result.output.resize(std::min(output.size(), kOutputShown));
    output.readAt(output.size() - result.output.size(),
                  {reinterpret_cast<std::uint8_t*>(result.output.data()), result.output.size()});
    return result;
  }

  void work(const Report& first) {
    startScreening(first);
    for (std::uint64_t index = board_->next++; index < std::min(total_, board_->firstFailing.load());
         index = board_->next++) {
      const Report report = runQuickly(index);
      if (report.verdict != Verdict::Ok) return lower(board_->firstFailing, index);
      if (report.missedAim.empty()) board_->hasHitAim = true;
      if (!report.controlled) lower(board_->firstUncontrolled, index);
      const bool repeats = index < mock::kStrategyNames.size() || index % kRepeatEvery == 0;
      if (repeats && !isSameRun(report, runQuickly(index))) lower(board_->firstUnrepeatable, index);
      ++board_->done;
    }
  }

  pid_t startJob(const Report& first) {
    const pid_t job = ::fork();
    if (job < 0) throw systemError("cannot start a job");
    if (job > 0) return job;
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    try {
      work(first);
      stopScreening();
    } catch (const std::exception& error) {
      fmt::print(stderr, "hsareplay: {}\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }

  void runJobs(const Report& first) {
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
    Report& report = result.report;
    const auto seedAt = [&](std::uint64_t index) { return scheduleAt(index).seed; };
    if (report.verdict == Verdict::Ok && board_->firstFailing != kNoSchedule) {
      report.verdict = Verdict::Failed;
      report.message =
          fmt::format("the run with seed {} failed, and passed when it was repeated", seedAt(last));
      lower(board_->firstUnrepeatable, last);
    } else if (report.verdict != Verdict::Ok && !report.timedOut &&
               !isSameRun(report, runOnce(last, nowhere_.descriptor(), false))) {
      lower(board_->firstUnrepeatable, last);
    }
    if (report.verdict != Verdict::Ok) result.failing = scheduleAt(last);
    if (board_->hasHitAim) report.missedAim.clear();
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
  trace::File file_;
  trace::Mapping mapping_;
  Board* board_ = nullptr;
  std::optional<Screener> screener_;
  const trace::File nowhere_ = trace::File::open("/dev/null", O_WRONLY);
};

}  // namespace

SearchResult search(Supervised supervised, const SearchOptions& options) {
  return Search(std::move(supervised), options).run();
}

}  // namespace hsareplay::replay
