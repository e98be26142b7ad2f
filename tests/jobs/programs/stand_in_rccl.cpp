// A library with RCCL's names whose calls block as RCCL's do, on a driver that runs no kernels. It moves no
// data.
//
// Ranks meet in the file that a unique id names, and open each other's GPU memory. For a call, a rank's
// stream writes a token into each partner's memory, and waits for the same token from each. A token stands
// for the call's number and arguments, so calls that do not match never end.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <vector>

#include "tests/clients/expect.h"
#include "tests/jobs/programs/rccl.h"

#define OK(call) EXPECT((call) == hipSuccess)

namespace {

constexpr int kMostRanks = 8;

// What a rank counts: its collectives, and its sends and receives for each peer.
enum Lane { kCollectives, kSends, kReceives, kLanes };

// A partner can be at most one call ahead, so two slots for it are enough.
using Inbox = std::array<std::array<std::array<uint32_t, 2>, kMostRanks>, kLanes>;

struct Exchange {
  hipStream_t stream;
  uint32_t* theirs;
  uint32_t* ours;
  uint32_t token;
};

int gGroupDepth = 0;
std::vector<Exchange> gExchanges;

void launchUnlessGrouped() {
  if (gGroupDepth > 0) return;
  for (const Exchange& one : gExchanges) OK(hipStreamWriteValue32(one.stream, one.theirs, one.token, 0));
  for (const Exchange& one : gExchanges)
    OK(hipStreamWaitValue32(one.stream, one.ours, one.token, hipStreamWaitValueEq, ~0U));
  gExchanges.clear();
}

}  // namespace

struct Meeting {
  std::array<hipIpcMemHandle_t, kMostRanks> inboxes;
  std::atomic<int> arrived;
  std::atomic<int> left;
};

// NOLINTBEGIN(readability-identifier-naming)
struct ncclComm {
  std::string path;
  int rank;
  int size;
  Meeting* meeting = nullptr;
  std::array<Inbox*, kMostRanks> inboxes{};
  std::array<std::array<uint32_t, kMostRanks>, kLanes> counts{};

  void join() {
    const int file = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    EXPECT(size <= kMostRanks && file >= 0 && ftruncate(file, sizeof(Meeting)) == 0);
    meeting =
        static_cast<Meeting*>(mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    close(file);
    OK(hipMalloc(reinterpret_cast<void**>(&inboxes[rank]), 2 << 20));
    OK(hipIpcGetMemHandle(&meeting->inboxes[rank], inboxes[rank]));
    for (++meeting->arrived; meeting->arrived < size;) usleep(1000);
    // HIP 6 changed the value of hipIpcMemLazyEnablePeerAccess, and this is built with HIP 5's headers.
    int version = 0;
    OK(hipRuntimeGetVersion(&version));
    for (int peer = 0; peer < size; ++peer) {
      if (peer == rank) continue;
      OK(hipIpcOpenMemHandle(reinterpret_cast<void**>(&inboxes[peer]), meeting->inboxes[peer],
                             version >= 60'000'000 ? 1 : 0));
    }
  }

  void exchange(int peer, Lane lane, size_t arguments, hipStream_t stream) {
    const uint32_t number = ++counts[lane][peer];
    const Lane counterpart = lane == kSends ? kReceives : lane == kReceives ? kSends : lane;
    gExchanges.push_back({stream, &(*inboxes[peer])[counterpart][rank][number % 2],
                          &(*inboxes[rank])[lane][peer][number % 2],
                          static_cast<uint32_t>(number << 16 | arguments % 65521)});
  }

  int collective(size_t arguments, hipStream_t stream) {
    for (int peer = 0; peer < size; ++peer) {
      if (peer != rank) exchange(peer, kCollectives, arguments, stream);
    }
    launchUnlessGrouped();
    return 0;
  }
};

int ncclGetUniqueId(ncclUniqueId* id) {
  const char* folder = getenv("STAND_IN_RCCL_FOLDER");
  EXPECT(folder != nullptr);
  *id = {};
  (folder + ("/meeting-" + std::to_string(getpid()))).copy(id->internal.data(), id->internal.size() - 1);
  return 0;
}

int ncclCommInitRank(ncclComm** comm, int size, ncclUniqueId id, int rank) {
  *comm = new ncclComm{id.internal.data(), rank, size};
  (*comm)->join();
  return 0;
}

int ncclCommSplit(ncclComm* comm, int colour, int /*key*/, ncclComm** part, void* /*config*/) {
  *part = new ncclComm{comm->path + '-' + std::to_string(colour), comm->rank / 2, comm->size / 2};
  (*part)->join();
  return 0;
}

int ncclCommCount(const ncclComm* comm, int* size) { return *size = comm->size, 0; }
int ncclCommUserRank(const ncclComm* comm, int* rank) { return *rank = comm->rank, 0; }

int ncclCommDestroy(ncclComm* comm) {
  if (++comm->meeting->left == comm->size) unlink(comm->path.c_str());
  delete comm;
  return 0;
}

int ncclGroupStart() { return ++gGroupDepth, 0; }

int ncclGroupEnd() {
  --gGroupDepth;
  launchUnlessGrouped();
  return 0;
}

int ncclAllReduce(const void* /*from*/, void* /*to*/, size_t count, ncclDataType_t type, ncclRedOp_t /*op*/,
                  ncclComm* comm, hipStream_t stream) {
  return comm->collective(count * 31 + type, stream);
}

int ncclBroadcast(const void* /*from*/, void* /*to*/, size_t count, ncclDataType_t type, int root,
                  ncclComm* comm, hipStream_t stream) {
  return comm->collective(count * 37 + type + root, stream);
}

int ncclSend(const void* /*from*/, size_t count, ncclDataType_t /*type*/, int peer, ncclComm* comm,
             hipStream_t stream) {
  comm->exchange(peer, kSends, count, stream);
  launchUnlessGrouped();
  return 0;
}

int ncclRecv(void* /*to*/, size_t count, ncclDataType_t /*type*/, int peer, ncclComm* comm,
             hipStream_t stream) {
  comm->exchange(peer, kReceives, count, stream);
  launchUnlessGrouped();
  return 0;
}
// NOLINTEND(readability-identifier-naming)
