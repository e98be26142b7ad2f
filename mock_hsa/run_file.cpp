#include "mock_hsa/run_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "trace/local_socket.h"

namespace hsareplay::mock {

RunFile::RunFile(trace::File file)
    : file_(std::move(file)), mapping_(trace::Mapping::shared(file_, file_.size(), PROT_READ | PROT_WRITE)) {}

RunFile RunFile::create(const Script& script, const std::string& socket, bool replays) {
  trace::File file = trace::File::inMemory("hsareplay-run");
  const trace::Buffer bytes = toWire(script);
  file.writeAt(sizeof(Layout), bytes);
  RunFile created(std::move(file));
  socket.copy(created.layout().socket.data(), created.layout().socket.size() - 1);
  created.layout().replays = replays;
  created.layout().scriptBytes = bytes.size();
  return created;
}

Tally RunFile::total() const {
  Tally total;
  const std::span<const Tally> tallies = layout().tallies;
  for (const Tally& tally : tallies.first(std::min(layout().claimed.load(), tallies.size()))) {
    total.digest += tally.digest;
    total.dispatches += tally.dispatches;
    if (total.overtaking.front() == 0)
      std::copy_n(tally.overtaking.begin(), tally.overtaking.size() - 1, total.overtaking.begin());
    std::ranges::transform(total.used, tally.used, total.used.begin(), std::logical_or{});
  }
  return total;
}

std::optional<RunFile> RunFile::open() {
  const char* path = std::getenv(kRunVariable);
  trace::File file(path != nullptr ? ::open(path, O_RDWR | O_CLOEXEC) : -1, "the run's file");
  if (!file || file.size() <= sizeof(Layout)) return std::nullopt;
  RunFile opened(std::move(file));
  // Programs count on the numbers that their own descriptors get.
  opened.file_ = {};
  return opened;
}

Script RunFile::script() const {
  return scriptFromWire({mapping_.start() + sizeof(Layout), layout().scriptBytes});
}

Tally* RunFile::claimTally() const {
  const Word index = layout().claimed++;
  return index < layout().tallies.size() ? &layout().tallies.at(index) : nullptr;
}

void RunFile::clearTallies() const {
  std::fill_n(layout().tallies.begin(), std::min(layout().claimed.exchange(0), layout().tallies.size()),
              Tally{});
}

bool RunFile::tell(const Notice& notice) const {
  if (screening().phase == Screening::Off) return send(toWire(notice));
  if (notice.lostControl) screening().lostControl = true;
  if (notice.verdict != Verdict::Ok) screening().hasFinding = true;
  return true;
}

bool RunFile::send(trace::Bytes bytes) const {
  const trace::File socket = trace::tryToConnectLocally(layout().socket.data(), SOCK_STREAM);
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

}  // namespace hsareplay::mock
