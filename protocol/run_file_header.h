// The start of the run file (run_file.h), and the way from there to the schedule. The preloaded scheduler
// needs these before it may allocate or call a function that it interposes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "os/process/system_calls.h"
#include "os/types.h"
#include "protocol/schedule.h"

namespace hsareplay::protocol {

// The run file's path.
inline constexpr const char* kRunVariable = "HSAREPLAY_RUN";

struct RunFileHeader {
  // Raise the number when the layout of the run file, or the meaning of a message's field, changes. The
  // release's version follows it.
  std::array<char, 48> version{"hsareplay run file 1, " HSAREPLAY_VERSION};
  Word launchBytes = 0;
  Word scheduleOffset = 0;
  Word scheduleBytes = 0;  // 0 for a free run.

  bool isOfThisVersion() const { return version == RunFileHeader().version; }
};

// Null if this process has no run file of this version, or runs freely. The mapping is made once, and stays.
inline ScheduleFile* scheduleOfThisProcess() {
  static constinit ScheduleFile* mapped = nullptr;
  const char* path = mapped == nullptr ? std::getenv(kRunVariable) : nullptr;
  const long file =
      path != nullptr ? kernel::call(SYS_open, reinterpret_cast<long>(path), O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return mapped;
  RunFileHeader header;
  kernel::call(SYS_read, file, reinterpret_cast<long>(&header), sizeof header);
  if (header.isOfThisVersion() && header.scheduleBytes != 0) {
    const long start =
        kernel::call(SYS_mmap, 0, static_cast<long>(header.scheduleBytes), PROT_READ | PROT_WRITE, MAP_SHARED,
                     file, static_cast<long>(header.scheduleOffset));
    if (start > 0) mapped = toPointer<ScheduleFile>(start);
  }
  kernel::call(SYS_close, file);
  return mapped;
}

}  // namespace hsareplay::protocol
