// Why a command left no trace. ROCr skips a tool in silence, so the command is watched from outside.
#pragma once

#include <sys/types.h>

#include <string>

#include "trace/format/event.h"

namespace hsareplay::capture {

class MissingTraceWatch {
 public:
  MissingTraceWatch(pid_t command, std::string captureLibrary)
      : pid_(command), library_(std::move(captureLibrary)) {}

  // Looks at the command now and then, ever more rarely.
  void look();

  std::string explanation() const;

 private:
  pid_t pid_;
  std::string library_;
  Nanoseconds interval_ = 1'000'000;
  Nanoseconds nextLook_ = 0;
  bool sawRuntime_ = false;
  bool sawDriver_ = false;
  bool lostVariable_ = false;
};

}  // namespace hsareplay::capture
