#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "os/text/printable.h"
#include "trace/ring/fold.h"
#include "trace/state/summary.h"

namespace hsareplay::cli {
namespace {

namespace fs = std::filesystem;
using namespace trace;

std::string sizeText(std::uint64_t bytes) {
  constexpr std::uint64_t kMebibyte = 1U << 20;
  return bytes < kMebibyte ? fmt::format("{} KiB", (bytes + 1023) / 1024)
                           : fmt::format("{:.1f} MiB", static_cast<double>(bytes) / kMebibyte);
}

struct Recovery {
  std::string path;
  bool isFolded = false;
  bool isCutOff = false;
  std::uint64_t events = 0;
};

// In place, if there is no output.
Recovery recoverTrace(const std::string& path, const std::string& output) {
  const TraceSource source = TraceSource::open(path);
  // A damaged trace is refused before anything is changed.
  const Summary summary = summarize(source);
  if (!output.empty()) foldInto(source, output);
  const bool isFolded = output.empty() ? foldInPlace(path) : source.isRecovered();
  return {output.empty() ? path : output, isFolded, !summary.ending, summary.events};
}

int recoverOne(const std::string& path, const std::string& output) {
  const Recovery recovery = recoverTrace(path, output);
  const Summary summary = summarize(TraceSource::open(recovery.path));
  print(fmt::format("{} stands alone, with {}; {}\n", printable(recovery.path),
                    counted(summary.events, "event", "events"),
                    recovery.isFolded ? "its last ones came from the ring file"
                    : summary.ending  ? "there was nothing to recover"
                                      : "its tail is cut off, and no ring file holds the rest"));
  return kExitFine;
}

class JobRecovery {
 public:
  explicit JobRecovery(const RecoverArguments& arguments)
      : input_(arguments.trace), output_(arguments.output) {}

  int add(const JobTraces& job) {
    return forEachProcess(job, [&](const ProcessTrace& process) {
      const fs::path copy =
          output_.empty() ? "" : output_ / fs::path(process.path).lexically_relative(input_);
      if (!copy.empty()) prepareFolder(copy.parent_path());
      const Recovery recovery = recoverTrace(process.path, copy);
      folded_ += recovery.isFolded ? 1 : 0;
      cutOff_ += recovery.isCutOff ? 1 : 0;
      events_ += recovery.events;
      bytes_ += fs::file_size(recovery.path);
      traces_.insert(recovery.path);
    });
  }

  std::string text() const {
    const fs::path& folder = output_.empty() ? input_ : output_;
    std::string text =
        fmt::format("{} has {}, with {}; {}\n", printable(folder.native()),
                    counted(traces_.size(), "trace", "traces"), counted(events_, "event", "events"),
                    folded_ == 0 ? "there was nothing to recover"
                                 : fmt::format("the last events of {} came from ring files", folded_));
    if (cutOff_ > 0)
      text += fmt::format("the tail of {} is cut off, and no ring file holds the rest\n",
                          counted(cutOff_, "trace", "traces"));
    const std::size_t others = countOtherFiles(folder);
    if (others == 0)
      return text + fmt::format("send the folder {} ({})\n", printable(folder.native()), sizeText(bytes_));
    return text +
           fmt::format("send these traces ({}); the folder also has {}, and -o DIR copies only the traces\n",
                       sizeText(bytes_), counted(others, "other file", "other files"));
  }

 private:
  std::size_t countOtherFiles(const fs::path& folder) const {
    std::size_t others = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const auto within = traces_.lower_bound(entry.path() / "");
      if (within != traces_.end() && within->starts_with((entry.path() / "").native())) {
        others += countOtherFiles(entry.path());
      } else if (!traces_.contains(entry.path())) {
        ++others;
      }
    }
    return others;
  }

  const fs::path input_;
  const fs::path output_;
  std::set<std::string> traces_;
  std::size_t folded_ = 0;
  std::size_t cutOff_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace

int recover(const RecoverArguments& arguments) {
  // Unless a rank is picked, the whole folder is to be sent, with its earlier runs.
  JobChoice choice = arguments.choice;
  choice.takesAllRuns = !choice.run && !choice.rank;
  const JobTraces job = openJob(arguments.trace, choice);
  std::error_code ignored;
  const bool intoFolder = job.path() != job.processes().front().path &&
                          (arguments.output.ends_with('/') || fs::is_directory(arguments.output, ignored));
  if ((job.isSingle() && !intoFolder) || (choice.rank && arguments.output.ends_with(kTraceSuffix)))
    return recoverOne(oneTraceOf(job).path, arguments.output);

  if (!arguments.output.empty()) prepareJobFolder(arguments.output, job);
  JobRecovery recovery(arguments);
  const int status = recovery.add(job);
  if (!job.missingRanks().empty())
    print(fmt::format("there is no trace of {}\n", ranksText(job.missingRanks())));
  print(recovery.text());
  return status;
}

}  // namespace hsareplay::cli
