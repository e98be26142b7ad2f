#include "os/symbols/inspected_process.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "os/process/state_hash.h"
#include "os/process/thread_status.h"
#include "os/text/user_text.h"

namespace hsareplay {
namespace {

constexpr std::size_t kDeepestBacktrace = 48;
constexpr std::size_t kMostStackBytes = 128 << 10;
// Stands for a frame pointer that is not known. Nothing is mapped near it.
constexpr Word kUnknownFramePointer = 0x1000;

Word stateOf(Bytes stack, std::span<const Word> registers = {}) {
  std::vector<Word> words(stack.size() / sizeof(Word));
  std::memcpy(words.data(), stack.data(), words.size() * sizeof(Word));
  words.insert(words.end(), registers.begin(), registers.end());
  StateHash hash({kernel::readClock(CLOCK_REALTIME), kernel::readClock(CLOCK_MONOTONIC),
                  kernel::readClock(CLOCK_BOOTTIME)});
  hash.add(words.data(), words.size());
  return hash.value();
}

// A thread stops only once it has a processor.
bool awaitStop(pid_t thread, user_regs_struct& registers) {
  for (Nanoseconds pause = 10'000; pause < kSecond / 2; pause += pause / 2) {
    if (::ptrace(PTRACE_GETREGS, thread, nullptr, &registers) == 0) return true;
    kernel::sleep(pause);
  }
  return false;
}

// Calls `whileStopped` unless the thread cannot be stopped.
void stopBriefly(pid_t thread, const std::function<void(const user_regs_struct&)>& whileStopped) {
  constexpr auto kRestartUnlessHandled = static_cast<unsigned long long>(-514);  // ERESTARTNOHAND
  user_regs_struct registers{};
  siginfo_t cause{};
  if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0 ||
      ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr) != 0 || !awaitStop(thread, registers))
    return;
  whileStopped(registers);
  ::ptrace(PTRACE_GETSIGINFO, thread, nullptr, &cause);
  // A signal of the program's may have stopped the thread first, and must still arrive.
  const long signal = cause.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : cause.si_signo;
  if (const auto call = static_cast<long>(registers.orig_rax);
      call >= 0 && call != SYS_close && static_cast<long>(registers.rax) == -EINTR) {
    registers.rax = kRestartUnlessHandled;
    ::ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
  }
  ::ptrace(PTRACE_DETACH, thread, nullptr, signal);
}

}  // namespace

InspectedProcess::InspectedProcess(const Libdw* libdw, pid_t pid)
    : pid_(pid),
      symbols_(libdw, pid),
      memory_(::open(("/proc/" + std::to_string(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC),
              "the process's memory") {
  refresh();
}

void InspectedProcess::refresh() {
  std::string maps = readWholeFile("/proc/" + std::to_string(pid_) + "/maps").value_or("");
  if (maps.empty()) return;
  regions_.clear();
  std::string code;
  std::istringstream lines(maps);
  for (std::string line; std::getline(lines, line);) {
    char* rest = nullptr;
    const Word start = std::strtoull(line.c_str(), &rest, 16);
    const Word end = std::strtoull(rest + 1, &rest, 16);
    const bool isCode = std::string_view(rest).starts_with(" r-x");
    const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
    if (!has(" /dev/") || has(" /dev/shm/") || has(" /dev/zero"))
      regions_.push_back({start, end, isCode, rest[sizeof "rwx"] == 's'});
    if (isCode) code += line;
  }
  if (std::exchange(maps_, code) != code) symbols_.refresh();
}

const InspectedProcess::Region* InspectedProcess::regionAt(Word address) const {
  const auto region = std::ranges::upper_bound(regions_, address, {}, &Region::end);
  return region != regions_.end() && region->start <= address ? &*region : nullptr;
}

std::size_t InspectedProcess::readSome(Word address, std::span<std::uint8_t> into) const {
  const Region* region = regionAt(address);
  if (region == nullptr) return 0;
  const ssize_t size = ::pread(memory_.descriptor(), into.data(),
                               std::min(into.size(), region->end - address), static_cast<off_t>(address));
  return static_cast<std::size_t>(std::max<ssize_t>(size, 0));
}

void InspectedProcess::copyStack(StackCopy& copy) const {
  copy.bytes.resize(kMostStackBytes);
  copy.bytes.resize(readSome(copy.registers[Symbolizer::kStackPointer], copy.bytes));
}

InspectedProcess::Walk InspectedProcess::walk(const StackCopy& copy) const {
  const Word bottom = copy.registers[Symbolizer::kStackPointer];
  Walk result{.highestRead = bottom - sizeof(Word)};
  const auto readWord = [&](Word address, Word& value) {
    // A signal handler may have a stack of its own, and a deep stack is copied only in part.
    const bool isCopied = address >= bottom && address - bottom + sizeof value <= copy.bytes.size();
    const std::optional<Word> word = isCopied ? std::nullopt : read<Word>(address);
    value = word.value_or(0);
    if (isCopied) std::memcpy(&value, &copy.bytes[address - bottom], sizeof value);
    if (isCopied) result.highestRead = std::max(result.highestRead, address);
    if (!isCopied && !word)
      (address < 2 * kUnknownFramePointer ? result.lacksFramePointer : result.hasStrayed) = true;
    return isCopied || word;
  };
  result.addresses = symbols_.unwind(copy.registers, readWord, kDeepestBacktrace);
  return result;
}

// Empty unless a call lies before the address, and 0 if its target is not written in the code.
std::optional<Word> InspectedProcess::calleeBefore(Word returnAddress) const {
  using Code = std::array<std::uint8_t, 8>;
  const Region* region = regionAt(returnAddress - sizeof(Code));
  const std::optional<Code> code =
      region != nullptr && region->isCode ? read<Code>(returnAddress - sizeof(Code)) : std::nullopt;
  if (!code) return std::nullopt;
  // `end` is where an instruction ends with a displacement.
  const auto target = [&](Word end) {
    return end + static_cast<Word>(read<std::int32_t>(end - sizeof(std::int32_t)).value_or(0));
  };
  const auto before = [&](std::size_t bytes) { return (*code)[code->size() - bytes]; };
  if (before(6) == 0xff && before(5) == 0x15) return read<Word>(target(returnAddress));
  if (before(5) == 0xe8) {
    // An entry of the procedure linkage table is a jump through memory, perhaps after endbr64 and a prefix.
    const Word callee = target(returnAddress);
    const Word jump = callee + (read<std::uint32_t>(callee) == 0xfa1e0ff3 ? 4 : 0);
    const Word opcode = jump + (read<std::uint8_t>(jump) == 0xf2 ? 1 : 0);
    return read<std::uint16_t>(opcode) == 0x25ff ? read<Word>(target(opcode + 6)) : callee;
  }
  const bool isIndirectCall = std::ranges::any_of(
      std::array<std::size_t, 5>{2, 3, 4, 6, 7},
      [&](std::size_t size) { return before(size) == 0xff && (before(size - 1) >> 3 & 7) == 2; });
  return isIndirectCall ? std::optional<Word>(0) : std::nullopt;
}

// Unoptimised code finds its caller by the frame pointer. Unless an inner function has saved that register,
// its value has to be found: it points just below a return address, which follows a call of the function.
std::vector<Word> InspectedProcess::walkByGuessingFramePointer(StackCopy copy) const {
  Word& framePointer = copy.registers[Symbolizer::kFramePointer] = kUnknownFramePointer;
  const Walk known = walk(copy);
  if (!known.lacksFramePointer || known.addresses.empty()) return known.addresses;
  const Word function = symbols_.symbolAt(known.addresses.back() - 1).start;
  const Word bottom = copy.registers[Symbolizer::kStackPointer];
  // The function's own variables may cover return addresses of calls that are long over, so a call that names
  // the function is believed before any other.
  for (const bool mustName : {true, false}) {
    for (framePointer = known.highestRead + sizeof(Word);
         framePointer + 2 * sizeof(Word) <= bottom + copy.bytes.size(); framePointer += sizeof(Word)) {
      Word returnAddress = 0;
      std::memcpy(&returnAddress, &copy.bytes[framePointer + sizeof(Word) - bottom], sizeof returnAddress);
      const std::optional<Word> callee = calleeBefore(returnAddress);
      if (!callee || (mustName ? function == 0 || *callee != function : function != 0 && *callee != 0))
        continue;
      Walk guessed = walk(copy);
      if (!guessed.hasStrayed && !guessed.lacksFramePointer &&
          guessed.addresses.size() > known.addresses.size())
        return std::move(guessed.addresses);
    }
  }
  return known.addresses;
}

InspectedProcess::Stack InspectedProcess::stackOfSleeper(pid_t thread) const {
  const std::string process = std::to_string(pid_);
  // The line ends with the stack pointer and the program counter, unless it is "running".
  const std::string line = kernel::readTaskFile(process, thread, "syscall");
  const std::size_t last = line.rfind(' ');
  if (last == std::string::npos || last == 0) return {};
  StackCopy copy;
  copy.registers[Symbolizer::kStackPointer] =
      std::strtoull(&line[line.rfind(' ', last - 1) + 1], nullptr, 16);
  copy.registers[Symbolizer::kProgramCounter] = std::strtoull(&line[last], nullptr, 16);
  copyStack(copy);
  if (copy.bytes.empty() || kernel::readTaskFile(process, thread, "syscall") != line) return {};
  return {walkByGuessingFramePointer(copy), stateOf(copy.bytes)};
}

InspectedProcess::Stack InspectedProcess::stackByStopping(pid_t thread) const {
  StackCopy copy;
  copy.bytes.reserve(kMostStackBytes);
  const auto take = [&](const user_regs_struct& r) {
    copy.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                      r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
    copyStack(copy);
  };
  // The kernel lets go of a thread when its tracer ends, whatever has become of the thread meanwhile.
  std::thread([&] { stopBriefly(thread, take); }).join();
  if (copy.bytes.empty()) return {};
  // A loop is caught at any of its instructions, so the program counter is no part of its state.
  return {walk(copy).addresses,
          stateOf(copy.bytes, std::span(copy.registers).first(Symbolizer::kProgramCounter))};
}

}  // namespace hsareplay
