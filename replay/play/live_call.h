// A recorded call's arguments made live, and the checking of what comes back.
#pragma once

#include "replay/play/replay_session.h"

namespace hsareplay::replay {

class LiveCall {
 public:
  // Callbacks are left null for the caller to fill in. Throws Mismatch if the call cannot be made.
  LiveCall(ReplaySession& session, const Step& step);

  Args& args() { return args_; }
  // An index that it returns counts from its queue's start, as those in steps do.
  Word invoke();

  // Throws Mismatch if a result or an output that should be the same is not.
  void compare(Word result) const;
  // Gives the step's new objects their live values.
  void bind() const;

 private:
  void preparePointee(std::size_t param);
  void prepareAttribute(std::size_t param);
  Word invokeOn(RealMachine& machine);
  void prepareCode();
  void prepareSpecial();
  std::uint8_t* allocate(std::size_t param, std::size_t bytes);
  void compareAll(Word result) const;
  void compareOutput(std::size_t param, Bytes recorded) const;

  ReplaySession& session_;
  const Step& step_;
  const Function& function_;
  Args args_;
  std::array<std::vector<Word>, kMaxParams> pointees_;
  Word queueStart_ = 0;  // If the call uses a queue's doorbell or indices.
  File codeFile_;
};

}  // namespace hsareplay::replay
