#include "capture/recorder/lone_writer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <thread>

#include "capture/recorder/trace_folder.h"
#include "os/process/descriptors.h"
#include "os/process/reaper.h"

namespace hsareplay::capture {
namespace {

// The program must not find a child that it did not start, and what ends the program must not end its writer.
// Only stderr stays, so that whoever reads the program's stderr waits for the trace too.
void detachFromProgram() {
  ::setsid();
  ::prctl(PR_SET_NAME, kTraceWriterName);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ})
    static_cast<void>(std::signal(number, SIG_IGN));
  const int nowhere = ::open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(nowhere, stream);
  closeDescriptorsFrom(kWriterDescriptor + 1);
}

}  // namespace

void serveParent(const std::string& folder, const std::string& keepLast, const TraceFolder::Warn& warn) {
  const pid_t program = ::getppid();
  if (::fork() != 0) return;
  detachFromProgram();
  const Request request{File(kWriterDescriptor, "the program")};
  std::unique_ptr<Recording> recording;
  try {
    for (const TraceFolder traces(folder, keepLast, warn); !recording;) recording = traces.answer(request);
  } catch (const Error& error) {
    return request.refuse(error.what());
  }
  try {
    recording->watch({.pid = program});
    while (!recording->programIsGone()) std::this_thread::sleep_for(recording->drain());
    recording->finish(makeEnding(fb::Reason::Ended));
  } catch (const Error& error) {
    warn(std::string("recording has stopped: ") + error.what());
    recording->abandon(error.what());
  }
}

}  // namespace hsareplay::capture
