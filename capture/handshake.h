// How a program's capture library meets the recorder: it sends the trace's header over a local socket, and
// gets back an open ring file or the reason why not. The socket has no part in anything after that.
#pragma once

#include <optional>

#include "os/local_socket.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::capture {

// The recorder's socket, in the abstract namespace.
inline constexpr const char* kRecorderVariable = "HSAREPLAY_RECORDER";
// "copy" selects fb::PacketMode::Copy.
inline constexpr const char* kPacketsVariable = "HSAREPLAY_PACKETS";
// Names for trace::parseContents.
inline constexpr const char* kContentsVariable = "HSAREPLAY_WITH";

// With no recorder to be reached, a process starts a writer of its own for this folder.
inline constexpr const char* kFolderVariable = "HSAREPLAY_RECORD";
inline constexpr const char* kKeepLastVariable = "HSAREPLAY_KEEP_LAST";
// Such a writer is the hsareplay command with this verb, the folder and the size to keep, and its socket at
// this descriptor.
inline constexpr const char* kWriterVerb = "--as-writer";
inline constexpr int kWriterDescriptor = 3;

// The program's side. Throws Error, also if the recorder does not answer in time.
File requestRingFile(const File& socket, const fb::HeaderT& header);

// One program's request, on the recorder's side.
struct Request {
  File connection;
  pid_t pid = 0;  // In the recorder's namespace, which a container's own idea of it may not be.

  // Nothing until the header has arrived. Throws Error if the header never will.
  std::optional<fb::HeaderT> header() const;

  // False if the program has died or stopped waiting.
  bool grant(const File& ringFile) const;
  void refuse(const std::string& reason) const;
};

}  // namespace hsareplay::capture
