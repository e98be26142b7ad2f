// The part of amd-dbgapi's ABI that a debug agent uses, as versions 0.65 and 0.76 have it. No distribution
// packages its header. Ids are structures of one word, which pass as words do.
#pragma once

#include <sys/types.h>

#include <string_view>

#include "rocm/api/vocabulary.h"

namespace hsareplay::dbgapi {

inline constexpr const char* kLibrary = "librocm-dbgapi.so.0";

enum class Status : std::int32_t {
  Success = 0,
  Error = -1,
  NotImplemented = -3,
  NotSupported = -5,
  InvalidArgument = -6,
  InvalidArgumentCompatibility = -7,
  AlreadyInitialized = -8,
  NotInitialized = -9,
  AlreadyAttached = -11,
  InvalidArchitectureId = -12,
  IllegalInstruction = -13,
  InvalidCodeObjectId = -14,
  InvalidProcessId = -16,
  InvalidWaveId = -21,
  WaveNotStopped = -22,
  WaveStopped = -23,
  WaveOutstandingStop = -24,
  WaveNotResumable = -25,
  InvalidRegisterClassId = -32,
  InvalidRegisterId = -33,
  InvalidAddressSpaceId = -36,
  MemoryAccess = -37,
  InvalidEventId = -39,
  InvalidBreakpointId = -40,
  ClientCallback = -41,
  SymbolNotFound = -43,
  RegisterNotAvailable = -44,
};

enum class EventKind : std::uint32_t {
  None,
  WaveStop,
  WaveCommandTerminated,
  CodeObjectListUpdated,
  Runtime = 5
};
enum class RuntimeState : std::uint32_t { Loaded = 1, Unloaded, Restricted };
enum class WaveState : std::uint32_t { Run = 1, SingleStep, Stop };
enum class LogLevel : std::uint32_t { None, FatalError, Warning, Info, Trace, Verbose };

// The queries of each ..._get_info.
enum class EventInfo : std::uint32_t { Process = 1, Kind, Wave, RuntimeState = 6 };
enum class ProcessInfo : std::uint32_t { Notifier = 1 };
enum class CodeObjectInfo : std::uint32_t { Process = 1, Uri, LoadAddress };
enum class ArchitectureInfo : std::uint32_t { Name = 1, ElfMachine, LargestInstruction };
enum class RegisterInfo : std::uint32_t { Architecture = 1, Name, Size, Type };
enum class RegisterClassInfo : std::uint32_t { Architecture = 1, Name };
enum class WaveInfo : std::uint32_t {
  State = 1,
  StopReason,
  Process = 8,
  Architecture,
  Pc,
  ExecMask,
  WorkgroupCoordinates,
  NumberInWorkgroup,
  LaneCount,
};

inline constexpr Word kGlobalAddressSpace = 1;
inline constexpr Word kDwarfLocalAddressSpace = 3;
inline constexpr std::uint32_t kNoLane = 0xffffffff;

// By bit.
inline constexpr std::string_view kStopReasons[] = {
    "BREAKPOINT",          "WATCHPOINT",   "SINGLE_STEP", "FP_INPUT_DENORMAL",    "FP_DIVIDE_BY_0",
    "FP_OVERFLOW",         "FP_UNDERFLOW", "FP_INEXACT",  "FP_INVALID_OPERATION", "INT_DIVIDE_BY_0",
    "DEBUG_TRAP",          "ASSERT_TRAP",  "TRAP",        "MEMORY_VIOLATION",     "APERTURE_VIOLATION",
    "ILLEGAL_INSTRUCTION", "ECC_ERROR",    "FATAL_HALT"};
// What 0.76 calls an aperture violation.
inline constexpr std::string_view kAddressError = "ADDRESS_ERROR";

inline constexpr Word kStopSingleStep = 1 << 2;
inline constexpr Word kStopAssertTrap = 1 << 11;
inline constexpr Word kStopTraps = 7 << 10;
inline constexpr Word kStopMemoryViolation = 1 << 13;
inline constexpr Word kStopApertureViolation = 1 << 14;
inline constexpr Word kStopIllegalInstruction = 1 << 15;

using Symbolizer = Status (*)(void* client, Word address, char** text);

// Version 0.65 has six slots: it asks for the process id in its own way, and has its log where the memory
// transfer came to be.
struct Callbacks {
  void* (*allocate)(std::size_t bytes);
  void (*deallocate)(void* memory);
  union {
    Status (*getPid)(void* client, pid_t* pid);
    Status (*getInfo)(void* client, std::uint32_t query, std::size_t size, void* value);
  };
  Status (*insertBreakpoint)(void* client, Word address, Word breakpoint);
  Status (*removeBreakpoint)(void* client, Word breakpoint);
  union {
    void (*logOf65)(LogLevel level, const char* message);
    Status (*transfer)(void* client, Word address, Word* size, void* read, const void* write);
  };
  void (*log)(LogLevel level, const char* message);
};

}  // namespace hsareplay::dbgapi
