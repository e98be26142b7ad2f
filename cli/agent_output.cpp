#include "cli/agent_output.h"

#include <fmt/core.h>

#include <filesystem>

#include "agents/base/settings.h"
#include "agents/files/file_names.h"
#include "cli/agent_setup.h"
#include "cli/console.h"
#include "os/error.h"
#include "output/output_folder.h"

namespace hsareplay::cli {
namespace {

// Where each process enters itself, as output/output_folder.h describes.
class Roster {
 public:
  using Path = std::filesystem::path;

  explicit Roster(Path output) : output_(std::move(output)) {
    std::string name = output_ / ".hsareplay-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr)
      throw systemError("cannot write to the folder " + output_.string());
    path_ = name;
    for (const std::string& file : agentFiles()) before_[file] = timeOf(file);
  }
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;
  ~Roster() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }
  bool isEmpty() const { return !std::filesystem::is_symlink(path_ / output::kFirstInRoster); }

  // The next pass's files will hold all that these do.
  void dropPass() const {
    for (const Path& process : laterProcesses()) {
      std::filesystem::remove_all(output_ / process);
      std::filesystem::remove(path_ / process);
    }
    std::filesystem::remove(path_ / output::kFirstInRoster);
  }

  void moveFirstIfOthersCame() const {
    if (laterProcesses().empty()) return;
    const Path subfolder = output_ / std::filesystem::read_symlink(path_ / output::kFirstInRoster);
    std::filesystem::create_directory(subfolder);
    for (const std::string& file : agentFiles()) {
      if (!before_.contains(file) || timeOf(file) != before_.at(file))
        std::filesystem::rename(output_ / file, subfolder / file);
    }
  }

 private:
  std::vector<std::string> agentFiles() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(output_)) {
      const std::string name = entry.path().filename();
      if (std::ranges::count(agents::files::kAll, name) > 0 ||
          (name.starts_with("capture-") && name.ends_with(".rgp")))
        names.push_back(name);
    }
    return names;
  }

  std::filesystem::file_time_type timeOf(const std::string& file) const {
    std::error_code ignored;
    return std::filesystem::last_write_time(output_ / file, ignored);
  }

  std::vector<Path> laterProcesses() const {
    std::vector<Path> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      if (entry.is_symlink() && entry.path().filename() != output::kFirstInRoster)
        names.push_back(entry.path().filename());
    }
    return names;
  }

  const Path output_;
  Path path_;
  // What an earlier run left stays where it is.
  std::map<std::string, std::filesystem::file_time_type> before_;
};

// Kernels compute nothing on the mock, so many a program ends by reporting wrong results.
bool allowsAnotherPass(const harness::Supervised& supervised, const diagnosis::Report& report) {
  return report.interruptedBy == 0 && (report.verdict == protocol::Verdict::Ok ||
                                       (report.verdict == protocol::Verdict::Failed && !supervised.replays));
}

}  // namespace

diagnosis::Report superviseKeepingFiles(const Launch& launch, const RunOptions& options) {
  if (!options.agentFolder.empty()) prepareFolder(options.agentFolder);
  if (agentsOf(options).empty()) return supervise(launch.supervised);

  const Roster::Path output =
      std::filesystem::absolute(options.agentFolder.empty() ? "." : options.agentFolder);
  const Roster roster(output);
  harness::Supervised supervised = launch.supervised;
  supervised.variables[output::kOutputVariable] = output;
  supervised.variables[output::kRosterVariable] = roster.path();
  for (std::size_t pass = 1;; ++pass) {
    if (launch.passes > 1) {
      supervised.variables[agents::kPassVariable] = std::to_string(pass);
      if (!supervised.replays) tell(fmt::format("counter pass {} of {}", pass, launch.passes));
    }
    diagnosis::Report report = supervise(supervised);
    if (pass < launch.passes && !roster.isEmpty() && allowsAnotherPass(supervised, report)) {
      roster.dropPass();
      continue;
    }
    if (roster.isEmpty()) {
      report.notes.emplace_back(
          "no process started the runtime that an agent follows, so there are no files");
    } else if (pass < launch.passes) {
      report.notes.push_back(
          fmt::format("this was counter pass {} of {}, and the rest were not run", pass, launch.passes));
    }
    roster.moveFirstIfOthersCame();
    return report;
  }
}

}  // namespace hsareplay::cli
