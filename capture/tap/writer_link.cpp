#include "capture/tap/writer_link.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <utility>

#include "capture/handshake.h"
#include "os/error.h"

namespace hsareplay::capture {
namespace {

std::string variableOrEmpty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string commandOfInstallation() {
  Dl_info self{};
  ::dladdr(toPointer<void>(toWord(variableOrEmpty)), &self);
  std::error_code ignored;
  return std::filesystem::canonical(self.dli_fname, ignored).parent_path() / "../../bin/hsareplay";
}

File startWriter(std::string folder) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw systemError("cannot start a writer");
  File ours(ends[0], "the writer");
  const File theirs(ends[1], "the program");
  std::string command = commandOfInstallation();
  std::string verb = kWriterVerb;
  std::string keepLast = variableOrEmpty(kKeepLastVariable);
  const std::array<char*, 5> arguments{command.data(), verb.data(), folder.data(), keepLast.data(), nullptr};
  // None of what the program preloads is for the writer.
  const std::array<char*, 1> environment{};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.descriptor(), kWriterDescriptor);
  pid_t writer = 0;
  const int error =
      ::posix_spawn(&writer, command.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw systemError("cannot run " + command, error);
  TEMP_FAILURE_RETRY(::waitpid(writer, nullptr, 0));
  return ours;
}

}  // namespace

File connectToWriter() {
  const std::string recorder = variableOrEmpty(kRecorderVariable);
  std::string folder = variableOrEmpty(kFolderVariable);
  try {
    if (!recorder.empty()) return connectLocally(recorder, SOCK_SEQPACKET, "the recorder");
  } catch (const Error&) {
    if (folder.empty()) throw;
  }
  if (folder.empty())
    throw Error(
        "there is no recorder; start the program with `hsareplay record`, or set HSAREPLAY_RECORD to a "
        "folder");
  return startWriter(std::move(folder));
}

}  // namespace hsareplay::capture
