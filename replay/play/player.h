// One recorded thread, played on a thread of its own.
//
// The program's asynchronous handlers are not run as such. What is registered only marks itself as fired;
// the calls that the handler made are played by the player of the thread that it ran on, once it has fired
// and the order allows. So the runtime's handler thread is never held up by the engine's ordering.
#pragma once

#include <exception>

#include "replay/play/live_call.h"

namespace hsareplay::replay {

class Player {
 public:
  Player(ReplaySession& session, StepBoard::Lane& lane) : session_(session), lane_(lane) {}

  // Until the thread's steps run out. Throws Mismatch, trace::Violation or Error.
  void run();

  // From inside an iterator: plays the next recorded callback, and returns what that did.
  Word playIteration();

 private:
  void play(Step& step);
  void playCall(const Step& step);
  Word playIterator(const Step& step, LiveCall& call);
  void playCallback(const Step& step);
  void setCallback(const Step& step, LiveCall& call);
  Word playOneCallback();

  // The innermost iterator's progress.
  struct Iteration {
    const Step* call = nullptr;
    std::uint64_t callbacks = 0;
    bool ended = false;
    std::exception_ptr failure;  // Kept here, as it must not unwind through the runtime.
  };

  ReplaySession& session_;
  StepBoard::Lane& lane_;
  Iteration iteration_;
};

}  // namespace hsareplay::replay
