// Where in the program a call came from. Lines and local functions' names need libdw, which is loaded only
// on request; without it there are the names that a library exports.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "os/symbols/symbolizer.h"

namespace hsareplay::agents::opencl {

// The mutex is never held while the dynamic loader's lock is taken, because a library's constructor may call
// OpenCL.
class CallSites {
 public:
  // The first frame beyond the layers and the OpenCL loader: function, line and file, with tabs between.
  // Where the line is not known it is 0, and the file is the binary.
  std::string ofThisThread();

 private:
  // Empty for a frame that is not the program's.
  std::string describe(void* returnAddress);

  const Libdw* libdw_ = loadLibdw();
  std::mutex mutex_;
  std::map<void*, std::string> sites_;
  std::map<std::pair<std::string, Word>, Symbolizer> modules_;  // By path and load address.
};

}  // namespace hsareplay::agents::opencl
