// All that the command tells a process on the mock, apart from its schedule. A new field needs no other code
// to reach that process.
#pragma once

#include "protocol/script.h"

namespace hsareplay::protocol {

struct Launch {
  // For a process that is hsareplay's own, and replays a trace.
  struct Replay {
    std::string trace;
    bool onRocr = false;
    bool recordedTool = false;
  };

  Script script;
  // Its entities, each as the detail that a trace would hold. Empty for the default device.
  std::vector<Buffer> machine;
  // The name of a ROCr version. If it is empty, the program's imports decide, or else the machine.
  std::string abi;
  // Libraries that must load. They lie beneath those of HSA_TOOLS_LIB.
  std::vector<std::string> tools;
  std::optional<Replay> replay;
};

}  // namespace hsareplay::protocol
