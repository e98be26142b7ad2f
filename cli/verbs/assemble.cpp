#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "cli/output.h"
#include "cli/verbs.h"
#include "os/text/printable.h"
#include "trace/text/json_lines.h"

namespace hsareplay::cli {

// The trace takes its name only when it is whole, so a mistake leaves an older one as it was.
int assemble(const AssembleArguments& arguments) {
  namespace fs = std::filesystem;
  const bool readsInput = arguments.file == "-";
  std::ifstream file;
  if (!readsInput) file.open(arguments.file, std::ios::binary);
  std::error_code error;
  if (!readsInput && (!file || fs::is_directory(arguments.file, error)))
    throw systemError("cannot read " + arguments.file, file ? EISDIR : errno);
  if (fs::equivalent(arguments.file, arguments.output, error))
    throw Error("the trace would overwrite its own text");
  checkOutputPath(arguments.output, "trace");
  if (fs::exists(arguments.output, error) && !fs::is_regular_file(arguments.output, error))
    throw Error(arguments.output + " is not a regular file");

  std::string temporary = arguments.output + ".XXXXXX";
  const File trace(::mkstemp(temporary.data()), arguments.output);
  if (!trace) throw systemError("cannot write the trace " + arguments.output);
  try {
    const std::uint64_t events =
        trace::assemble(readsInput ? std::cin : file, readsInput ? "stdin" : arguments.file,
                        [&](std::uint64_t offset, Bytes bytes) { trace.writeAt(offset, bytes); });
    if (std::rename(temporary.c_str(), arguments.output.c_str()) != 0)
      throw systemError("cannot write the trace " + arguments.output);
    print(fmt::format("{} has {}\n", printable(arguments.output), counted(events, "event", "events")));
    return kExitFine;
  } catch (const Error&) {
    fs::remove(temporary, error);
    throw;
  }
}

}  // namespace hsareplay::cli
