// Whose code a call comes from. The checks judge the program and its tools, and not the runtimes beneath
// them.
#pragma once

#include <unordered_map>

#include "mock_hsa/runtime/thread_record.h"

namespace hsareplay::mock {

enum class CallMaker : std::uint8_t {
  User,  // The program, one of its libraries, or a tool.
  Hip,   // Or AMD's OpenCL, which has the same core.
  OpenMp,
  Rccl,
  Hsareplay,  // An agent, the test kit or the replay engine.
};

class CallMakers {
 public:
  CallMaker at(Word returnAddress);
  // Of an HSA call.
  CallMaker of(const CallSite& site) { return at(site.caller); }

 private:
  std::unordered_map<Word, CallMaker> known_;
};

}  // namespace hsareplay::mock
