// The tap beneath the tools. It records their own calls, and the program's as they arrive through a function
// that a tool wraps. The rest of the program's reach the runtime just as the upper tap saw them, and so do
// polls that are passed on unchanged, so those are not written twice.
//
// What a tool writes through an intercept queue crosses no function. A handler of ours is registered before
// the tool's, so that it runs last, and records that.
#pragma once

#include <bitset>

#include "capture/tap/tap_context.h"

namespace hsareplay::capture {

class LowerTap {
 public:
  explicit LowerTap(TapContext& context) : context_(context) {}

  // Until they are known, all that arrives is theirs.
  void expectTools() { wrapped_.reset(); }
  // Returns the functions for which this tap's events stand in place of the upper one's.
  fb::WrappedT learnOfTools(const std::vector<FunctionId>& wrapped);

  Word record(const Function& function, Args args, Word caller);
  Word recordBatch(const Function& function, const Args& arguments, Word caller);

 private:
  Word invoke(ThreadLog& log, const Function& function, const Args& args);
  void afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args);

  TapContext& context_;
  std::bitset<kFunctionIdLimit> wrapped_;
};

}  // namespace hsareplay::capture
