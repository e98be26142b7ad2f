// Waits, loads and updates of signals. How often a program polled is not repeated; what it saw is.
#pragma once

#include "replay/play/live_call.h"

namespace hsareplay::replay {

void waitUntil(const ApiEntries& api, Word signal, Condition condition, Value operand);

// Before a step: stores the value that it saw, if nothing in the trace did.
void supplyValue(ReplaySession& session, const Step& step);

// Before an update, or after a load: waits for the completions that the step saw.
void awaitCompletions(ReplaySession& session, const Step& step);

// A wait that succeeded is repeated until it does, and one that timed out does not wait.
Word playWait(ReplaySession& session, const Step& step, LiveCall& call);

// Returns when any of the thread's last polls gives something new.
void playStuckPolls(ReplaySession& session, const Step& step);

}  // namespace hsareplay::replay
