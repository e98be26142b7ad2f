#include "capture/recorder/recorder.h"
#include "cli/console.h"
#include "cli/installation.h"
#include "cli/verbs.h"

namespace hsareplay::cli {

int record(const RecordArguments& arguments) {
  const capture::RecordResult result =
      capture::record({.command = arguments.command,
                       .directory = arguments.directory,
                       .captureLibrary = libraryPath("libhsareplay-capture.so"),
                       .copyPackets = arguments.packets == "copy",
                       .warn = tell});
  for (const std::string& path : result.traces) tell("recorded " + path);
  if (result.traces.empty()) tell("nothing was captured: " + result.whyNothing);
  return result.exitStatus;
}

}  // namespace hsareplay::cli
