#include "harness/slurm/slurm_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>

#include "os/error.h"
#include "os/process/child_process.h"
#include "os/temporary_folder.h"
#include "os/text/user_text.h"

namespace hsareplay::harness {
namespace {

using namespace std::chrono_literals;

// The controller is asked ever more rarely, as its administrators wish.
constexpr auto kFirstAsk = 2s;
constexpr auto kRarestAsk = 30s;
// For files that a network file system shows late.
constexpr auto kGrace = 3s;
constexpr int kMostFailedAsks = 10;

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

class Array {
 public:
  explicit Array(const ArrayJob& job) : job_(job), folder_(job.folder, ".hsareplay-slurm-") {}
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() {
    if (!id_.empty() && !isOver_) askSlurm({"scancel", id_});
  }

  void submit() {
    std::ofstream(folder_ / "job") << script();
    std::vector<std::string> words{"sbatch", "--parsable", "--job-name=hsareplay"};
    words.insert(words.end(), job_.sbatchOptions.begin(), job_.sbatchOptions.end());
    words.insert(words.end(), {fmt::format("--array=0-{}", job_.shards - 1),
                               "--chdir=" + folder_.path().string(), "--output=%a.log", folder_ / "job"});
    const auto [status, text] = askSlurm(words);
    if (status != 0) throw Error("--slurm: sbatch failed: " + text);
    id_ = text.substr(text.rfind('\n') + 1);
    id_.resize(std::min(id_.find_first_not_of("0123456789"), id_.size()));
    if (id_.empty()) throw Error("--slurm: sbatch gave no job id: " + text);
    job_.tell(fmt::format("waiting for Slurm's job {}, of {} shards", id_, job_.shards));
  }

  void await(const CaughtSignals& signals) {
    using Clock = std::chrono::steady_clock;
    std::chrono::seconds pause = kFirstAsk;
    for (auto next = Clock::now() + pause; !allHaveEnded();) {
      if (awaitReadable({signals.descriptor()}, 100ms)) return;
      if (Clock::now() < next) continue;
      if (isOver_) return;
      isOver_ = !isQueued();
      pause = isOver_ ? kGrace : std::min(pause + pause / 2, kRarestAsk);
      next = Clock::now() + pause;
    }
    isOver_ = true;
  }

  ShardResult resultOf(unsigned shard) const {
    const std::string status = read(shard, "status");
    return {status.empty() ? Json() : Json::parse(read(shard, "json"), nullptr, false),
            status.empty() ? -1 : std::stoi(status), read(shard, "out"),
            read(shard, "err") + read(shard, "log")};
  }

 private:
  std::string script() const {
    std::string command;
    for (std::size_t i = 0; i < job_.command.size(); ++i) {
      command += forShell(job_.command[i]) + ' ';
      if (i == 1)
        command += fmt::format(R"(--shard "$SLURM_ARRAY_TASK_ID/{}" --report "$shard.json" )", job_.shards);
    }
    return fmt::format(R"(#!/bin/sh
shard={}/$SLURM_ARRAY_TASK_ID
cd {} || exit
{}>"$shard.out" 2>"$shard.err"
echo $? >"$shard.part" && mv "$shard.part" "$shard.status"
)",
                       forShell(folder_.path()), forShell(std::filesystem::current_path()), command);
  }

  std::string read(unsigned shard, const char* kind) const {
    return readWholeFile(folder_ / fmt::format("{}.{}", shard, kind)).value_or("");
  }

  // By listing the folder, which a network file system does not answer from a cache of missing names.
  bool allHaveEnded() const {
    return std::ranges::count_if(std::filesystem::directory_iterator(folder_.path()), [](const auto& entry) {
             return entry.path().extension() == ".status";
           }) >= job_.shards;
  }

  bool isQueued() {
    const auto [status, text] = askSlurm({"squeue", "--noheader", "--format=%i", "--jobs", id_});
    failedAsks_ = status == 0 ? 0 : failedAsks_ + 1;
    if (failedAsks_ == kMostFailedAsks) throw Error("--slurm: squeue keeps failing: " + text);
    return status == 0 ? !text.empty() : text.find("Invalid job id") == std::string::npos;
  }

  const ArrayJob& job_;
  const TemporaryFolder folder_;
  std::string id_;
  bool isOver_ = false;
  int failedAsks_ = 0;
};

}  // namespace

std::vector<ShardResult> runArray(const ArrayJob& job) {
  const CaughtSignals signals;
  Array array(job);
  array.submit();
  array.await(signals);
  std::vector<ShardResult> results;
  results.reserve(job.shards);
  for (unsigned shard = 0; shard < job.shards; ++shard) results.push_back(array.resultOf(shard));
  return results;
}

}  // namespace hsareplay::harness
