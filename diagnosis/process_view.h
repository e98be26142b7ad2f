// A process's code and stacks, whether it is still there or a trace has kept them.
#pragma once

#include "os/process/host_thread.h"
#include "os/symbols/place.h"
#include "rocm/hip/collectives.h"

namespace hsareplay::diagnosis {

// A demangled name without its result, template arguments, parameters and unnamed namespaces.
std::string withoutSignature(std::string_view name);

struct Frame {
  Word address = 0;
  std::string function;
  std::string line;    // "file.cpp:12"
  std::string module;  // The name of the ELF file.
  Word offset = 0;
  std::string inlinedInto{};  // "run at file.cpp:30": the outermost function, if this one is inlined.
  bool isInHeader = false;    // Of the system or of HIP.

  // Python's own source is of no interest to the author of a script.
  bool isInterpreter() const {
    return module.starts_with("python") || module.starts_with("libpython") || module.starts_with("_ctypes") ||
           module.starts_with("libffi");
  }
  bool isInMpi() const { return function.starts_with("MPI_") || function.starts_with("PMPI_"); }
  bool isOurs() const { return isOurModule(module); }
  // The standard library's templates count too, wherever they were instantiated.
  bool isSystemCode() const;
  std::string text() const;
  // For naming a place without a backtrace: no signature, but where the function was inlined.
  std::string brief() const;
};

// ", during exit", ", during fork", or empty.
std::string phaseOf(std::span<const Frame> backtrace);

class ProcessView {
 public:
  static constexpr const char* kInterpreterLock = "Python's interpreter lock";

  virtual ~ProcessView() = default;

  // The innermost frame of a return address.
  Frame frameAt(Word address) const { return framesAt(address).front(); }
  // Innermost first, without our own frames.
  std::vector<Frame> backtrace(std::int32_t tid) const;

  // The name of a lock's variable, or kInterpreterLock; or empty.
  virtual std::string variableAt(Word address) const = 0;
  // Innermost first.
  virtual std::vector<Symbolizer::SourceFrame> pythonFramesOf(std::int32_t tid) const = 0;
  // A live process sends these with its result.
  virtual std::vector<CollectiveCall> collectives() const { return {}; }

 private:
  std::vector<Frame> framesAt(Word address) const;

  virtual Place placeAt(Word address) const = 0;
  virtual std::vector<Word> stackOf(std::int32_t tid) const = 0;
};

}  // namespace hsareplay::diagnosis
