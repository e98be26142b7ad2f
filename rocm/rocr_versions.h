// The ROCr versions that the mock can imitate, and everything in which they differ.
//
// Code never asks which version it has. It asks for a size or a behaviour by name, so a new version is a new
// row. The members' defaults describe ROCm 6.3, and a row names only what differs from them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hsareplay::inline rocm {

struct RocrVersion {
  // The header of one of the tables that a tool gets.
  struct TableShape {
    std::uint32_t major = 0;
    std::uint32_t slots = 0;
    std::uint32_t step = 0;
  };

  std::string_view name;           // As --abi takes it.
  std::uint16_t amdExtension = 0;  // HSA_AMD_INTERFACE_VERSION_MINOR of its headers.
  std::uint32_t library = 0;       // The library's own version: 11400 is 1.14.0.
  std::uint32_t dbgapiMinor = 77;
  std::uint32_t dbgapiPatch = 0;
  // A HIP that imports no newer function runs on no later version. HIP 5.2 aborts if it meets an extended
  // fine-grained pool, and HIP up to 6.3 leaves out a GPU that lists a second ISA.
  bool isLastForItsHip = false;

  TableShape rootTable{3, 6, 1};
  TableShape coreTable{2, 125};
  TableShape amdTable{2, 71, 4};
  TableShape finalizerTable{2, 6};
  TableShape imageTable{2, 13};
  TableShape toolsTable{1, 6};
  TableShape pcSamplingTable{1, 7};
  std::uint32_t aqlProfileSlots = 13;

  // The highest value of each kind that the version accepts.
  std::uint32_t lastSystemAttribute = 0x208;
  std::uint32_t lastAgentAttribute = 0xa115;
  std::uint32_t lastImageAttribute = 0x300c;  // An agent has these too.
  std::uint32_t lastPoolAttribute = 18;
  std::uint32_t lastSvmAttribute = 7;
  std::uint32_t lastExtension = 0x203;
  std::uint32_t lastNamedAmdStatus = 45;  // In hsa_status_string.
  std::uint32_t lastCodeObjectVersion = 6;

  // Loading tools.
  bool startsEachToolOnce = true;  // Otherwise once for each time that HSA_TOOLS_LIB names it.
  // It opens all tools first, adds the loaded libraries that export HSA_AMD_TOOL_PRIORITY, and then starts
  // them by rank. Otherwise it starts each tool of HSA_TOOLS_LIB as it opens that tool.
  bool ranksTools = true;
  bool listsUnloadableTools = true;  // OnLoad's failed tools include those with no file or no OnLoad.
  bool offersTableToRocprofilerRegister = true;

  // Intercept queues.
  bool hasInterceptMarkers = true;
  bool allowsRepeatedWriterCalls = true;  // Otherwise a handler's second call for one packet crashes.

  // A handler gets every packet that is ready, with the first one's index. Otherwise it gets one at a time.
  bool handsBatchesToHandlers = false;

  // hsa_amd_signal_wait_any crashes when it times out, and writes outside a heap block when any signal but
  // the first ends it.
  bool hasBrokenWaitAny = false;
  bool skipsNullSignals = false;  // In a wait for any of several.

  bool takesHandlersOnAttachedSignals = false;  // Otherwise only signals with an interrupt can have handlers.

  bool hasLargeCooperativeQueue = true;  // It has 16,384 slots. Otherwise it has as few as a queue can.

  // Agents.
  bool listsGenericIsas = false;     // After a GPU's own.
  bool limitsGridsTo16Bits = false;  // In y and z. An ISA's limit in x is then 2^31 - 1.
  std::uint32_t agentGridLimitInX = UINT32_MAX;

  // Memory.
  bool takesExecutableFlag = false;    // When memory is allocated.
  bool unmapsSeveralMappings = false;  // One call of hsa_amd_vmem_unmap may cover adjacent ones.
  // What hsa_amd_pointer_info says of a reserved range and of mapped virtual memory.
  enum class VirtualPointers : std::uint8_t {
    Unknown,
    ReservedByCpu,  // Both have type 5, with a CPU as their owner.
    Distinct,       // A reserved range has type 5 and no owner. Mapped memory has type 6 and its real owner.
  } virtualPointers = VirtualPointers::Unknown;
  bool hasExtendedFineGrainedPools = true;
  bool hasExtendedFineGrainedHostPool = true;  // Otherwise only GPUs can have one.
  bool takesAllocationFlags = true;
  bool keepsRequestedAllocationSize = true;    // Otherwise pointer info gives whole pages.
  bool reportsInvalidAllocationAccess = true;  // Otherwise allowing access to one is HSA_STATUS_ERROR.
  bool refusesToLockAllocations = true;
  bool locksMemoryFineGrained = true;  // When the lock names no pool.
  bool exportsRoundedSizes = true;     // An IPC handle may be asked for with the size in whole pages.
  bool profilesHostCopies = true;      // Otherwise only the copies that a GPU makes get times.

  // Code.
  bool appliesAbs32Relocations = true;
  bool readsDynamicStackBit = true;  // Of a kernel descriptor.
  bool reportsKernelWavefrontSize = true;
  bool reportsWave32Isas = true;  // Otherwise an ISA that is looked up by name always has 64 lanes.
};

// From the oldest. rocm/CMakeLists.txt reads each row's first two members for the installed CMake package.
inline constexpr RocrVersion kRocrVersions[] = {
    {.name = "5.2",
     .amdExtension = 0,
     .dbgapiMinor = 65,
     .dbgapiPatch = 1,
     .isLastForItsHip = true,
     .rootTable{1, 4},
     .coreTable{1, 125},
     .amdTable{1, 48},
     .finalizerTable{1, 6},
     .imageTable{1, 13},
     .aqlProfileSlots = 10,
     .lastSystemAttribute = 0x202,
     .lastAgentAttribute = 0xa014,
     .lastPoolAttribute = 16,
     .lastSvmAttribute = 6,
     .lastExtension = 0x202,
     .lastNamedAmdStatus = 44,
     .lastCodeObjectVersion = 5,
     .startsEachToolOnce = false,
     .ranksTools = false,
     .listsUnloadableTools = false,
     .offersTableToRocprofilerRegister = false,
     .hasInterceptMarkers = false,
     .allowsRepeatedWriterCalls = false,
     .hasLargeCooperativeQueue = false,
     .hasExtendedFineGrainedPools = false,
     .takesAllocationFlags = false,
     .keepsRequestedAllocationSize = false,
     .reportsInvalidAllocationAccess = false,
     .refusesToLockAllocations = false,
     .locksMemoryFineGrained = false,
     .profilesHostCopies = false,
     .appliesAbs32Relocations = false,
     .readsDynamicStackBit = false,
     .reportsKernelWavefrontSize = false,
     .reportsWave32Isas = false},
    {.name = "6.1",
     .amdExtension = 4,
     .library = 11300,
     .amdTable{2, 68, 1},
     .lastCodeObjectVersion = 5,
     .hasLargeCooperativeQueue = false,
     .hasExtendedFineGrainedHostPool = false,
     .reportsInvalidAllocationAccess = false,
     .locksMemoryFineGrained = false,
     .appliesAbs32Relocations = false,
     .reportsKernelWavefrontSize = false},
    {.name = "6.3", .amdExtension = 6, .library = 11400, .isLastForItsHip = true},
    {.name = "6.4",
     .amdExtension = 7,
     .library = 11500,
     .dbgapiPatch = 2,
     .amdTable{2, 72, 5},
     .imageTable{2, 14, 1},
     .skipsNullSignals = true,
     .listsGenericIsas = true,
     .takesExecutableFlag = true,
     .unmapsSeveralMappings = true},
    {.name = "7.0",
     .amdExtension = 11,
     .library = 11800,
     .dbgapiPatch = 4,
     .amdTable{2, 74, 7},
     .imageTable{2, 14, 1},
     .lastAgentAttribute = 0xa118,
     .hasBrokenWaitAny = true,
     .skipsNullSignals = true,
     .takesHandlersOnAttachedSignals = true,
     .listsGenericIsas = true,
     .limitsGridsTo16Bits = true,
     .agentGridLimitInX = INT32_MAX,
     .takesExecutableFlag = true,
     .unmapsSeveralMappings = true,
     .virtualPointers = RocrVersion::VirtualPointers::ReservedByCpu,
     .exportsRoundedSizes = false},
    // AMD's development branch in late 2026, as its source reads.
    {.name = "latest",
     .amdExtension = 33,
     .library = 12100,
     .dbgapiMinor = 80,  // The newest whose queries are known to have the mock's numbers.
     .amdTable{2, 93, 0x13},
     .imageTable{2, 14, 1},
     .lastSystemAttribute = 0x20a,
     .lastAgentAttribute = 0xa124,
     .lastImageAttribute = 0x300d,
     .lastNamedAmdStatus = 47,
     .handsBatchesToHandlers = true,
     .skipsNullSignals = true,
     .takesHandlersOnAttachedSignals = true,
     .listsGenericIsas = true,
     .limitsGridsTo16Bits = true,
     .takesExecutableFlag = true,
     .unmapsSeveralMappings = true,
     .virtualPointers = RocrVersion::VirtualPointers::Distinct,
     .exportsRoundedSizes = false},
};

// The oldest version that has all of that AMD extension, or the newest if none has.
constexpr const RocrVersion& rocrWithAmdExtension(std::uint64_t minor) {
  const RocrVersion* version = kRocrVersions;
  while (version->amdExtension < minor && version + 1 != std::end(kRocrVersions)) ++version;
  return *version;
}

// For the built-in devices, when neither --abi nor the program's imports ask for a version.
inline constexpr const RocrVersion& kDefaultRocr = rocrWithAmdExtension(6);

std::vector<std::string> rocrNames();

// Throws Error, with the choices, for a name that has no row.
const RocrVersion& rocrNamed(std::string_view name);

}  // namespace hsareplay::inline rocm
