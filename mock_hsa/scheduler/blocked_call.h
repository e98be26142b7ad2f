// Parks a thread that sleeps in a system call which the C library made for itself, as fgets, fflush, system
// and pclose do. No interposed function sees those.
//
// A watchdog finds the thread asleep, and sends it a signal. The kernel sets the call up to be restarted, and
// the handler parks until the call would no longer block. As nothing else has run meanwhile, the moment at
// which the thread was found makes no difference to the run.
#pragma once

#include <ucontext.h>

namespace hsareplay::mock {

class ControlledScheduler;

bool mayParkIn(long systemCall);

// From the signal's handler. False if the thread was not in such a call.
bool parkIfBlocked(ControlledScheduler& scheduler, ucontext_t& context);

}  // namespace hsareplay::mock
