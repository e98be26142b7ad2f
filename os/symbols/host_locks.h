// Tells which of glibc's objects a sleeping thread's futex belongs to, and who holds it.
#pragma once

#include "os/process/host_thread.h"
#include "os/symbols/inspected_process.h"

namespace hsareplay {

struct AwaitedObject {
  HostWait wait = HostWait::Futex;
  Word address = 0;
  std::int32_t holder = 0;  // The thread that holds the lock or is being joined, or 0 if that is not known.
  bool isInterpreterLock = false;
};

// `stack` is the thread's. Thread ids are those that the process itself sees.
AwaitedObject identifyFutex(const InspectedProcess& process, Word futex, std::span<const Word> stack,
                            std::span<const std::int32_t> threads);

// The holder of Python's interpreter lock, if the address lies in that lock's condition variable; or 0.
std::int32_t holderOfInterpreterLock(const InspectedProcess& process, Word address,
                                     std::span<const Word> stack, std::span<const std::int32_t> threads);

}  // namespace hsareplay
