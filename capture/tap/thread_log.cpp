#include "capture/tap/thread_log.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "os/error.h"
#include "os/process/system_calls.h"

namespace hsareplay::capture {
namespace {

using trace::RingFileHeader;

// Enough for the arguments of ordinary calls, so that a thread does not allocate after its first.
constexpr std::size_t kScratchBytes = 4096;

RingFileHeader& headerIn(const Mapping& mapping) {
  return *reinterpret_cast<RingFileHeader*>(mapping.start());
}

// Room for every ring at once, so that claiming one takes no system call.
Mapping mapRings(const File& file) {
  const Mapping start = Mapping::shared(file, sizeof(RingFileHeader), PROT_READ);
  if (headerIn(start).magic != RingFileHeader::kMagic) throw Error("the recorder is of another version");
  Mapping all =
      Mapping::shared(file, headerIn(start).offsetOfRing(RingFileHeader::kMaxRings), PROT_READ | PROT_WRITE);
  // A child's copy would keep the file's lock, which stands for this process's life.
  ::madvise(all.start(), all.size(), MADV_DONTFORK);
  ::madvise(all.start(), all.size(), MADV_DONTDUMP);
  return all;
}

ino_t inodeOf(int descriptor) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

ThreadLogs::ThreadLogs(File ringFile)
    : file_(std::move(ringFile)),
      inode_(inodeOf(file_.descriptor())),
      mapping_(mapRings(file_)),
      pool_(headerIn(mapping_)) {
  if (const int error = pthread_key_create(&exitKey_, detach))
    throw systemError("cannot follow threads", error);
}

ThreadLog& ThreadLogs::attach() {
  try {
    if (!abandoned_) return *(tCurrent = &claimLog());
  } catch (const std::exception& error) {
    stop(error);
  }
  // This log has no ring. It is raw storage, because registering a thread's destructor would allocate.
  alignas(ThreadLog) static thread_local std::array<std::byte, sizeof(ThreadLog)> storage;
  return *(tCurrent = new (storage.data()) ThreadLog);
}

ThreadLog& ThreadLogs::claimLog() {
  const RingProducer ring = pool_.claim();
  std::unique_lock lock(mutex_);
  if (nextId_ == trace::RecordHeader::kMaxThreads) pool_.stop(trace::StopReason::TooManyThreads);
  Attached& attached = logs_.emplace_back();
  attached.owner = this;
  attached.log.id = trace::ThreadId{nextId_++};
  lock.unlock();

  attached.log.ring = ring;
  attached.log.scratch.reserve(kScratchBytes);
  pthread_setspecific(exitKey_, &attached);
  std::array<char, 17> name{};
  ::prctl(PR_GET_NAME, name.data());
  fb::ThreadStartT start;
  start.tid = static_cast<std::uint32_t>(kernel::threadId());
  start.name = name.data();
  attached.log.writeDetail(Origin::Program, start);
  return attached.log;
}

void ThreadLogs::detach(void* pointer) {
  auto& attached = *static_cast<Attached*>(pointer);
  ThreadLogs& self = *attached.owner;
  if (self.abandoned_) return;
  // Other destructors of this thread may still call HSA, so this one waits for the last round.
  if (++attached.destructorRounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(self.exitKey_, &attached);
    return;
  }
  attached.log.writeDetail(Origin::Program, fb::ThreadEndT{});
  tCurrent = nullptr;
  attached.log.guard([&] { self.pool_.release(attached.log.ring); });
  const std::lock_guard lock(self.mutex_);
  self.logs_.remove_if([&](const Attached& other) { return &other == &attached; });
}

bool ThreadLogs::sweepsAreWanted() const { return headerIn(mapping_).wantsSweeps != 0; }

void ThreadLogs::abandonAfterFork() {
  if (std::exchange(abandoned_, true)) return;
  if (tCurrent != nullptr) tCurrent->ring = {};
  tCurrent = nullptr;
  // The program may have closed the descriptor, and be using its number for something else.
  const int descriptor = file_.release();
  if (inodeOf(descriptor) == inode_) ::close(descriptor);
}

}  // namespace hsareplay::capture
