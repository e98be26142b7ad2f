// One recorded thread, played on a thread of its own. How often the program polled is not repeated; what it
// saw is.
//
// The program's asynchronous handlers are not run as such. What is registered only marks itself as fired;
// the calls that the handler made are played by the player of the thread that it ran on, once it has fired
// and the order allows. So the runtime's handler thread is never held up by the engine's ordering.
#pragma once

#include "replay/play/replay_session.h"

namespace hsareplay::replay {

// Until the thread's steps run out. Throws Mismatch, protocol::Violation or Error.
void playThread(ReplaySession& session, StepBoard::Lane& lane);

void waitUntil(const ApiEntries& api, Word signal, Condition condition, Value operand);

// ---- packets.cpp

// Waits for room in the ring, and writes the packet into its recorded slot.
void playPacket(ReplaySession& session, const Step& step);
// The step follows the call that is being made.
void playBurst(ReplaySession& session, Step& step);

// Before a queue goes: lets the device get as far as the program had seen it get.
void awaitReadIndex(ReplaySession& session, const Object& queue, Word seen);

// Fills the slots of packets that the recording missed with ones that do nothing.
void playMissedPackets(ReplaySession& session, const Step& step, const fb::MissedPackets& missed);

// ---- plain_accesses.cpp

// The time that the device gets for work of which it is not known whether it can complete.
std::chrono::nanoseconds timeToCatchUp(const ReplaySession& session);
void playPlainAccesses(ReplaySession& session, const Step& step);

// ---- sharing.cpp

class LiveCall;

// Makes a call that exports, imports or frees a stand-in, and returns its result. Empty for any other call.
std::optional<Word> playSharing(ReplaySession& session, const Step& step, LiveCall& call);
// After a call: keeps the session's list of shared objects.
void noteShares(ReplaySession& session, const Step& step);
// Before a step that read a paired signal: waits for the value that it saw.
void awaitPeersValue(ReplaySession& session, const Step& step);
// Gives a shared signal a value, as another process would.
void storeUnseen(ReplaySession& session, const Object& signal, Value value);

// ---- facts.cpp

// Finds the live counterparts of the agents, pools, doorbells and symbols that a detail introduces, and
// repeats the contents, missed packets and device errors that it records.
void playFact(ReplaySession& session, const Step& step);

}  // namespace hsareplay::replay
