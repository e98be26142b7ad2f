// Extensions, status strings and system events.
#include "tests/parity/objects.h"

namespace parity {
namespace {

// One character for each answer: no, yes, left as it was, or refused.
template <class Question>
void noteVersions(std::string_view label, Question question) {
  std::string answers;
  for (uint16_t major = 0; major <= 2; ++major) {
    for (uint16_t minor = 0; minor <= 1; ++minor) {
      char result = 2;
      const hsa_status_t status = question(major, minor, reinterpret_cast<bool*>(&result));
      answers +=
          status == HSA_STATUS_SUCCESS ? std::string(1, "ny-"[+result]) : '(' + std::to_string(status) + ')';
    }
  }
  note(label, answers);
}

void noteSupport(uint16_t extension) {
  const char* name = "untouched";
  NOTE(hsa_extension_get_name(extension, &name));
  NOTE(name);
  uint16_t found = 99;
  noteVersions("system", [&](uint16_t major, uint16_t minor, bool* result) {
    return hsa_system_extension_supported(extension, major, minor, result);
  });
  noteVersions("system by major", [&](uint16_t major, uint16_t, bool* result) {
    return hsa_system_major_extension_supported(extension, major, &found, result);
  });
  NOTE(found);
  for (const hsa_agent_t agent : {cpu, gpu}) {
    noteVersions("agent", [&](uint16_t major, uint16_t minor, bool* result) {
      return hsa_agent_extension_supported(extension, agent, major, minor, result);
    });
    noteVersions("agent by major", [&](uint16_t major, uint16_t, bool* result) {
      return hsa_agent_major_extension_supported(extension, agent, major, &found, result);
    });
    NOTE(found);
  }
}

using ExtensionTable = std::array<uint64_t, 64>;

void noteSlots(hsa_status_t status, const ExtensionTable& table) {
  NOTE(status);
  note("slots", table.size() - std::ranges::count(table, 0));
}

void noteTables(uint16_t extension) {
  for (uint16_t major = 0; major <= 2; ++major) {
    ExtensionTable table{};
    noteSlots(hsa_system_get_major_extension_table(extension, major, sizeof table, table.data()), table);
    for (uint16_t minor = 0; minor <= 4; ++minor) {
      table = {};
      noteSlots(hsa_system_get_extension_table(extension, major, minor, table.data()), table);
    }
  }
}

const Registration kExtensionCases([] {
  const std::pair<std::string, uint16_t> extensions[] = {{"finalizer", 0},
                                                         {"images", 1},
                                                         {"performance_counters", 2},
                                                         {"profiling_events", 3},
                                                         {"after_the_standard", 4},
                                                         {"amd_profiler", 0x200},
                                                         {"amd_loader", 0x201},
                                                         {"amd_aqlprofile", 0x202},
                                                         {"amd_pc_sampling", 0x203},
                                                         {"after_amds", 0x204}};
  for (const auto& [name, id] : extensions) {
    addCase("extension.support_of_" + name, kNothing, [id = id] { noteSupport(id); });
    // Real ROCr takes that table from a closed library, which neither installation has.
    if (id != HSA_EXTENSION_AMD_AQLPROFILE)
      addCase("extension.tables_of_" + name, kNothing, [id = id] { noteTables(id); });
  }
});

PARITY_CASE(extension, support_with_null_arguments) {
  bool result = true;
  uint16_t minor = 0;
  NOTE(hsa_extension_get_name(HSA_EXTENSION_IMAGES, nullptr));
  NOTE(hsa_system_extension_supported(HSA_EXTENSION_IMAGES, 1, 0, nullptr));
  NOTE(hsa_system_major_extension_supported(HSA_EXTENSION_IMAGES, 1, nullptr, &result));
  NOTE(hsa_system_major_extension_supported(HSA_EXTENSION_IMAGES, 1, &minor, nullptr));
  NOTE(hsa_agent_extension_supported(HSA_EXTENSION_IMAGES, gpu, 1, 0, nullptr));
  NOTE(hsa_agent_extension_supported(HSA_EXTENSION_IMAGES, {}, 1, 0, &result));
  NOTE(hsa_agent_major_extension_supported(HSA_EXTENSION_IMAGES, {}, 1, &minor, &result));
  NOTE(result);
}

PARITY_CASE(extension, a_short_table_is_not_overrun) {
  ExtensionTable table{};
  noteSlots(
      hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 2 * sizeof(void*), table.data()),
      table);
}

PARITY_CASE(extension, table_with_no_room) {
  ExtensionTable table{};
  NOTE(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 0, table.data()));
  NOTE(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof table, nullptr));
  NOTE(hsa_system_get_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 0, nullptr));
}

void noteKnownStatuses(uint32_t first, uint32_t last) {
  std::string known;
  for (uint32_t status = first; status <= last; ++status) {
    const char* text = nullptr;
    if (call("hsa_status_string", status, &text) == HSA_STATUS_SUCCESS) known += std::to_string(status) + ' ';
  }
  NOTE(known);
}

PARITY_CASE(status_string, standard_codes) { noteKnownStatuses(0x1000, 0x1040); }
PARITY_CASE(status_string, amd_codes) { noteKnownStatuses(0, 64); }
PARITY_CASE(status_string, finalizer_and_image_codes) { noteKnownStatuses(0x2000, 0x3010); }
PARITY_CASE(status_string, null_output) { NOTE(hsa_status_string(HSA_STATUS_SUCCESS, nullptr)); }

PARITY_CASE(status_string, starts_with_the_name) {
  for (const hsa_status_t status :
       {HSA_STATUS_SUCCESS, HSA_STATUS_INFO_BREAK, HSA_STATUS_ERROR_OUT_OF_RESOURCES}) {
    const char* text = nullptr;
    OK(hsa_status_string(status, &text));
    note("name", std::string_view(text, std::strcspn(text, ":")));
  }
}

PARITY_CASE(status_string, wording) {
  const char* text = nullptr;
  OK(hsa_status_string(HSA_STATUS_ERROR_INVALID_AGENT, &text));
  NOTE(text);
}

PARITY_CASE_ALONE(system_event, several_handlers_can_register) {
  start();
  const auto handler = [](const hsa_amd_event_t*, void*) { return HSA_STATUS_SUCCESS; };
  for (int i = 0; i < 2; ++i) NOTE(hsa_amd_register_system_event_handler(handler, nullptr));
  NOTE(hsa_amd_register_system_event_handler(nullptr, nullptr));
}

PARITY_CASE_63(logging, can_be_turned_off) {
  std::array<uint8_t, 8> flags{};
  NOTE(call("hsa_amd_enable_logging", flags.data(), nullptr));
}

// What the mock refuses by name, with arguments that real ROCr takes.
}  // namespace
}  // namespace parity
