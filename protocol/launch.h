// All that the command tells a process on the mock, apart from its schedule. A new field needs no other code
// to reach that process.
#pragma once

#include "protocol/script.h"

namespace hsareplay::protocol {

struct Launch {
  // For a process that is hsareplay's own, and replays a trace.
  struct Replay {
    struct Process {
      std::string trace;
      std::string name;  // "rank 2"
      std::string stem;  // For the folder of its agents' files.
      Rank rank;
      std::uint32_t pid = 0;  // As it was recorded.
      Word batch = 0;         // The processes of one batch run at the same time.
      Word machineOffset = 0;
      Word machineBytes = 0;
    };

    std::string trace;
    bool onRocr = false;
    bool recordedTool = false;
    Rank rank{};
    // Empty for a single trace. Otherwise the command only starts a process for each of these, and waits.
    std::vector<Process> job{};
    // A file with the job's machines, each encoded on its own, so that a process reads no other's.
    std::string machines{};
    std::optional<std::uint32_t> process{};  // This one's place in the job.
  };

  // A recorded process, whose results a live one may be given. Work is named by its number in the trace.
  struct Recording {
    std::string trace;
    std::string program;
    Rank rank{};
    std::vector<Word> endlessWork{};  // What the device never finished.
    std::map<Word, GpuFault> faults{};
    std::vector<Buffer> machine{};  // Empty if it is the launch's.
  };

  Script script;
  // Its entities, each as the detail that a trace would hold. Empty for the default device.
  std::vector<Buffer> machine;
  // The name of a ROCr version. If it is empty, the program's imports decide, or else the machine.
  std::string abi;
  // Libraries that must load. They lie beneath those of HSA_TOOLS_LIB.
  std::vector<std::string> tools;
  std::optional<Replay> replay;
  std::vector<Recording> playback;  // From --from.
};

// The size of a batch. A host with 8 GPUs of 8 partitions each has as many ranks.
inline constexpr std::size_t kMostReplayedAtOnce = 64;

// Tells a process of a replayed job its place in the job.
inline constexpr const char* kProcessVariable = "HSAREPLAY_PROCESS";

// Gives the launch of a replayed job the trace, the rank and the machine of one process. Throws Error.
void narrowToProcess(Launch& launch, std::uint32_t process);

// For Replay::machines.
Buffer encodeMachine(const std::vector<Buffer>& machine);

}  // namespace hsareplay::protocol
