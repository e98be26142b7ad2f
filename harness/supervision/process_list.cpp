#include "harness/supervision/process_list.h"

#include <map>

namespace hsareplay::harness {

std::vector<ListedProcess> listProcesses(const protocol::RunFile& run) {
  std::vector<ListedProcess> processes;
  std::map<std::int32_t, std::size_t> places;
  for (const protocol::RunCounters& counters : run.processCounters()) {
    const protocol::ProcessRecord record = counters.process;
    if (record.pid == 0) continue;
    const auto [place, isNew] = places.emplace(record.pid, processes.size());
    ListedProcess& process = isNew ? processes.emplace_back(ListedProcess{record}) : processes[place->second];
    if (record.hasStartedRuntime || !process.hasStartedRuntime) {
      process.program = record.program;
      process.rank = record.rank;
      process.hasStartedRuntime = record.hasStartedRuntime;
    }
    process.program.back() = 0;
    if (record.replayed) process.replayed = record.replayed;
    process.waitStatus = record.waitStatus;
    process.exitOrder = record.exitOrder;
    process.digest += counters.digest;
    process.dispatches += counters.dispatches;
  }
  return processes;
}

}  // namespace hsareplay::harness
