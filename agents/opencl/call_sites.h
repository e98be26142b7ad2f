// Where in the program a call came from. Lines and local functions' names need libdw, which is loaded only
// on request; without it there are the names that a library exports.
#pragma once

#include <link.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

struct Dwfl_Module;  // NOLINT(readability-identifier-naming)

namespace hsareplay::agents::opencl {

// It has a lock of its own, which is not held while the dynamic loader's is taken: a library's constructor
// may call OpenCL.
class CallSites {
 public:
  CallSites();

  // The first frame beyond the layers and the OpenCL loader: function, line and file, with tabs between.
  // Where the line is not known it is 0, and the file is the binary.
  std::string ofThisThread();

 private:
  struct Site {
    std::string function;
    int line = 0;
    std::string file;
  };

  // Empty for a frame that is not the program's.
  std::string describe(void* returnAddress);
  void addDebugInformation(const link_map& binary, const std::string& path, std::uintptr_t address,
                           Site& site);

  struct Libdw;
  std::shared_ptr<const Libdw> dw_;  // Null if it is not installed.
  std::mutex mutex_;
  std::map<void*, std::string> sites_;
  std::map<std::pair<std::string, std::uintptr_t>, Dwfl_Module*> modules_;
};

}  // namespace hsareplay::agents::opencl
