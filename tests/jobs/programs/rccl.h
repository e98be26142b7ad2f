// The part of RCCL's interface that the tests use, with RCCL's names and values. Debian 12 has no RCCL.
#pragma once

#include <hip/hip_runtime_api.h>

#include <array>

// NOLINTBEGIN(readability-identifier-naming)
struct ncclComm;
struct ncclUniqueId {
  std::array<char, 128> internal;
};
enum ncclDataType_t { ncclInt32 = 2, ncclFloat = 7 };
enum ncclRedOp_t { ncclSum = 0 };

#pragma GCC visibility push(default)
extern "C" {
int ncclGetUniqueId(ncclUniqueId* id);
int ncclCommInitRank(ncclComm** comm, int size, ncclUniqueId id, int rank);
int ncclCommInitAll(ncclComm** comms, int count, const int* gpus);  // The stand-in lacks it.
// Unlike RCCL's, the stand-in's takes the colour to be the rank's parity, and keeps the ranks' order.
int ncclCommSplit(ncclComm* comm, int colour, int key, ncclComm** part, void* config);
int ncclCommCount(const ncclComm* comm, int* size);
int ncclCommUserRank(const ncclComm* comm, int* rank);
int ncclCommDestroy(ncclComm* comm);
int ncclGroupStart();
int ncclGroupEnd();
int ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                  ncclComm* comm, hipStream_t stream);
int ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root, ncclComm* comm,
                  hipStream_t stream);
int ncclSend(const void* from, size_t count, ncclDataType_t type, int peer, ncclComm* comm,
             hipStream_t stream);
int ncclRecv(void* to, size_t count, ncclDataType_t type, int peer, ncclComm* comm, hipStream_t stream);
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
