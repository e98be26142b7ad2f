#include "harness/launch/slurm_jobs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>

#include "os/error.h"
#include "os/process/reaper.h"
#include "os/process/signals_blocked.h"
#include "os/text/bad_input.h"
#include "os/text/user_text.h"

namespace hsareplay::harness {
namespace {

constexpr int kMostFailedAsks = 10;
constexpr std::string_view kDecimalDigits = "0123456789";

struct SlurmReply {
  int status;
  std::string text;
};

SlurmReply askSlurm(const std::vector<std::string>& command) try {
  const File output = File::inMemory("hsareplay-slurm");
  const int status = ChildProcess({.command = command, .output = output.descriptor()}).wait();
  return {status, std::string(trimmed(output.text()))};
} catch (const Error& error) {
  return {-1, error.what()};
}

std::vector<std::string> onCluster(const std::string& cluster, std::vector<std::string> command) {
  if (!cluster.empty()) command.insert(command.begin() + 1, "--clusters=" + cluster);
  return command;
}

// With a cluster, squeue prints its name first, in spite of --noheader.
bool listsJob(const std::string& text) {
  return std::ranges::any_of(linesOf(text), [](const auto& numbered) {
    const auto& [number, line] = numbered;
    return line.find_first_of(kDecimalDigits) == 0;
  });
}

}  // namespace

SlurmJobs::~SlurmJobs() {
  cancel();
  release();
}

bool SlurmJobs::submit(unsigned tasks, const std::vector<std::string>& options,
                       const std::vector<std::string>& script) {
  std::vector<std::string> words{"sbatch", "--parsable", "--job-name=hsareplay"};
  words.insert(words.end(), options.begin(), options.end());
  words.push_back(fmt::format("--array=0-{}", tasks - 1));
  words.insert(words.end(), script.begin(), script.end());
  const auto [status, text] = askSlurm(words);
  if (status != 0 && tasks > 1 && text.find("Invalid job array specification") != std::string::npos)
    return false;
  if (status != 0) throw Error("--slurm: sbatch failed: " + text);

  // The answer is ID or ID;CLUSTER, among whatever warnings the site prints.
  std::string id;
  std::string cluster;
  for (const auto& [number, line] : linesOf(text)) {
    const std::string_view first = std::string_view(line).substr(0, line.find(';'));
    if (first.empty() || first.find_first_not_of(kDecimalDigits) != std::string_view::npos) continue;
    id = first;
    cluster = trimmed(std::string_view(line).substr(std::min(first.size() + 1, line.size())));
  }
  if (id.empty()) throw Error("--slurm: sbatch gave no job id: " + text);
  idsByCluster_[cluster].push_back(id);
  startCanceller();
  return true;
}

bool SlurmJobs::areQueued() {
  for (const auto& [cluster, ids] : idsByCluster_) {
    const auto [status, text] = askSlurm(onCluster(
        cluster, {"squeue", "--noheader", "--format=%i", "--jobs", fmt::to_string(fmt::join(ids, ","))}));
    const bool hasAnswered = status == 0 || text.find("Invalid job id") != std::string::npos;
    if (!hasAnswered && ++failedAsks_ == kMostFailedAsks)
      throw Error("--slurm: squeue keeps failing: " + text);
    if (!hasAnswered) return true;
    if (status == 0 && listsJob(text)) {
      failedAsks_ = 0;
      return true;
    }
  }
  return false;
}

void SlurmJobs::release() {
  idsByCluster_.clear();
  if (!canceller_) return;
  canceller_->kill();
  canceller_->wait();
  canceller_.reset();
}

std::string SlurmJobs::names() const {
  std::vector<std::string> parts;
  parts.reserve(idsByCluster_.size());
  for (const auto& [cluster, ids] : idsByCluster_) {
    parts.push_back(fmt::format("job{} {}{}{}", ids.size() > 1 ? "s" : "", fmt::join(ids, ","),
                                cluster.empty() ? "" : " on the cluster ", cluster));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

void SlurmJobs::cancel() const {
  for (const auto& [cluster, ids] : idsByCluster_) {
    std::vector<std::string> words{"scancel"};
    words.insert(words.end(), ids.begin(), ids.end());
    askSlurm(onCluster(cluster, words));
  }
}

// A fork that cancels the jobs if this process is killed. It knows the jobs so far, and replaces the last
// one.
void SlurmJobs::startCanceller() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw systemError("--slurm: cannot make a pipe");
  const File ready(ends[0], "the canceller's pipe");
  File readiness(ends[1], "the canceller's pipe");
  const File nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null");
  const auto body = [&, owner = ::getpid()] {
    {
      const SignalsBlocked blocked;
      ::prctl(PR_SET_PDEATHSIG, kKillTreeSignal);
      ::prctl(PR_SET_NAME, kReaperName);
      ::setsid();
      readiness = {};
      sigset_t awaited;
      sigemptyset(&awaited);
      sigaddset(&awaited, kKillTreeSignal);
      while (::getppid() == owner) ::sigwaitinfo(&awaited, nullptr);
      static_cast<void>(std::signal(kKillTreeSignal, SIG_IGN));
    }
    cancel();
    return 0;
  };
  if (canceller_) {
    canceller_->kill();
    canceller_->wait();
  }
  canceller_.emplace(ChildProcess::Options{.body = body, .output = nowhere.descriptor()});
  readiness = {};
  awaitReadable({ready.descriptor()}, std::chrono::seconds(10));
}

}  // namespace hsareplay::harness
