#include "capture/tap/thread_log.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "os/error.h"
#include "os/process/signals_blocked.h"
#include "os/process/system_calls.h"

namespace hsareplay::capture {
namespace {

using trace::RingFileHeader;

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

// Holds one small detail.
class StackAllocator final : public flatbuffers::Allocator {
 public:
  static constexpr std::size_t kBytes = 256;

  std::uint8_t* allocate(std::size_t /*size*/) override { return bytes_.data(); }
  void deallocate(std::uint8_t* /*start*/, std::size_t /*size*/) override {}

 private:
  alignas(Word) std::array<std::uint8_t, kBytes> bytes_{};
};

// `name` has at most 16 characters.
void writeThreadStart(ThreadLog& log, const char* name) {
  StackAllocator allocator;
  flatbuffers::FlatBufferBuilder builder(StackAllocator::kBytes, &allocator);
  const auto start =
      fb::CreateThreadStartDirect(builder, static_cast<std::uint32_t>(kernel::threadId()), name);
  builder.Finish(fb::CreateDetail(builder, fb::Fact::ThreadStart, start.Union()));
  log.write(Kind::Detail, Origin::Program, FunctionId::None, {},
            {builder.GetBufferPointer(), builder.GetSize()});
}

}  // namespace

ThreadLogs::ThreadLogs(File ringFile)
    : file_(std::move(ringFile)),
      inode_(inodeOf(file_.descriptor())),
      mapping_(mapRings(file_)),
      pool_(headerIn(mapping_)),
      slots_(Mapping::lazy(kSlots * sizeof(Attached))) {
  if (!slots_) throw systemError("cannot follow threads");
  if (const int error = pthread_key_create(&key_, detach)) throw systemError("cannot follow threads", error);
}

ThreadLog& ThreadLogs::attach() {
  const SignalsBlocked blocked;
  // A signal handler may have attached the thread just now.
  auto* attached = static_cast<Attached*>(pthread_getspecific(key_));
  if (attached != nullptr) return *attached;
  std::array<char, 17> name{};
  ::prctl(PR_GET_NAME, name.data());
  attached = takeSlot(name.data());
  if (attached == nullptr) {
    // This log has no ring. It is raw storage, because registering a thread's destructor would allocate.
    alignas(Attached) static thread_local std::array<std::byte, sizeof(Attached)> storage;
    static thread_local Attached* withoutRing = new (storage.data()) Attached;
    attached = withoutRing;
  }
  if (pthread_setspecific(key_, attached) != 0) pool_.stop(trace::StopReason::OutOfMemory);
  return *attached;
}

ThreadLogs::Attached* ThreadLogs::takeSlot(const char* threadName) {
  if (abandoned_) return nullptr;
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    SlotState state = states_[slot];
    if (!isOneOf<SlotState::Unused, SlotState::Free>(state) ||
        !states_[slot].compare_exchange_strong(state, SlotState::Changing))
      continue;
    Attached& attached = slots()[slot];
    if (state == SlotState::Unused) std::construct_at(&attached)->ring = pool_.claim();
    const std::uint32_t id = nextId_++;
    if (id >= trace::RecordHeader::kMaxThreads) pool_.stop(trace::StopReason::TooManyThreads);
    attached.owner = this;
    attached.id = trace::ThreadId{id};
    writeThreadStart(attached, threadName);
    states_[slot] = SlotState::Attached;
    return &attached;
  }
  pool_.stop(trace::StopReason::TooManyThreads);
  return nullptr;
}

// The sampler may still be reading the log, so the log is reset and not destroyed.
void ThreadLogs::release(Attached& attached) {
  if (attached.forHandlers != nullptr) release(*attached.forHandlers);
  attached.writeDetail(Origin::Program, fb::ThreadEndT{});
  static_cast<ThreadState&>(attached) = {};
  for (Gauge* gauge : {&attached.openCalls, &attached.actions, &attached.polls, &attached.awaitedSignal})
    gauge->set(0);
  attached.forHandlers = nullptr;
  attached.destructorRounds = 0;
  states_[static_cast<std::size_t>(&attached - slots())] = SlotState::Free;
}

void ThreadLogs::detach(void* pointer) {
  auto& attached = *static_cast<Attached*>(pointer);
  if (attached.owner == nullptr || attached.owner->abandoned_) return;
  ThreadLogs& self = *attached.owner;
  // Other destructors of this thread may still call HSA, so this one waits for the last round.
  if (++attached.destructorRounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(self.key_, &attached);
  } else {
    self.release(attached);
  }
}

ThreadLogs::InSignalHandler::InSignalHandler(ThreadLogs& logs, ThreadLog& interrupted)
    : logs_(logs), interrupted_(static_cast<Attached&>(interrupted)) {
  if (interrupted_.forHandlers == nullptr && interrupted_.owner != nullptr) {
    const SignalsBlocked blocked;
    if (interrupted_.forHandlers == nullptr) interrupted_.forHandlers = logs.takeSlot("signal handler");
  }
  Attached& own = interrupted_.forHandlers != nullptr ? *interrupted_.forHandlers : withoutRing_;
  own.interrupted = &interrupted;
  pthread_setspecific(logs.key_, &own);
}

bool ThreadLogs::sweepsAreWanted() const { return headerIn(mapping_).wantsSweeps != 0; }

void ThreadLogs::abandonAfterFork() {
  if (std::exchange(abandoned_, true)) return;
  forEach([](ThreadLog& log) { log.ring = {}; });
  // The program may have closed the descriptor, and be using its number for something else.
  const int descriptor = file_.release();
  if (inodeOf(descriptor) == inode_) ::close(descriptor);
}

}  // namespace hsareplay::capture
