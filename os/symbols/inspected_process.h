// Another process, looked at from outside: its memory, its symbols and its threads' stacks.
//
// The process may be healthy, so looking must not change it. Stopping a thread makes epoll_wait and timed
// socket calls fail with EINTR. A thread that sleeps is therefore read through /proc, which gives its stack
// pointer and program counter but no other register. Whatever the system does not allow is left empty.
#pragma once

#include <algorithm>
#include <optional>

#include "os/file.h"
#include "os/symbols/symbolizer.h"

namespace hsareplay {

class InspectedProcess {
 public:
  struct Stack {
    std::vector<Word> addresses;  // Return addresses, innermost first.
    Word state = 0;               // A hash of the stack's bytes, and of the registers that could be read.
  };

  InspectedProcess(const Libdw* libdw, pid_t pid);

  // Learns what the process has mapped now.
  void refresh();

  pid_t pid() const { return pid_; }
  const Symbolizer& symbols() const { return symbols_; }
  // It takes the permission that ptrace does.
  bool isReadable() const { return static_cast<bool>(memory_); }

  // False from the moment at which the process loses its memory.
  bool isAlive() const {
    return std::ranges::any_of(regions_,
                               [&](const Region& one) { return one.isCode && read<char>(one.start); });
  }

  // Whether another process could have the same memory.
  bool isShared(Word address) const {
    const Region* region = regionAt(address);
    return region == nullptr || region->isShared;
  }

  // Empty unless all of it lies in ordinary memory. A device's registers are never read.
  template <class T>
  std::optional<T> read(Word address) const {
    T value{};
    const bool isWhole =
        readSome(address, {reinterpret_cast<std::uint8_t*>(&value), sizeof value}) == sizeof value;
    return isWhole ? std::optional(value) : std::nullopt;
  }

  // Empty unless the thread sleeps throughout.
  Stack stackOfSleeper(pid_t thread) const;
  // The thread stands still for some microseconds. A system call that this interrupts is started again.
  Stack stackByStopping(pid_t thread) const;

 private:
  struct Region {
    Word start = 0;
    Word end = 0;
    bool isCode = false;
    bool isShared = false;
  };
  struct StackCopy {
    Symbolizer::Registers registers{};
    Buffer bytes{};  // From the stack pointer on.
  };
  struct Walk {
    std::vector<Word> addresses{};
    Word highestRead = 0;
    bool lacksFramePointer = false;
    bool hasStrayed = false;
  };

  const Region* regionAt(Word address) const;
  std::size_t readSome(Word address, std::span<std::uint8_t> into) const;
  void copyStack(StackCopy& copy) const;
  Walk walk(const StackCopy& copy) const;
  std::vector<Word> walkByGuessingFramePointer(StackCopy copy) const;
  std::optional<Word> calleeBefore(Word returnAddress) const;

  pid_t pid_;
  Symbolizer symbols_;
  File memory_;
  std::string maps_;
  std::vector<Region> regions_;
};

}  // namespace hsareplay
