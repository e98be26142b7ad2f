#include "harness/supervision/host_kernel_notes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "os/text/printable.h"

namespace hsareplay::harness {
namespace {

template <std::size_t Size>
std::string textStoredIn(const std::array<char, Size>& text) {
  return {text.data(), ::strnlen(text.data(), Size)};
}

}  // namespace

void nameCrashedHostKernel(diagnosis::Report& crash, const protocol::RunFile& run, pid_t process) {
  for (const protocol::RunCounters& counters : run.processCounters()) {
    if (counters.process.pid == process && counters.runningHostKernel.front() != 0)
      crash.message = fmt::format("{} crashed: {}", textStoredIn(counters.runningHostKernel), crash.message);
  }
}

void noteHostKernels(diagnosis::Report& report, const protocol::Script& script,
                     const protocol::RunFile& run) {
  if (report.badInput) return;
  // The program may have a handler of its own for crashes, or the time limit may have run out.
  for (const protocol::RunCounters& counters : run.processCounters()) {
    const std::string running = textStoredIn(counters.runningHostKernel);
    if (!running.empty() && report.verdict != protocol::Verdict::Ok && !report.message.starts_with(running))
      report.notes.push_back(running + " had not returned when its process ended");
  }

  const protocol::RunCounters total = run.total();
  std::vector<std::string> unused;
  std::size_t flag = script.faults.size() + script.kernels.size();
  for (const std::string& library : script.hostKernels) {
    if (flag < total.used.size() && !total.used.at(flag)) unused.push_back(printable(library));
    ++flag;
  }
  if (unused.empty()) return;
  const std::string without = textStoredIn(total.withoutHostKernel);
  const std::string text =
      fmt::format("no launch matched the host kernels in {}{}", fmt::join(unused, " and "),
                  without.empty() ? "" : "; the kernels without one were " + without);
  // A misspelt name would let a test pass, on results that nothing computed.
  const bool isError = unused.size() == script.hostKernels.size() && !without.empty() &&
                       report.verdict == protocol::Verdict::Ok && report.unreachedDispatch.empty();
  if (isError) {
    report.unreachedDispatch = text;
  } else {
    report.notes.push_back(text);
  }
}

}  // namespace hsareplay::harness
