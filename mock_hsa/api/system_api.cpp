// The system's attributes, its extensions and its events.
#include "mock_hsa/api/bindings.h"
#include "rocm/api/value_text.h"

namespace hsareplay::mock {
namespace {

using std::uint16_t;
using std::uint32_t;

// The size of hsa_ext_images_1_00_pfn_t, whichever the ROCr version.
constexpr Word kImageSlotsOfVersion1 = 10;

void getSystemInfo(Runtime& runtime, uint32_t attribute, void* value) {
  require(value != nullptr);
  if (attribute == HSA_SYSTEM_INFO_EXTENSIONS) return putExtensions(value, true);
  runtime.topology.answer(runtime.topology.system(), Domain::System, attribute, value);
  if (attribute == HSA_SYSTEM_INFO_TIMESTAMP) put(value, runtime.context.timestamp());
}

void requireExtension(const Runtime& runtime, uint16_t extension) {
  require(extension <= HSA_EXTENSION_STD_LAST ||
          (extension >= HSA_AMD_FIRST_EXTENSION && extension <= runtime.rocr.lastExtension));
}

void getExtensionName(Runtime& /*runtime*/, uint16_t extension, const char** name) {
  static const std::map<uint16_t, const char*> kNames{
      {HSA_EXTENSION_FINALIZER, "HSA_EXTENSION_FINALIZER"},
      {HSA_EXTENSION_IMAGES, "HSA_EXTENSION_IMAGES"},
      {HSA_EXTENSION_PERFORMANCE_COUNTERS, "HSA_EXTENSION_PERFORMANCE_COUNTERS"},
      {HSA_EXTENSION_PROFILING_EVENTS, "HSA_EXTENSION_PROFILING_EVENTS"},
      {HSA_EXTENSION_AMD_PROFILER, "HSA_EXTENSION_AMD_PROFILER"},
      {HSA_EXTENSION_AMD_LOADER, "HSA_EXTENSION_AMD_LOADER"},
      {HSA_EXTENSION_AMD_AQLPROFILE, "HSA_EXTENSION_AMD_AQLPROFILE"}};
  const auto found = kNames.find(extension);
  output(name) = found != kNames.end() ? found->second : "HSA_EXTENSION_INVALID";
  require(found != kNames.end());
}

// ROCr's answers to these four go by the version asked for, not by what is installed.
void systemSupports(Runtime& runtime, uint16_t extension, uint16_t major, uint16_t minor, bool* result) {
  requireExtension(runtime, extension);
  output(result) = major <= 1 && minor == 0 && extension != HSA_EXTENSION_PERFORMANCE_COUNTERS &&
                   extension != HSA_EXTENSION_PROFILING_EVENTS;
}

void systemSupportsMajor(Runtime& /*runtime*/, uint16_t extension, uint16_t major, uint16_t* minor,
                         bool* result) {
  require(minor != nullptr);
  output(result) =
      major == 1 && (extension <= HSA_EXTENSION_IMAGES || extension == HSA_EXTENSION_AMD_LOADER ||
                     extension == HSA_EXTENSION_AMD_AQLPROFILE);
  if (output(result)) output(minor) = 0;
}

void agentSupports(Runtime& runtime, uint16_t extension, Word agent, uint16_t major, uint16_t minor,
                   bool* result) {
  requireExtension(runtime, extension);
  output(result) = false;
  output(result) = runtime.topology.agent(agent).isGpu() && major <= 1 && minor == 0;
}

void agentSupportsMajor(Runtime& runtime, uint16_t extension, Word agent, uint16_t major, uint16_t* minor,
                        bool* result) {
  agentSupports(runtime, extension, agent, major, 0, result);
  if (output(result)) output(minor) = 0;
}

std::vector<Entry> extensionTable(const Runtime& runtime, uint16_t extension, uint16_t major) {
  std::vector<Entry> table;
  if (extension == HSA_EXTENSION_AMD_LOADER && major == 1) {
    for (const Function& function : kFunctions) {
      if (function.table == Table::Loader) table.push_back(runtime.exported[function.id]);
    }
  } else if (extension == HSA_EXTENSION_IMAGES && major == runtime.rocr.imageTable.major) {
    // Not quite the order of the tools' table.
    const auto first = indexOf(FunctionId::hsa_ext_image_get_capability);
    for (const std::size_t slot : {0, 1, 2, 7, 5, 3, 4, 6, 8, 9, 10, 11, 12, 13}) {
      if (slot < runtime.rocr.imageTable.slots)
        table.push_back(runtime.exported[static_cast<FunctionId>(first + slot)]);
    }
  } else if (extension == HSA_EXTENSION_AMD_AQLPROFILE && major == 1) {
    table = aqlProfileTable(runtime);
  }
  return table;
}

void getMajorExtensionTable(Runtime& runtime, uint16_t extension, uint16_t major, Word bytes, void* table) {
  require(table != nullptr && bytes != 0);
  const std::vector<Entry> entries = extensionTable(runtime, extension, major);
  require(!entries.empty(), HSA_STATUS_ERROR);
  std::memcpy(table, static_cast<const void*>(entries.data()),
              std::min(bytes, entries.size() * sizeof(Entry)));
}

void getExtensionTable(Runtime& runtime, uint16_t extension, uint16_t major, uint16_t minor, void* table) {
  Word slots = 0;
  if (extension == HSA_EXTENSION_AMD_LOADER && major == 1) slots = loaderSlotsOfMinor(minor);
  if (extension == HSA_EXTENSION_IMAGES && major == 1 && minor == 0) slots = kImageSlotsOfVersion1;
  if (extension == HSA_EXTENSION_AMD_AQLPROFILE && major == 1 && minor == 0)
    slots = runtime.rocr.aqlProfileSlots;
  getMajorExtensionTable(runtime, extension, major, slots * sizeof(Entry), table);
}

void registerSystemEventHandler(Runtime& runtime, hsa_amd_system_event_callback_t callback, void* data) {
  runtime.device.systemHandlers.emplace_back(callback, data);
}

// The mock has no log of its own to turn on.
void enableLogging(Runtime& /*runtime*/, const std::uint8_t* flags, void* /*file*/) {
  require(flags != nullptr);
}

void statusString(Runtime& runtime, uint32_t status, const char** text) {
  nameStatus(status, text, runtime.rocr);
}

}  // namespace

void nameStatus(uint32_t status, const char** text, const RocrVersion& rocr) {
  const std::string_view name = knownStatusName(status);
  // ROCr has had each of AMD's own codes for a version before it had words for it.
  const bool tooNew = status > rocr.lastNamedAmdStatus && status < HSA_STATUS_ERROR;
  require(text != nullptr && !name.empty() && !tooNew);
  // Only the name, except where scripts look for ROCr's words in a debug agent's report.
  output(text) = status == HSA_STATUS_ERROR_EXCEPTION
                     ? "HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in a hardware exception."
                     : name.data();
}

void putExtensions(void* value, bool hasGpu) {
  std::array<std::uint8_t, 128> bits{};
  for (const unsigned extension : {HSA_EXTENSION_IMAGES, HSA_EXTENSION_AMD_PROFILER})
    bits[extension / 8] |= static_cast<std::uint8_t>(static_cast<unsigned>(hasGpu) << extension % 8);
  put(value, bits);
}

void bindSystemApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_system_get_info, getSystemInfo>();
  bindings.bind<hsa_extension_get_name, getExtensionName>();
  bindings.bind<hsa_system_extension_supported, systemSupports>();
  bindings.bind<hsa_system_major_extension_supported, systemSupportsMajor>();
  bindings.bind<hsa_agent_extension_supported, agentSupports>();
  bindings.bind<hsa_agent_major_extension_supported, agentSupportsMajor>();
  bindings.bind<hsa_system_get_extension_table, getExtensionTable>();
  bindings.bind<hsa_system_get_major_extension_table, getMajorExtensionTable>();
  bindings.bind<hsa_amd_register_system_event_handler, registerSystemEventHandler>();
  bindings.bind<hsa_amd_enable_logging, enableLogging>();
  bindings.bind<hsa_status_string, statusString>();
}

}  // namespace hsareplay::mock
