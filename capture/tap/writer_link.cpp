#include "capture/tap/writer_link.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>
#include <utility>

#include "capture/handshake.h"
#include "capture/tap/calls/unknown_calls.h"
#include "os/error.h"
#include "os/process/rank.h"
#include "trace/format/contents.h"
#include "trace/format/switches.h"

namespace hsareplay::capture {
namespace {

std::string variableOrEmpty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void addTable(fb::HeaderT& header, const RootTable& root, Table table) {
  const TableVersion* version = root.find(table);
  if (version == nullptr) return;
  fb::ApiTableT& entry = *header.tables.emplace_back(std::make_unique<fb::ApiTableT>());
  entry.name = nameOf(table);
  entry.major = version->major;
  entry.step = version->step;
  entry.slots = static_cast<std::uint32_t>(version->slotCount());
  entry.unknown_slots = static_cast<std::uint32_t>(undescribedSlots(root, table).size());
  std::size_t soFar = 0;
  for (const auto& earlier : header.tables) soFar += earlier->unknown_slots;
  entry.counts_unknown = soFar <= kMostUnknownSlots;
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
  // Before glibc 2.29, posix_spawn closes a descriptor that is duplicated onto itself.
  if (ends[1] == kWriterDescriptor) std::swap(ends[0], ends[1]);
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

fb::HeaderT describeProcess(const RootTable& table, const std::string& runtime) {
  fb::HeaderT header;
  header.producer = "hsareplay " HSAREPLAY_VERSION;
  header.program = program_invocation_short_name;
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  header.host = host.data();
  header.pid = static_cast<std::uint32_t>(::getpid());
  header.parent_pid = static_cast<std::uint32_t>(::getppid());
  const Rank rank = Rank::ofThisProcess();
  header.rank = rank.number ? static_cast<std::int32_t>(*rank.number) : -1;
  header.world_size = rank.worldSize;
  header.runtime = runtime;
  header.contents = trace::parseContents(variableOrEmpty(kContentsVariable));
  header.packet_mode =
      variableOrEmpty(kPacketsVariable) == "copy" ? fb::PacketMode::Copy : fb::PacketMode::Exact;
  for (const Table which : kTappedTables) addTable(header, table, which);
  for (const char* name : trace::kRecordedVariables) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    fb::VariableT& variable = *header.environment.emplace_back(std::make_unique<fb::VariableT>());
    variable.name = name;
    variable.value = std::string_view(value).substr(0, 1024);
  }
  return header;
}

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
