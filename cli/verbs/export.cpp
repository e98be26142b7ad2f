#include "cli/output.h"
#include "cli/verbs.h"
#include "replay/export/cpp_program.h"

namespace hsareplay::cli {

int exportTrace(const ExportArguments& arguments) {
  const trace::TraceSource source = trace::TraceSource::open(trace::findOneTrace(arguments.trace));
  const bool toFile = !arguments.output.empty() && arguments.output != "-";
  if (toFile) checkOutputPath(arguments.output, "program", source.name());
  const std::string program = replay::exportCpp(source);
  toFile ? writeOutput(arguments.output, "program", program) : print(program);
  return kExitFine;
}

}  // namespace hsareplay::cli
