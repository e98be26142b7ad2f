#include "os/local_socket.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>

#include "os/error.h"

namespace hsareplay {
namespace {

struct SocketAddress {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size;

  // The leading NUL selects the abstract namespace.
  explicit SocketAddress(std::string_view name)
      : size(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                    name.copy(&address.sun_path[1], sizeof address.sun_path - 1))) {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

}  // namespace

File tryToConnectLocally(std::string_view name, int type) {
  File socket(::socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "a socket");
  const SocketAddress address(name);
  if (!socket || TEMP_FAILURE_RETRY(::connect(socket.descriptor(), address.get(), address.size)) != 0)
    return {};
  return socket;
}

File connectLocally(const std::string& name, int type, const std::string& whom) {
  File socket = tryToConnectLocally(name, type);
  if (!socket) throw systemError("cannot reach " + whom);
  return socket;
}

LocalListener::LocalListener(int type) {
  const std::string newName = fmt::format("hsareplay-{}-{:08x}", ::getpid(), std::random_device{}());
  socket_ = File(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), newName);
  if (!socket_) throw systemError("cannot create a socket");
  const SocketAddress address(name());
  if (::bind(descriptor(), address.get(), address.size) != 0 || ::listen(descriptor(), SOMAXCONN) != 0)
    throw systemError("cannot listen for the program");
}

std::optional<LocalListener::Peer> LocalListener::accept() const {
  File connection(::accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK), name());
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!connection || ::getsockopt(connection.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    return std::nullopt;
  return Peer{std::move(connection), peer.pid, peer.uid == ::geteuid()};
}

}  // namespace hsareplay
