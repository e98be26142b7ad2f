// What a run asks of the mock beyond being a machine: how kernels behave, and what goes wrong.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/process/rank.h"
#include "trace/format/event.h"

namespace hsareplay::protocol {

// What the device reports about a dispatch in place of completing it.
struct GpuFault {
  Word queueStatus = 0;  // For the queue's error callback; 0 for a memory fault.
  Word address = 0;
  Word faultReasons = 1;  // HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT
  Word stopReasons = 0;   // dbgapi's bits; 0 leaves them to follow from the rest.
};

// What a debugger finds in a kernel's waves. Whatever is not given follows from the dispatch.
struct WaveScript {
  std::optional<Word> count;
  Word stopped = 1;        // This many of the first waves have the kernel's GPU fault.
  Word ending = 0;         // This many of the last waves end when they are asked to stop.
  std::optional<Word> pc;  // From the kernel's entry.
  // One value, or one for each lane.
  std::map<std::string, std::vector<Word>> registers;
  std::vector<Word> lds;  // Its first 32-bit words.
};

using CounterValues = std::map<std::string, double>;

inline bool followsFromDispatch(std::string_view counter) {
  return counter == "SQ_WAVES" || counter == "Wavefronts";
}

// One kernel's rows of a counter_collection.csv. Further launches take the last one's values.
struct MeasuredKernel {
  std::string name;
  std::vector<CounterValues> launches;
};

// One [[kernel]] of a scenario file. The first that matches a dispatch decides it.
struct KernelRule {
  enum class Behaviour : std::uint8_t { Finish, Never, Wait, Fault, Collective };

  std::string source;  // Its file and line.
  std::string name = "*";
  Word launch = 0;    // Only this one of the kernel's launches, from 1; 0 for all.
  Word duration = 0;  // In nanoseconds; 0 leaves it to the run.
  Behaviour behaviour = Behaviour::Finish;
  std::string waitsFor;
  bool untilStarted = false;
  GpuFault gpuFault;
  CounterValues counters;
  WaveScript waves;
  std::vector<std::uint32_t> ranks;  // Only in the processes of these; empty for all.
  Word members = 0;                  // The GPUs that take part in a collective; 0 for the size of the world.
  std::string hostFunction;          // What stands in for the kernel.
  std::string hostLibrary;           // That has it; empty for those of Script::hostKernels.
  // The arguments, counted from 0, through which the kernel reads and writes memory.
  std::vector<std::uint32_t> reads;
  std::vector<std::uint32_t> writes;
};

// Defects that ROCr has had, and that the mock has only when asked.
enum class RocrBug : std::uint8_t { RetryAllOrNothing, RetrySpins, RetryByReadIndex, FlatBatches, LateSleep };

// One --fault.
struct Fault {
  enum class Kind : std::uint8_t {
    Fail,
    OutOfMemory,
    OutOfSignals,
    OutOfEvents,
    Dispatch,
    StallQueue,
    DelayHandlers,
    DropWakeUp,
    Bug,
  };
  enum Sleeper : std::uint8_t { kWait = 1, kHandlers = 2 };
  static constexpr Word kAll = ~Word{0};

  std::string source;  // As it was written.
  Kind kind = Kind::Fail;
  // It applies to `count` of the occasions that it matches, from the `nth` on.
  Word nth = 1;
  Word count = 1;

  FunctionId function = FunctionId::None;
  Word status = 0;
  Word limit = 0;
  std::string kernel = "*";
  GpuFault gpuFault;
  Word queue = kAll;
  Word packet = 0;
  Word time = kAll;  // In nanoseconds.
  std::uint8_t sleepers = kWait | kHandlers;
  RocrBug bug = RocrBug::RetryAllOrNothing;
  std::optional<std::uint32_t> rank;  // Only in the processes of this rank.
};

// When a queue's read index passes a kernel.
enum class ReadIndexMoves : std::uint8_t { AtCompletion, AtLaunch };

// What --check asks for.
struct Checks {
  bool pointers = false;
  bool leaks = false;
  bool races = false;

  bool any() const { return pointers || leaks || races; }
};

struct Script {
  std::vector<KernelRule> kernels;
  std::vector<MeasuredKernel> measured;
  std::vector<Fault> faults;
  bool checksProtocol = true;
  bool hasKernelArguments = true;  // If false, not even HIP's own kernels take effect.
  Word hangTimeout = 0;            // In nanoseconds; 0 leaves it to the scheduler.
  ReadIndexMoves readIndex = ReadIndexMoves::AtCompletion;
  std::vector<std::string> hostKernels;  // Libraries of functions that stand in for kernels.
  Checks checks;
  bool notesMissingResults =
      false;  // Says so if the program reads what an unexecuted kernel would have written.
};

// Which process it is, and how it has ended.
struct ProcessRecord {
  std::int32_t pid = 0;
  std::int32_t parent = 0;
  std::array<char, 32> program{};
  Rank rank{};
  bool hasStartedRuntime = false;
  std::optional<std::uint32_t> replayed{};  // Its place in Launch::Replay::job.
  std::optional<int> waitStatus{};          // As waitpid gives it. A process does not note a signal itself.
  Word exitOrder = 0;                       // From 1, among the processes of the command.
};

// What the processes of a command count together.
struct JobCounters {
  static constexpr std::size_t kCollectives = 16;
  // No GPU runs this many launches of one collective at a time.
  static constexpr std::size_t kLaunchesInFlight = 64;

  std::atomic<Word> exits{0};
  std::atomic<bool> hasNotedMissingResults{false};
  std::atomic<Word> playedWork{0};  // The launches and copies that matched their recording.
  // For each of a scenario's collectives, by launch modulo kLaunchesInFlight: the GPUs that have started it.
  std::array<std::array<std::atomic<Word>, kLaunchesInFlight>, kCollectives> arrivals{};
};

// The number of a thread that runs a host kernel, in a Crash.
inline constexpr std::uint32_t kHostKernelThread = UINT32_MAX;

// What a process has done so far. It can lie in shared memory, where it outlasts a crash.
struct RunCounters {
  static constexpr std::size_t kFlags = 256;

  Word digest = 0;
  Word dispatches = 0;
  // For the first faults, then rules and then host kernel libraries of the script: whether each has come into
  // play.
  std::array<bool, kFlags> used{};
  // The first time that a tool's packet overtook the kernel that it follows, in words. It breaks no rule, but
  // may be why the process fails.
  std::array<char, 256> overtaking{};
  ProcessRecord process{};
  // In a run with host kernels: the names of the first kernels for which there was none.
  std::array<char, 256> withoutHostKernel{};
  std::array<char, 256> runningHostKernel{};  // In words.
};

}  // namespace hsareplay::protocol
