#include "diagnosis/recorded/job_of_traces.h"

#include <fmt/core.h>
#include <sched.h>

#include <atomic>
#include <future>

#include "diagnosis/recorded/trace_diagnosis.h"
#include "os/error.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::diagnosis {
namespace {

std::size_t usableProcessors() {
  // Each holds a trace's state, and a login node has other users.
  constexpr int kMostThreads = 16;
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? static_cast<std::size_t>(std::clamp(CPU_COUNT(&allowed), 1, kMostThreads))
             : 1;
}

// A full ring has a wait for each of its packets. Those that lead to the cause come first.
void shorten(Report& report, std::size_t processes) {
  constexpr std::size_t kWaitsOfJob = 1 << 16;
  constexpr std::size_t kLeastWaits = 16;
  const std::size_t most = std::max({kWaitsOfJob / processes, kLeastWaits, report.brief.steps.size()});
  if (report.waits.size() <= most) return;
  report.notes.push_back(fmt::format("{} more waits are left out; the diagnosis of this trace alone has them",
                                     report.waits.size() - most));
  report.waits.resize(most);
  report.waits.shrink_to_fit();
  report.unfinishedPackets.clear();
}

}  // namespace

JobProcess summarizeTrace(const trace::TraceSource& source, const std::string& path,
                          const std::string& symbols) {
  JobProcess process = diagnoseProcess(source, nullptr, symbols);
  process.trace = path;
  return process;
}

DiagnosedTraces diagnoseTraces(const trace::JobTraces& job, const std::string& symbols) {
  const std::vector<trace::ProcessTrace>& traces = job.processes();
  std::vector<JobProcess> processes(traces.size());
  std::vector<std::string> problems(traces.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < traces.size(); i = next++) {
      // One damaged trace must not hide the others.
      try {
        processes[i] = summarizeTrace(trace::TraceSource::open(traces[i].path), traces[i].path, symbols);
        if (traces.size() > 1) shorten(processes[i].report, traces.size());
      } catch (const Error& error) {
        problems[i] = error.what();
      }
    }
  };
  // Where no thread can be started, the work is deferred, and none is left by then.
  std::vector<std::future<void>> helpers(std::min(usableProcessors(), traces.size()) - 1);
  for (std::future<void>& helper : helpers)
    helper = std::async(std::launch::async | std::launch::deferred, work);
  work();
  for (std::future<void>& helper : helpers) helper.get();

  DiagnosedTraces diagnosed;
  std::set<std::uint32_t> missing(job.missingRanks().begin(), job.missingRanks().end());
  for (std::size_t i = 0; i < traces.size(); ++i) {
    if (problems[i].empty()) continue;
    diagnosed.problems.push_back(problems[i]);
    if (const std::optional<std::uint32_t> rank = traces[i].rank()) missing.insert(*rank);
  }
  for (std::size_t i = 0; i < traces.size(); ++i) {
    if (!problems[i].empty()) continue;
    if (const std::optional<std::uint32_t> rank = traces[i].rank()) missing.erase(*rank);
    for (Wait& wait : processes[i].report.waits)
      wait.waiterId.process = wait.waitsForId.process =
          static_cast<std::uint32_t>(diagnosed.processes.size());
    diagnosed.processes.push_back(std::move(processes[i]));
  }
  diagnosed.missingRanks.assign(missing.begin(), missing.end());
  return diagnosed;
}

}  // namespace hsareplay::diagnosis
