#include "protocol/launch.h"

#include <fcntl.h>

#include "os/file.h"
#include "protocol/encoding.h"

namespace hsareplay::protocol {

void narrowToProcess(Launch& launch, std::uint32_t process) {
  if (!launch.replay || process >= launch.replay->job.size())
    throw Error("the run file describes no process " + std::to_string(process));
  Launch::Replay& replay = *launch.replay;
  const Launch::Replay::Process& own = replay.job[process];
  replay.process = process;
  replay.trace = own.trace;
  replay.rank = own.rank;
  Buffer machine(own.machineBytes);
  File::open(replay.machines, O_RDONLY).readAt(own.machineOffset, machine);
  launch.machine = decode<std::vector<Buffer>>(machine);
}

Buffer encodeMachine(const std::vector<Buffer>& machine) { return encode(machine); }

}  // namespace hsareplay::protocol
