// Another process that has stopped making progress, looked at from outside: its symbols, its threads' stacks,
// and who holds the locks that they sleep on. Whatever the system does not allow is left empty.
#pragma once

#include "os/file.h"
#include "os/symbols/symbolizer.h"
#include "protocol/hang_snapshot.h"

namespace hsareplay::diagnosis {

// A demangled name without its result, template arguments, parameters and unnamed namespaces.
std::string withoutSignature(std::string_view name);

class LiveProcess {
 public:
  struct Frame {
    Word address = 0;
    std::string function;
    std::string line;    // "file.cpp:12"
    std::string module;  // The name of the ELF file.
    Word offset = 0;
    std::string inlinedInto{};  // "run at file.cpp:30": the outermost function, if this one is inlined.

    bool isOurs() const;
    // Whether the module is hsareplay's, ROCr's, or the C or C++ library.
    bool isInSystemModule() const;
    // The standard library's templates count too, wherever they were instantiated.
    bool isSystemCode() const;
    std::string text() const;
    // For naming a place without a backtrace: no signature, but where the function was inlined.
    std::string brief() const;
  };

  explicit LiveProcess(pid_t pid);

  // The innermost frame of a return address.
  Frame frameAt(Word address) const { return framesAt(address).front(); }
  // Empty unless a variable with a symbol is there.
  std::string variableAt(Word address) const { return symbols_.symbolAt(address).name; }
  // Innermost first, without our own frames. It needs ptrace.
  std::vector<Frame> backtrace(std::int32_t tid) const;

  // Every thread that the kernel knows, numbered 0.
  std::vector<HostThread> threads() const;
  // Turns a system call into a timed sleep, or a wait for a mutex or for a thread's end, where that can be
  // told.
  void explainSleeps(std::vector<protocol::HangSnapshot::Thread>& threads) const;

 private:
  std::vector<Frame> framesAt(Word address) const;

  std::string pid_;
  Symbolizer symbols_;
  File memory_;
};

}  // namespace hsareplay::diagnosis
