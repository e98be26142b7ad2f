#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "agents/agent_list.h"
#include "harness/launch/launch_plan.h"
#include "os/temporary_folder.h"
#include "output/output_folder.h"

namespace hsareplay::harness {
namespace {

// Where each process enters itself, as output/output_folder.h describes.
class Roster {
 public:
  using Path = std::filesystem::path;

  explicit Roster(Path output) : output_(std::move(output)), folder_(output_) {}

  const Path& path() const { return folder_.path(); }
  bool isEmpty() const { return !std::filesystem::is_symlink(folder_ / output::kFirstInRoster); }

  // The next pass's files will hold all that these do.
  void dropPass() const {
    for (const Path& process : laterProcesses()) {
      std::filesystem::remove_all(output_ / process);
      std::filesystem::remove(folder_ / process);
    }
    std::filesystem::remove(folder_ / output::kFirstInRoster);
  }

  void moveFirstIfOthersCame() const {
    if (laterProcesses().empty()) return;
    const Path subfolder = output_ / std::filesystem::read_symlink(folder_ / output::kFirstInRoster);
    std::filesystem::create_directory(subfolder);
    for (const auto& [file, time] : agentFiles()) {
      if (!before_.contains(file) || time != before_.at(file))
        std::filesystem::rename(output_ / file, subfolder / file);
    }
  }

 private:
  using WriteTimes = std::map<std::string, std::filesystem::file_time_type>;

  WriteTimes agentFiles() const {
    WriteTimes files;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(output_)) {
      const std::string name = entry.path().filename();
      if (agents::isAgentFile(name)) files[name] = entry.last_write_time(ignored);
    }
    return files;
  }

  std::vector<Path> laterProcesses() const {
    std::vector<Path> names;
    for (const auto& entry : std::filesystem::directory_iterator(path())) {
      if (entry.is_symlink() && entry.path().filename() != output::kFirstInRoster)
        names.push_back(entry.path().filename());
    }
    return names;
  }

  const Path output_;
  const TemporaryFolder folder_;
  // What an earlier run left stays where it is.
  const WriteTimes before_ = agentFiles();
};

// The status of a process that a signal has ended is this plus the signal's number.
constexpr int kSignalStatusBase = 128;

// Kernels compute nothing on the mock, so many a program ends by reporting wrong results.
bool allowsAnotherPass(const Supervised& supervised, const diagnosis::Report& report) {
  const bool wasSignalled =
      report.exitStatus > kSignalStatusBase && report.exitStatus < kSignalStatusBase + NSIG;
  return report.interruptedBy == 0 && !wasSignalled &&
         (report.verdict == protocol::Verdict::Ok ||
          (report.verdict == protocol::Verdict::Failed && !supervised.launch.replay));
}

}  // namespace

diagnosis::Report superviseKeepingFiles(const LaunchPlan& plan, const RunOptions& options,
                                        const std::function<void(std::size_t)>& onPass) {
  if (!plan.hasAgents()) return supervise(plan.supervised);

  const Roster::Path output =
      std::filesystem::absolute(options.agentFolder.empty() ? "." : options.agentFolder);
  const Roster roster(output);
  Supervised supervised = plan.supervised;
  supervised.variables[output::kOutputVariable] = output;
  supervised.variables[output::kRosterVariable] = roster.path();
  for (std::size_t pass = 1;; ++pass) {
    if (plan.agents.passes > 1) {
      supervised.variables[plan.agents.passVariable] = std::to_string(pass);
      if (onPass) onPass(pass);
    }
    diagnosis::Report report = supervise(supervised);
    if (pass < plan.agents.passes && !roster.isEmpty() && allowsAnotherPass(supervised, report)) {
      roster.dropPass();
      continue;
    }
    if (roster.isEmpty()) {
      report.notes.emplace_back(
          "no process started the runtime that an agent follows, so there are no files");
    } else if (pass < plan.agents.passes) {
      report.notes.push_back(
          fmt::format("this was counter pass {} of {}, and the rest were not run", pass, plan.agents.passes));
    }
    roster.moveFirstIfOthersCame();
    return report;
  }
}

}  // namespace hsareplay::harness
