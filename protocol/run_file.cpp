#include "protocol/run_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/local_socket.h"

namespace hsareplay::protocol {

RunFile::RunFile(File file)
    : file_(std::move(file)), mapping_(Mapping::shared(file_, file_.size(), PROT_READ | PROT_WRITE)) {}

RunFile RunFile::create(const Script& script, const std::string& socket, bool replays) {
  File file = File::inMemory("hsareplay-run");
  const Buffer bytes = toWire(script);
  file.writeAt(sizeof(Layout), bytes);
  RunFile created(std::move(file));
  socket.copy(created.layout().socket.data(), created.layout().socket.size() - 1);
  created.layout().replays = replays;
  created.layout().scriptBytes = bytes.size();
  return created;
}

RunCounters RunFile::total() const {
  RunCounters total;
  const std::span<const RunCounters> processCounters = layout().processCounters;
  for (const RunCounters& counters :
       processCounters.first(std::min(layout().claimed.load(), processCounters.size()))) {
    total.digest += counters.digest;
    total.dispatches += counters.dispatches;
    if (total.overtaking.front() == 0)
      std::copy_n(counters.overtaking.begin(), counters.overtaking.size() - 1, total.overtaking.begin());
    std::ranges::transform(total.used, counters.used, total.used.begin(), std::logical_or{});
  }
  return total;
}

std::optional<RunFile> RunFile::open() {
  const char* path = std::getenv(kRunVariable);
  File file(path != nullptr ? ::open(path, O_RDWR | O_CLOEXEC) : -1, "the run's file");
  if (!file || file.size() <= sizeof(Layout)) return std::nullopt;
  RunFile opened(std::move(file));
  // Programs count on the numbers that their own descriptors get.
  opened.file_ = {};
  return opened;
}

Script RunFile::script() const {
  return scriptFromWire({mapping_.start() + sizeof(Layout), layout().scriptBytes});
}

RunCounters* RunFile::claimCounters() const {
  const Word index = layout().claimed++;
  return index < layout().processCounters.size() ? &layout().processCounters.at(index) : nullptr;
}

void RunFile::clearCounters() const {
  std::fill_n(layout().processCounters.begin(),
              std::min(layout().claimed.exchange(0), layout().processCounters.size()), RunCounters{});
}

bool RunFile::tell(const ProcessResult& notice) const {
  if (forkServer().phase == ForkServerState::Off) return send(toWire(notice));
  if (notice.lostControl) forkServer().lostControl = true;
  if (notice.verdict != Verdict::Ok) forkServer().hasFinding = true;
  return true;
}

bool RunFile::send(Bytes bytes) const {
  const File socket = tryToConnectLocally(layout().socket.data(), SOCK_STREAM);
  if (!socket) return false;
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(sent));
  }
  ::shutdown(socket.descriptor(), SHUT_WR);
  char end = 0;
  return TEMP_FAILURE_RETRY(::recv(socket.descriptor(), &end, 1, 0)) == 0;
}

}  // namespace hsareplay::protocol
