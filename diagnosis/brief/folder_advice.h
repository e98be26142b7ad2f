// Advice that sends the reader of one process's report to the diagnosis of its job, which must not repeat it.
#pragma once

namespace hsareplay::diagnosis {

inline constexpr const char* kOnOtherProcesses =
    "Look at the processes that share it. The diagnosis of a folder follows the wait into their traces.";
inline constexpr const char* kOnOtherRanks =
    "A collective ends only when every rank has done its part. Diagnose the folder of all the ranks' traces.";

}  // namespace hsareplay::diagnosis
