#include "mock_hsa/api/aqlprofile.h"

#include <fmt/core.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include <atomic>

namespace hsareplay::mock {
namespace {

// The table's slots after the versions and the error string. ROCr 5.2 lacks the last three.
constexpr std::array kUnsupportedProfileFunctions{
    "validate_event",      "start",     "stop",         "read",
    "legacy_get_pm4",      "get_info",  "iterate_data", "iterate_event_ids",
    "iterate_event_coord", "att_marker"};
constexpr std::size_t kProfileSlotsIn52 = 10;

// The error string is the calling thread's, like errno.
thread_local std::array<char, 96> lastProfileError{};

std::uint32_t profileVersionMajor() { return HSA_AQLPROFILE_VERSION_MAJOR; }
std::uint32_t profileVersionMinor() { return HSA_AQLPROFILE_VERSION_MINOR; }

hsa_status_t profileErrorString(const char** text) {
  if (text == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *text = lastProfileError.data();
  return HSA_STATUS_SUCCESS;
}

void explainProfileRefusal(const char* function, bool aloud) {
  lastProfileError = {};
  fmt::format_to_n(lastProfileError.data(), lastProfileError.size() - 1,
                   "the mock runtime does not support hsa_ven_amd_aqlprofile_{}", function);
  if (aloud) fmt::print(stderr, "hsareplay: {}\n", lastProfileError.data());
}

template <std::size_t Index>
hsa_status_t refuseProfileFunction() {
  static std::atomic_flag named;
  explainProfileRefusal(kUnsupportedProfileFunctions[Index], !named.test_and_set());
  return HSA_STATUS_ERROR;
}

}  // namespace

std::vector<trace::Entry> aqlProfileTable(bool version6) {
  using trace::toEntry;
  std::vector<trace::Entry> table = []<std::size_t... I>(std::index_sequence<I...> /*indices*/) {
    return std::vector{toEntry(profileVersionMajor), toEntry(profileVersionMinor),
                       toEntry(profileErrorString), toEntry(refuseProfileFunction<I>)...};
  }(std::make_index_sequence<kUnsupportedProfileFunctions.size()>{});
  if (!version6) table.resize(kProfileSlotsIn52);
  return table;
}

}  // namespace hsareplay::mock
