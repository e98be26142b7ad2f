#include <fmt/core.h>

#include <filesystem>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "os/error.h"
#include "os/text/printable.h"
#include "replay/export/cpp_program.h"

namespace hsareplay::cli {
namespace {

int exportJob(const trace::JobTraces& job, const std::string& folder) {
  prepareFolder(folder);
  std::size_t written = 0;
  const int status = forEachProcess(job, [&](const trace::ProcessTrace& process) {
    writeOutput(std::filesystem::path(folder) / (process.fileStem() + ".cpp"), "program",
                replay::exportCpp(trace::TraceSource::open(process.path)));
    ++written;
  });
  print(fmt::format("{} has {}, one for each process\n", printable(folder),
                    counted(written, "program", "programs")));
  return status;
}

std::string pathOfOneTrace(const trace::JobTraces& job) try {
  return oneTraceOf(job).path;
} catch (const Error& error) {
  throw Error(fmt::format("{}; or give -o a folder, for a program from each", error.what()));
}

}  // namespace

int exportTrace(const ExportArguments& arguments) {
  const trace::JobTraces job = openJob(arguments.trace, arguments.choice);
  const bool toFile = !arguments.output.empty() && arguments.output != "-";
  std::error_code ignored;
  if (job.processes().size() > 1 && toFile &&
      (!std::filesystem::path(arguments.output).has_extension() ||
       std::filesystem::is_directory(arguments.output, ignored)))
    return exportJob(job, arguments.output);
  const trace::TraceSource source = trace::TraceSource::open(pathOfOneTrace(job));
  if (toFile) checkOutputPath(arguments.output, "program", source.name());
  const std::string program = replay::exportCpp(source);
  toFile ? writeOutput(arguments.output, "program", program) : print(program);
  return kExitFine;
}

}  // namespace hsareplay::cli
