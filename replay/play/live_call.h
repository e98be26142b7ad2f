// A recorded call's arguments made live, and the checking of what comes back.
#pragma once

#include "replay/play/stage.h"

namespace hsareplay::replay {

class LiveCall {
 public:
  // Callbacks are left null for the caller to fill in. Throws Mismatch if the call cannot be made.
  LiveCall(Stage& stage, const Step& step);

  trace::Args& args() { return args_; }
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
  void compareOutput(std::size_t param, trace::Bytes recorded) const;

  Stage& stage_;
  const Step& step_;
  const trace::Function& function_;
  trace::Args args_;
  std::array<std::vector<Word>, trace::kMaxParams> pointees_;
  trace::File codeFile_;
};

}  // namespace hsareplay::replay
