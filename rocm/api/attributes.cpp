#include "rocm/api/attributes.h"

#include <algorithm>
#include <utility>

namespace hsareplay::inline rocm {
namespace {

// Sizes are what ROCr writes, where that differs from its documentation: the image limits are 32 bits
// wide, and a cache's name is a pointer.
constexpr AttributeInfo kAttributes[] = {
    {Domain::System, 0, "VERSION_MAJOR", Type::U16},
    {Domain::System, 1, "VERSION_MINOR", Type::U16},
    {Domain::System, 2, "TIMESTAMP", Type::U64, 1, Check::Timing},
    {Domain::System, 3, "TIMESTAMP_FREQUENCY", Type::U64},
    {Domain::System, 4, "SIGNAL_MAX_WAIT", Type::U64},
    {Domain::System, 5, "ENDIANNESS", Type::U32},
    {Domain::System, 6, "MACHINE_MODEL", Type::U32},
    {Domain::System, 7, "EXTENSIONS", Type::Flags64, 16, Check::Timing},
    {Domain::System, 0x200, "AMD_BUILD_VERSION", Type::Char, 255, Check::Compared, std::nullopt, true},
    {Domain::System, 0x201, "AMD_SVM_SUPPORTED", Type::Bool},
    {Domain::System, 0x202, "AMD_SVM_ACCESSIBLE_BY_DEFAULT", Type::Bool},
    {Domain::System, 0x203, "AMD_MWAITX_ENABLED", Type::Bool},
    {Domain::System, 0x204, "AMD_DMABUF_SUPPORTED", Type::Bool},
    // The mock infers this one, since ROCr does not know it yet when the machine is recorded.
    {Domain::System, 0x205, "AMD_VIRTUAL_MEM_API_SUPPORTED", Type::Bool, 1, Check::Timing},
    {Domain::System, 0x206, "AMD_XNACK_ENABLED", Type::Bool},
    {Domain::System, 0x207, "AMD_EXT_VERSION_MAJOR", Type::U16},
    {Domain::System, 0x208, "AMD_EXT_VERSION_MINOR", Type::U16},
    // These two, like the agents' 0xa124, build on virtual memory, and so may change after the machine is
    // recorded.
    {Domain::System, 0x209, "AMD_FABRIC_HANDLES_SUPPORTED", Type::Bool, 1, Check::Timing},
    {Domain::System, 0x20a, "AMD_HOST_ALLOC_DMA_BUF_SUPPORTED", Type::Bool, 1, Check::Timing},

    {Domain::Agent, 0, "NAME", Type::Char, 64},
    {Domain::Agent, 1, "VENDOR_NAME", Type::Char, 64},
    {Domain::Agent, 2, "FEATURE", Type::Flags32},
    {Domain::Agent, 3, "MACHINE_MODEL", Type::U32},
    {Domain::Agent, 4, "PROFILE", Type::U32},
    {Domain::Agent, 5, "DEFAULT_FLOAT_ROUNDING_MODE", Type::U32},
    {Domain::Agent, 6, "WAVEFRONT_SIZE", Type::U32},
    {Domain::Agent, 7, "WORKGROUP_MAX_DIM", Type::U16, 3},
    {Domain::Agent, 8, "WORKGROUP_MAX_SIZE", Type::U32},
    {Domain::Agent, 9, "GRID_MAX_DIM", Type::U32, 3},
    {Domain::Agent, 10, "GRID_MAX_SIZE", Type::U32},
    {Domain::Agent, 11, "FBARRIER_MAX_SIZE", Type::U32},
    {Domain::Agent, 12, "QUEUES_MAX", Type::U32},
    {Domain::Agent, 13, "QUEUE_MIN_SIZE", Type::U32},
    {Domain::Agent, 14, "QUEUE_MAX_SIZE", Type::U32},
    {Domain::Agent, 15, "QUEUE_TYPE", Type::U32},
    {Domain::Agent, 16, "NODE", Type::U32},
    {Domain::Agent, 17, "DEVICE", Type::U32},
    {Domain::Agent, 18, "CACHE_SIZE", Type::U32, 4},
    {Domain::Agent, 19, "ISA", Type::Isa, 1, Check::Mapped},
    {Domain::Agent, 20, "EXTENSIONS", Type::Flags64, 16, Check::Timing},
    {Domain::Agent, 21, "VERSION_MAJOR", Type::U16},
    {Domain::Agent, 22, "VERSION_MINOR", Type::U16},
    {Domain::Agent, 23, "BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES", Type::Flags32},
    {Domain::Agent, 24, "FAST_F16_OPERATION", Type::Bool},
    {Domain::Agent, 0x3000, "IMAGE_1D_MAX_ELEMENTS", Type::U32},
    {Domain::Agent, 0x3001, "IMAGE_1DA_MAX_ELEMENTS", Type::U32},
    {Domain::Agent, 0x3002, "IMAGE_1DB_MAX_ELEMENTS", Type::U32},
    {Domain::Agent, 0x3003, "IMAGE_2D_MAX_ELEMENTS", Type::U32, 2},
    {Domain::Agent, 0x3004, "IMAGE_2DA_MAX_ELEMENTS", Type::U32, 2},
    {Domain::Agent, 0x3005, "IMAGE_2DDEPTH_MAX_ELEMENTS", Type::U32, 2},
    {Domain::Agent, 0x3006, "IMAGE_2DADEPTH_MAX_ELEMENTS", Type::U32, 2},
    {Domain::Agent, 0x3007, "IMAGE_3D_MAX_ELEMENTS", Type::U32, 3},
    {Domain::Agent, 0x3008, "IMAGE_ARRAY_MAX_LAYERS", Type::U32},
    {Domain::Agent, 0x3009, "MAX_IMAGE_RD_HANDLES", Type::U32},
    {Domain::Agent, 0x300a, "MAX_IMAGE_RORW_HANDLES", Type::U32},
    {Domain::Agent, 0x300b, "MAX_SAMPLER_HANDLERS", Type::U32},
    {Domain::Agent, 0x300c, "IMAGE_LINEAR_ROW_PITCH_ALIGNMENT", Type::U32},
    {Domain::Agent, 0x300d, "IMAGE_SUPPORT", Type::Bool},
    {Domain::Agent, 0xa000, "AMD_CHIP_ID", Type::Flags32},
    {Domain::Agent, 0xa001, "AMD_CACHELINE_SIZE", Type::U32},
    {Domain::Agent, 0xa002, "AMD_COMPUTE_UNIT_COUNT", Type::U32},
    {Domain::Agent, 0xa003, "AMD_MAX_CLOCK_FREQUENCY", Type::U32},
    {Domain::Agent, 0xa004, "AMD_DRIVER_NODE_ID", Type::U32},
    {Domain::Agent, 0xa005, "AMD_MAX_ADDRESS_WATCH_POINTS", Type::U32},
    {Domain::Agent, 0xa006, "AMD_BDFID", Type::U32},
    {Domain::Agent, 0xa007, "AMD_MEMORY_WIDTH", Type::U32},
    {Domain::Agent, 0xa008, "AMD_MEMORY_MAX_FREQUENCY", Type::U32},
    {Domain::Agent, 0xa009, "AMD_PRODUCT_NAME", Type::Char, 64},
    {Domain::Agent, 0xa00a, "AMD_MAX_WAVES_PER_CU", Type::U32},
    {Domain::Agent, 0xa00b, "AMD_NUM_SIMDS_PER_CU", Type::U32},
    {Domain::Agent, 0xa00c, "AMD_NUM_SHADER_ENGINES", Type::U32},
    {Domain::Agent, 0xa00d, "AMD_NUM_SHADER_ARRAYS_PER_SE", Type::U32},
    {Domain::Agent, 0xa00e, "AMD_HDP_FLUSH", Type::Address, 2, Check::Timing},
    {Domain::Agent, 0xa00f, "AMD_DOMAIN", Type::U32},
    {Domain::Agent, 0xa010, "AMD_COOPERATIVE_QUEUES", Type::Bool},
    {Domain::Agent, 0xa011, "AMD_UUID", Type::Char, 21},
    {Domain::Agent, 0xa012, "AMD_ASIC_REVISION", Type::U32},
    {Domain::Agent, 0xa013, "AMD_SVM_DIRECT_HOST_ACCESS", Type::Bool},
    {Domain::Agent, 0xa014, "AMD_COOPERATIVE_COMPUTE_UNIT_COUNT", Type::U32},
    {Domain::Agent, 0xa015, "AMD_MEMORY_AVAIL", Type::U64, 1, Check::Timing},
    {Domain::Agent, 0xa016, "AMD_TIMESTAMP_FREQUENCY", Type::U64},
    {Domain::Agent, 0xa107, "AMD_ASIC_FAMILY_ID", Type::U32},
    {Domain::Agent, 0xa108, "AMD_UCODE_VERSION", Type::U32},
    {Domain::Agent, 0xa109, "AMD_SDMA_UCODE_VERSION", Type::U32},
    {Domain::Agent, 0xa10a, "AMD_NUM_SDMA_ENG", Type::U32},
    {Domain::Agent, 0xa10b, "AMD_NUM_SDMA_XGMI_ENG", Type::U32},
    {Domain::Agent, 0xa110, "AMD_IOMMU_SUPPORT", Type::U32},
    {Domain::Agent, 0xa111, "AMD_NUM_XCC", Type::U32},
    {Domain::Agent, 0xa112, "AMD_DRIVER_UID", Type::U32},
    {Domain::Agent, 0xa113, "AMD_NEAREST_CPU", Type::Agent, 1, Check::Mapped},
    {Domain::Agent, 0xa114, "AMD_MEMORY_PROPERTIES", Type::Flags64},
    {Domain::Agent, 0xa115, "AMD_AQL_EXTENSIONS", Type::Flags64},
    {Domain::Agent, 0xa116, "AMD_SCRATCH_LIMIT_MAX", Type::U64},
    {Domain::Agent, 0xa117, "AMD_SCRATCH_LIMIT_CURRENT", Type::U64, 1, Check::Timing},
    {Domain::Agent, 0xa118, "AMD_CLOCK_COUNTERS", Type::U64, 4, Check::Timing},
    {Domain::Agent, 0xa119, "AMD_PM4_EMULATION", Type::Bool},
    {Domain::Agent, 0xa11a, "AMD_LUID", Type::Flags32, 2},
    {Domain::Agent, 0xa11b, "AMD_HAS_EXPERT_SCHED_MODE", Type::Bool},
    {Domain::Agent, 0xa11c, "AMD_CUID", Type::U8, 16},
    {Domain::Agent, 0xa11d, "AMD_KERNEL_WG_MAX_SIZE", Type::U64},
    {Domain::Agent, 0xa11e, "AMD_KERNEL_CLUSTER_MAX_DIM", Type::U64, 3},
    {Domain::Agent, 0xa11f, "AMD_KERNEL_CLUSTER_MAX_SIZE", Type::U64},
    {Domain::Agent, 0xa120, "AMD_CLUSTER_MAX_DIM", Type::U64, 3},
    {Domain::Agent, 0xa121, "AMD_CLUSTER_MAX_SIZE", Type::U64},
    {Domain::Agent, 0xa122, "AMD_KERNEL_WG_MAX_DIM", Type::U64, 3},
    {Domain::Agent, 0xa123, "AMD_MAX_DATA_PREFETCH_REGIONS", Type::U32},
    // 0xa125 is left out, because AMD's branches give that number to different attributes.
    {Domain::Agent, 0xa124, "AMD_HOST_ALLOC_DMABUF_SUPPORTED", Type::Bool, 1, Check::Timing},

    {Domain::Cache, 0, "NAME_LENGTH", Type::U32},
    {Domain::Cache, 1, "NAME", Type::Char, 255, Check::Compared, std::nullopt, true},
    {Domain::Cache, 2, "LEVEL", Type::U8},
    {Domain::Cache, 3, "SIZE", Type::U32},

    {Domain::Isa, 0, "NAME_LENGTH", Type::U32},
    {Domain::Isa, 1, "NAME", Type::Char, 1, Check::Compared, 0},
    {Domain::Isa, 2, "CALL_CONVENTION_COUNT", Type::U32},
    {Domain::Isa, 3, "CALL_CONVENTION_WAVEFRONT_SIZE", Type::U32},
    {Domain::Isa, 4, "CALL_CONVENTION_WAVEFRONTS_PER_COMPUTE_UNIT", Type::U32},
    {Domain::Isa, 5, "MACHINE_MODELS", Type::Bool, 2},
    {Domain::Isa, 6, "PROFILES", Type::Bool, 2},
    {Domain::Isa, 7, "DEFAULT_FLOAT_ROUNDING_MODES", Type::Bool, 3},
    {Domain::Isa, 8, "BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES", Type::Bool, 3},
    {Domain::Isa, 9, "FAST_F16_OPERATION", Type::Bool},
    {Domain::Isa, 12, "WORKGROUP_MAX_DIM", Type::U16, 3},
    {Domain::Isa, 13, "WORKGROUP_MAX_SIZE", Type::U32},
    {Domain::Isa, 14, "GRID_MAX_DIM", Type::U32, 3},
    {Domain::Isa, 16, "GRID_MAX_SIZE", Type::U64},
    {Domain::Isa, 17, "FBARRIER_MAX_SIZE", Type::U32},

    {Domain::Wavefront, 0, "SIZE", Type::U32},

    {Domain::Region, 0, "SEGMENT", Type::U32},
    {Domain::Region, 1, "GLOBAL_FLAGS", Type::Flags32},
    {Domain::Region, 2, "SIZE", Type::U64},
    {Domain::Region, 4, "ALLOC_MAX_SIZE", Type::U64},
    {Domain::Region, 5, "RUNTIME_ALLOC_ALLOWED", Type::Bool},
    {Domain::Region, 6, "RUNTIME_ALLOC_GRANULE", Type::U64},
    {Domain::Region, 7, "RUNTIME_ALLOC_ALIGNMENT", Type::U64},
    {Domain::Region, 8, "ALLOC_MAX_PRIVATE_WORKGROUP_SIZE", Type::U32},
    {Domain::Region, 0xa000, "AMD_HOST_ACCESSIBLE", Type::Bool},
    {Domain::Region, 0xa001, "AMD_BASE", Type::Address, 1, Check::Timing},
    {Domain::Region, 0xa002, "AMD_BUS_WIDTH", Type::U32},
    {Domain::Region, 0xa003, "AMD_MAX_CLOCK_FREQUENCY", Type::U32},

    {Domain::Pool, 0, "SEGMENT", Type::U32},
    {Domain::Pool, 1, "GLOBAL_FLAGS", Type::Flags32},
    {Domain::Pool, 2, "SIZE", Type::U64},
    {Domain::Pool, 5, "RUNTIME_ALLOC_ALLOWED", Type::Bool},
    {Domain::Pool, 6, "RUNTIME_ALLOC_GRANULE", Type::U64},
    {Domain::Pool, 7, "RUNTIME_ALLOC_ALIGNMENT", Type::U64},
    {Domain::Pool, 15, "ACCESSIBLE_BY_ALL", Type::Bool},
    {Domain::Pool, 16, "ALLOC_MAX_SIZE", Type::U64},
    {Domain::Pool, 17, "LOCATION", Type::U32},
    {Domain::Pool, 18, "RUNTIME_ALLOC_REC_GRANULE", Type::U64},

    {Domain::Link, 0, "ACCESS", Type::U32},
    {Domain::Link, 1, "NUM_LINK_HOPS", Type::U32},
    {Domain::Link, 2, "LINK_INFO", Type::U32, 7},

    {Domain::Queue, 0, "AGENT", Type::Agent, 1, Check::Mapped},
    {Domain::Queue, 1, "DOORBELL_ID", Type::U64, 1, Check::Timing},

    {Domain::CodeObject, 0, "VERSION", Type::Char, 64, Check::Timing},
    {Domain::CodeObject, 1, "TYPE", Type::U32},
    {Domain::CodeObject, 2, "ISA", Type::Isa, 1, Check::Mapped},
    {Domain::CodeObject, 3, "MACHINE_MODEL", Type::U32},
    {Domain::CodeObject, 4, "PROFILE", Type::U32},
    {Domain::CodeObject, 5, "DEFAULT_FLOAT_ROUNDING_MODE", Type::U32},

    {Domain::Executable, 1, "PROFILE", Type::U32},
    {Domain::Executable, 2, "STATE", Type::U32},
    {Domain::Executable, 3, "DEFAULT_FLOAT_ROUNDING_MODE", Type::U32},

    {Domain::LoadedCodeObject, 1, "EXECUTABLE", Type::Executable, 1, Check::Mapped},
    {Domain::LoadedCodeObject, 2, "KIND", Type::U32},
    {Domain::LoadedCodeObject, 3, "AGENT", Type::Agent, 1, Check::Mapped},
    {Domain::LoadedCodeObject, 4, "STORAGE_TYPE", Type::U32},
    {Domain::LoadedCodeObject, 5, "STORAGE_MEMORY_BASE", Type::Address, 1, Check::Timing},
    {Domain::LoadedCodeObject, 6, "STORAGE_MEMORY_SIZE", Type::U64, 1, Check::Timing},
    {Domain::LoadedCodeObject, 7, "STORAGE_FILE", Type::File, 1, Check::Timing},
    {Domain::LoadedCodeObject, 8, "LOAD_DELTA", Type::Flags64, 1, Check::Timing},
    {Domain::LoadedCodeObject, 9, "LOAD_BASE", Type::Address, 1, Check::Timing},
    {Domain::LoadedCodeObject, 10, "LOAD_SIZE", Type::U64, 1, Check::Timing},
    {Domain::LoadedCodeObject, 11, "URI_LENGTH", Type::U32, 1, Check::Timing},
    {Domain::LoadedCodeObject, 12, "URI", Type::Char, 1, Check::Timing, 11},

    {Domain::Symbol, 0, "TYPE", Type::U32},
    {Domain::Symbol, 1, "NAME_LENGTH", Type::U32},
    {Domain::Symbol, 2, "NAME", Type::Char, 1, Check::Compared, 1},
    {Domain::Symbol, 3, "MODULE_NAME_LENGTH", Type::U32},
    {Domain::Symbol, 4, "MODULE_NAME", Type::Char, 1, Check::Compared, 3},
    {Domain::Symbol, 5, "LINKAGE", Type::U32},
    {Domain::Symbol, 6, "VARIABLE_ALLOCATION", Type::U32},
    {Domain::Symbol, 7, "VARIABLE_SEGMENT", Type::U32},
    {Domain::Symbol, 8, "VARIABLE_ALIGNMENT", Type::U32},
    {Domain::Symbol, 9, "VARIABLE_SIZE", Type::U32},
    {Domain::Symbol, 10, "VARIABLE_IS_CONST", Type::Bool},
    {Domain::Symbol, 11, "KERNEL_KERNARG_SEGMENT_SIZE", Type::U32},
    {Domain::Symbol, 12, "KERNEL_KERNARG_SEGMENT_ALIGNMENT", Type::U32},
    {Domain::Symbol, 13, "KERNEL_GROUP_SEGMENT_SIZE", Type::U32},
    {Domain::Symbol, 14, "KERNEL_PRIVATE_SEGMENT_SIZE", Type::U32},
    {Domain::Symbol, 15, "KERNEL_DYNAMIC_CALLSTACK", Type::Bool},
    {Domain::Symbol, 16, "INDIRECT_FUNCTION_CALL_CONVENTION", Type::U32},
    {Domain::Symbol, 17, "IS_DEFINITION", Type::Bool},
    {Domain::Symbol, 18, "KERNEL_CALL_CONVENTION", Type::U32},
    {Domain::Symbol, 19, "KERNEL_WAVEFRONT_SIZE", Type::U32},
    {Domain::Symbol, 20, "AGENT", Type::Agent, 1, Check::Mapped},
    {Domain::Symbol, 21, "VARIABLE_ADDRESS", Type::Address, 1, Check::Timing},
    {Domain::Symbol, 22, "KERNEL_OBJECT", Type::Address, 1, Check::Timing},
};

constexpr std::pair<Domain, Word> keyOf(const AttributeInfo& info) { return {info.domain, info.id}; }
static_assert(std::ranges::is_sorted(kAttributes, {}, keyOf));

struct DomainInfo {
  std::string_view name;
  Type handle;
};

constexpr DomainInfo kDomains[] = {
    {"system", Type::Void},
    {"agent", Type::Agent},
    {"cache", Type::Cache},
    {"isa", Type::Isa},
    {"wavefront", Type::Wavefront},
    {"region", Type::Region},
    {"pool", Type::Pool},
    {"link", Type::Pool},
    {"queue", Type::Queue},
    {"code_object", Type::CodeObject},
    {"executable", Type::Executable},
    {"loaded_code_object", Type::LoadedCodeObject},
    {"symbol", Type::Symbol},
};

}  // namespace

std::span<const AttributeInfo> allAttributes() { return kAttributes; }

const AttributeInfo* findAttribute(Domain domain, Word id) {
  const std::pair key{domain, id};
  const auto* found = std::ranges::lower_bound(kAttributes, key, {}, keyOf);
  return found != std::end(kAttributes) && keyOf(*found) == key ? found : nullptr;
}

Bytes attributeAt(const AttributeInfo& info, const void* value, std::size_t length) {
  if (info.type != Type::Char) return {static_cast<const std::uint8_t*>(value), info.bytes()};
  const char* text =
      info.indirect ? *static_cast<const char* const*>(value) : static_cast<const char*>(value);
  if (text == nullptr) return {};
  return bytesOf(std::string_view(text, strnlen(text, info.lengthAttribute ? length : info.bytes())));
}

Type handleTypeOf(Domain domain) { return kDomains[static_cast<std::size_t>(domain)].handle; }

std::string_view nameOf(Domain domain) { return kDomains[static_cast<std::size_t>(domain)].name; }

}  // namespace hsareplay::inline rocm
