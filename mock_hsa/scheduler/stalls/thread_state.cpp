#include "mock_hsa/scheduler/stalls/thread_state.h"

#include <elf.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <bit>

#include "mock_hsa/scheduler/stalls/library_waits.h"
#include "os/process/own_memory.h"

namespace hsareplay::mock {
namespace {

// glibc leaves 1,664 unused bytes between a thread's stack and its thread-local variables, some of which are
// the mock's. Where the stack's end is unknown, no more than that can be read.
constexpr std::size_t kNearestStackWords = 1536 / sizeof(Word);
constexpr std::size_t kCallersStackBytes = 8192;
constexpr std::size_t kGlobalBytes = 16384;

bool addNearestStack(StateHash& hash, Word stackPointer, Word conditionsFutex = 0) {
  std::array<Word, kNearestStackWords> words{};
  const std::size_t size = readOwnMemory(
      stackPointer, {reinterpret_cast<std::uint8_t*>(words.data()), sizeof words}, DeviceMemory::Unreadable);
  // A condition counts its waits. Its futex is its last word, or since glibc 2.41 the one before.
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (conditionsFutex - (stackPointer + i * sizeof(Word)) < sizeof(pthread_cond_t)) words.at(i) = 0;
  }
  hash.add(words.data(), size / sizeof(Word));
  return size > 0;
}

}  // namespace

std::optional<Word> stateOfCaller(Word caller, const Clocks& clocks) {
  struct Walk {
    Word caller;
    std::array<Word, 7> registers{};
    Word bottom = 0;
    Word top = 0;
  } walk{caller};
  const auto visit = [](_Unwind_Context* frame, void* data) {
    auto& [wanted, registers, bottom, top] = *static_cast<Walk*>(data);
    top = _Unwind_GetCFA(frame);
    if (bottom == 0 && _Unwind_GetIP(frame) == wanted) {
      // DWARF's numbers of the registers that survive a call: rbx, rbp and r12 to r15.
      registers = {wanted,
                   _Unwind_GetGR(frame, 3),
                   _Unwind_GetGR(frame, 6),
                   _Unwind_GetGR(frame, 12),
                   _Unwind_GetGR(frame, 13),
                   _Unwind_GetGR(frame, 14),
                   _Unwind_GetGR(frame, 15)};
      bottom = top;
    }
    return bottom != 0 && top - bottom >= kCallersStackBytes ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  if (caller != 0) _Unwind_Backtrace(visit, &walk);
  if (walk.bottom == 0) return std::nullopt;
  StateHash hash(clocks);
  for (const Word& value : walk.registers) hash.add(&value, 1);
  hash.add(toPointer<const Word>(walk.bottom),
           std::min<Word>(walk.top - walk.bottom, kCallersStackBytes) / sizeof(Word));
  return hash.value();
}

std::optional<Word> stateInContext(const ucontext_t& context, const Clocks& clocks) {
  constexpr Word kRedZone = 128;  // A leaf function keeps its variables below the stack pointer.
  const mcontext_t& machine = context.uc_mcontext;
  StateHash hash(clocks);
  for (const greg_t& value : std::span(machine.gregs, REG_RIP + 1))
    hash.add(reinterpret_cast<const Word*>(&value), 1);
  constexpr std::size_t kVectorWords = 32;
  const auto vectors = std::bit_cast<std::array<Word, kVectorWords>>(machine.fpregs->_xmm);
  hash.add(vectors.data(), vectors.size());
  if (!addNearestStack(hash, static_cast<Word>(machine.gregs[REG_RSP]) - kRedZone)) return std::nullopt;
  return hash.value();
}

std::optional<Word> stateOfSleeper(Word stackPointer, Word futex, const Clocks& clocks) {
  const Word start = futex != 0 ? stackAboveConditionWait(stackPointer) : stackPointer;
  StateHash hash(clocks);
  if (!addNearestStack(hash, start, start != stackPointer ? futex : 0)) return std::nullopt;
  return hash.value();
}

Word stateOfGlobals(const Clocks& clocks) {
  const std::span segments(toPointer<const Elf64_Phdr>(::getauxval(AT_PHDR)), ::getauxval(AT_PHNUM));
  const auto table = std::ranges::find(segments, Elf64_Word{PT_PHDR}, &Elf64_Phdr::p_type);
  if (table == segments.end()) return 0;
  const Word bias = toWord(segments.data()) - table->p_vaddr;
  StateHash hash(clocks);
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0)
      hash.add(toPointer<const Word>((bias + segment.p_vaddr) / sizeof(Word) * sizeof(Word)),
               (std::min<Word>(segment.p_memsz, kGlobalBytes) + sizeof(Word) - 1) / sizeof(Word));
  }
  return hash.value();
}

}  // namespace hsareplay::mock
