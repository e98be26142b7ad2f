// Another process that has stopped making progress, looked at from outside: its symbols, its threads' stacks,
// and who holds the locks that they sleep on. Whatever the system does not allow is left empty.
#pragma once

#include <memory>

#include "os/file.h"
#include "protocol/hang_snapshot.h"

struct Dwfl;

namespace hsareplay::diagnosis {

// A demangled name without its result, template arguments, parameters and unnamed namespaces.
std::string withoutSignature(std::string_view name);

class LiveProcess {
 public:
  struct Frame {
    Word address = 0;
    std::string function;
    std::string line;    // "file.cpp:12"
    std::string module;  // Its file's name.
    Word offset = 0;

    bool isOurs() const;
    // Ours, the C library's or the C++ library's.
    bool isPlumbing() const;
    std::string text() const;
    // Without the function's signature.
    std::string brief() const;
  };

  explicit LiveProcess(pid_t pid);

  // Of a return address.
  Frame frameAt(Word address) const;
  // Empty unless a variable with a symbol is there.
  std::string variableAt(Word address) const;
  // Innermost first, without our own frames. It takes ptrace.
  std::vector<Frame> backtrace(std::int32_t tid) const;

  // Every thread that the kernel knows, numbered 0.
  std::vector<HostThread> threads() const;
  // Turns a system call into a timed sleep, or a wait for a mutex or for a thread's end, where that can be
  // told.
  void explainSleeps(std::vector<protocol::HangSnapshot::Thread>& threads) const;

 private:
  std::string pid_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  bool unwinds_ = false;
  File memory_;
};

}  // namespace hsareplay::diagnosis
