// Who is at the other end of a descriptor. A call on one that leads out of the job is no switching point, so
// that a run is the same whether its output goes to a terminal, a pipe or a file.
#pragma once

#include <sys/socket.h>

#include "mock_hsa/scheduler/job/job.h"

namespace hsareplay::mock {

struct Descriptor {
  enum Kind : std::uint8_t { Other, Pipe, Socket, Event } kind = Other;
  Reach reach = Reach::Outside;

  bool isControlled() const { return reach <= Reach::Perhaps; }
};

// For the job's first process.
void noteInheritedDescriptors(JobState& state);

// None of these changes errno.

// What an epoll descriptor watches counts only if `withWatched` is set, which takes longer.
Descriptor describeDescriptor(const Job& job, int descriptor, bool withWatched = false);
// Who could end a wait for several descriptors, given those so far and one more.
Reach reachOfBoth(Reach soFar, const Job& job, int descriptor);
bool isReady(int descriptor, short events);
bool isBlocking(int descriptor);
bool isOpenFor(int descriptor, bool writing);
bool isListening(int descriptor);
bool isStream(int descriptor);
// SO_RCVTIMEO or SO_SNDTIMEO, or kForever.
Nanoseconds timeoutOfSocket(int descriptor, int option);

void noteListening(const Job& job, int descriptor);
// Returns whether a process of the job listens at that address.
bool noteConnecting(const Job& job, int descriptor, const sockaddr* address, socklen_t size);
// Nagle's algorithm would hold data back for a real time.
void sendWithoutDelay(int descriptor);

}  // namespace hsareplay::mock
