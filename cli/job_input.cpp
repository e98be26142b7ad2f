#include "cli/job_input.h"

#include <fmt/core.h>

#include <filesystem>

#include "cli/output.h"
#include "os/error.h"
#include "protocol/exit_status.h"

namespace hsareplay::cli {

trace::JobTraces openJob(const std::string& path, const trace::JobChoice& choice) {
  constexpr std::size_t kMostTold = 5;
  trace::JobTraces job(path, choice);
  for (const std::string& note : job.notes()) tell(note);
  const std::size_t unreadable = job.unreadable().size();
  for (std::size_t i = 0; i < std::min(unreadable, kMostTold); ++i) tell(job.unreadable()[i].problem);
  if (unreadable > kMostTold)
    tell(counted(unreadable - kMostTold, "more trace", "more traces") + " cannot be read either");
  return job;
}

const trace::ProcessTrace& oneTraceOf(const trace::JobTraces& job) {
  const trace::ProcessTrace& process = job.one();
  if (job.processes().size() > 1)
    tell(fmt::format("of {} traces, this takes {}, the largest of rank {}; name a file to take another",
                     job.processes().size(), process.path, process.header.rank));
  return process;
}

int forEachProcess(const trace::JobTraces& job,
                   const std::function<void(const trace::ProcessTrace&)>& visit) {
  int status = job.unreadable().empty() ? kExitFine : kExitBadInput;
  for (const trace::ProcessTrace& process : job.processes()) {
    try {
      visit(process);
    } catch (const Error& error) {
      if (job.isSingle() || std::ferror(stdout) != 0) throw;
      flushOutput();
      tell(error.what());
      status = kExitBadInput;
    }
  }
  return status;
}

void checkOutputPath(const std::string& path, const std::string& what, const trace::JobTraces& input) {
  for (const trace::ProcessTrace& process : input.processes()) checkOutputPath(path, what, process.path);
}

void checkOutputPath(const std::string& path, const std::string& what, const harness::LaunchPlan& plan) {
  checkOutputPath(path, what, plan.input);
  for (const protocol::Launch::Recording& recording : plan.supervised.launch.playback)
    checkOutputPath(path, what, recording.trace);
}

void prepareJobFolder(const std::string& folder, const trace::JobTraces& input) {
  if (folder.ends_with(trace::kTraceSuffix))
    throw Error(fmt::format("{} holds {}, so -o must name a folder; or pick one trace with --rank",
                            input.path(), counted(input.processes().size(), "trace", "traces")));
  prepareFolder(folder);
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == trace::kTraceSuffix)
      throw Error(
          fmt::format("{} holds traces already, which would count as part of the new job; name another "
                      "folder with -o",
                      folder));
  }
}

}  // namespace hsareplay::cli
