// Sockets between this user's processes. They are in the abstract namespace, where a killed process leaves
// nothing behind.
#pragma once

#include <optional>

#include "os/file.h"

namespace hsareplay {

// `type` is SOCK_STREAM or SOCK_SEQPACKET. Throws Error, which calls the other side `whom`.
File connectLocally(const std::string& name, int type, const std::string& whom);

// Gives no file, and leaves errno, if it fails. It does not allocate.
File tryToConnectLocally(std::string_view name, int type);

class LocalListener {
 public:
  struct Peer {
    File connection;  // It does not block.
    pid_t pid;        // In this process's namespace, which a container's own idea of it may not be.
    bool sameUser;    // Abstract sockets have no permissions.
  };

  // Under a new name. Throws Error.
  explicit LocalListener(int type);

  const std::string& name() const { return socket_.name(); }
  int descriptor() const { return socket_.descriptor(); }

  // Nothing if no process is waiting.
  std::optional<Peer> accept() const;

 private:
  File socket_;
};

}  // namespace hsareplay
