#include "protocol/run_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "os/local_socket.h"
#include "protocol/encoding.h"

namespace hsareplay::protocol {

RunFile::RunFile(File file, std::size_t size)
    : file_(std::move(file)), mapping_(Mapping::shared(file_, size, PROT_READ | PROT_WRITE)) {}

RunFile RunFile::create(const Launch& launch, const std::optional<Schedule>& schedule, bool recordsDecisions,
                        const std::string& socket) {
  constexpr Word kPage = 4096;
  constexpr Word kSpare = 1024 * kPage;  // For setLaunch. Pages that are never written cost nothing.
  const Buffer encoded = encode(launch);
  RunFileHeader header{.launchBytes = encoded.size(),
                       .scheduleOffset = (sizeof(Layout) + encoded.size() + kSpare) / kPage * kPage};
  if (schedule)
    header.scheduleBytes =
        ScheduleFile::bytesWith(recordsDecisions || schedule->decisions ? ScheduleFile::kMostDecisions : 0);
  File file = File::inMemory("hsareplay-run");
  file.truncate(header.scheduleOffset + header.scheduleBytes);
  file.writeAt(sizeof(Layout), encoded);
  RunFile run(std::move(file), header.scheduleOffset + header.scheduleBytes);
  run.layout().header = header;
  socket.copy(run.layout().socket.data(), run.layout().socket.size() - 1);
  run.scratch_ = std::make_unique<TemporaryFolder>(TemporaryFolder::OnlyNamed());
  run.scratch_->path().native().copy(run.layout().scratchFolder.data(), PATH_MAX - 1);
  for (const char* label : {kSharedBuffersLabel, "hsareplay-replay-board"}) {
    auto& path = run.layout().sharedFiles.at(run.sharedFiles_.size());
    run.sharedFiles_.emplace_back(File::inMemory(label)).name().copy(path.data(), path.size() - 1);
  }
  if (!schedule) return run;

  const auto& [seed, strategy, decisions] = *schedule;
  ScheduleFile& shared = *run.schedule();
  shared.seed = seed;
  shared.strategy = strategy.value_or(static_cast<Strategy>(seed % kStrategyNames.size()));
  shared.mode = decisions          ? ScheduleFile::Follows
                : recordsDecisions ? ScheduleFile::Records
                                   : ScheduleFile::Seeded;
  if (decisions) {
    shared.count = std::min(decisions->size(), shared.decisions.size());
    std::ranges::partial_sort_copy(*decisions, shared.decisions);
  }
  return run;
}

ScheduleFile* RunFile::schedule() const {
  return isScheduled() ? reinterpret_cast<ScheduleFile*>(mapping_.start() + layout().header.scheduleOffset)
                       : nullptr;
}

std::span<const RunCounters> RunFile::processCounters() const {
  const std::span<const RunCounters> all = layout().processCounters;
  return all.first(std::min(layout().claimed.load(), all.size()));
}

RunCounters RunFile::total() const {
  RunCounters total;
  for (const RunCounters& counters : processCounters()) {
    total.digest += counters.digest;
    total.dispatches += counters.dispatches;
    if (total.overtaking.front() == 0)
      std::copy_n(counters.overtaking.begin(), counters.overtaking.size() - 1, total.overtaking.begin());
    if (total.withoutHostKernel.front() == 0)
      std::copy_n(counters.withoutHostKernel.begin(), counters.withoutHostKernel.size() - 1,
                  total.withoutHostKernel.begin());
    std::ranges::transform(total.used, counters.used, total.used.begin(), std::logical_or{});
  }
  return total;
}

std::optional<RunFile> RunFile::open() {
  const char* path = std::getenv(kRunVariable);
  if (path == nullptr) return std::nullopt;
  File file(::open(path, O_RDWR | O_CLOEXEC), path);
  if (!file)
    throw systemError(
        "the hsareplay command that started this process has ended, or is out of reach: cannot open " +
        file.name());
  RunFileHeader header{.version = {}};
  file.readAt(0, {reinterpret_cast<std::uint8_t*>(&header), sizeof header});
  if (!header.isOfThisVersion() || header.scheduleOffset < sizeof(Layout) + header.launchBytes ||
      file.size() < header.scheduleOffset)
    throw Error("this library is from hsareplay " HSAREPLAY_VERSION
                ", and the command that started this process is from another version; use one installation's "
                "command and libraries");
  RunFile opened(std::move(file), header.scheduleOffset);
  // Programs count on the numbers that their own descriptors get.
  opened.file_ = {};
  return opened;
}

Launch RunFile::launch() const {
  auto launch = decode<Launch>({mapping_.start() + sizeof(Layout), layout().header.launchBytes});
  if (const char* place = std::getenv(kProcessVariable);
      place != nullptr && launch.replay && !launch.replay->job.empty())
    narrowToProcess(launch, static_cast<std::uint32_t>(std::strtoul(place, nullptr, 10)));
  return launch;
}

void RunFile::setLaunch(const Launch& launch) const {
  const Buffer encoded = encode(launch);
  if (sizeof(Layout) + encoded.size() > layout().header.scheduleOffset)
    throw Error("the launch description does not fit into the run file");
  std::ranges::copy(encoded, mapping_.start() + sizeof(Layout));
  layout().header.launchBytes = encoded.size();
}

RunCounters* RunFile::claimCounters() const {
  const Word index = layout().claimed++;
  return index < layout().processCounters.size() ? &layout().processCounters.at(index) : nullptr;
}

void RunFile::clearCounters() const {
  std::construct_at(&jobCounters());
  for (const File& shared : sharedFiles_) shared.truncate(0);
  std::fill_n(layout().processCounters.begin(),
              std::min(layout().claimed.exchange(0), layout().processCounters.size()), RunCounters{});
}

bool RunFile::tell(const ProcessResult& result) const {
  if (forkServer().phase == ForkServerState::Off) {
    const Buffer encoded = encode(result);
    return send(encoded.size(), encoded);
  }
  if (result.lostControl) forkServer().lostControl = true;
  if (result.verdict != Verdict::Ok) forkServer().hasFinding = true;
  return true;
}

ProcessResult RunFile::resultIn(Bytes bytes) {
  Word first = 0;
  if (bytes.size() > sizeof first) std::memcpy(&first, bytes.data(), sizeof first);
  if (bytes.size() != sizeof first + (first == kCrashMark ? sizeof(Crash) : first))
    throw Error("the result is incomplete");
  if (first != kCrashMark) return decode<ProcessResult>(bytes.subspan(sizeof first));
  Crash crash;
  std::memcpy(&crash, &bytes[sizeof first], sizeof crash);
  return {.verdict = Verdict::Crash, .crash = crash};
}

bool RunFile::send(Word first, Bytes rest) const {
  const File socket = tryToConnectLocally(layout().socket.data(), SOCK_STREAM);
  if (!socket) return false;
  for (Bytes bytes : {bytesOf(std::span<const Word>(&first, 1)), rest}) {
    while (!bytes.empty()) {
      const ssize_t sent =
          TEMP_FAILURE_RETRY(::send(socket.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
      if (sent < 0) return false;
      bytes = bytes.subspan(static_cast<std::size_t>(sent));
    }
  }
  ::shutdown(socket.descriptor(), SHUT_WR);
  char end = 0;
  return TEMP_FAILURE_RETRY(::recv(socket.descriptor(), &end, 1, 0)) == 0;
}

}  // namespace hsareplay::protocol
