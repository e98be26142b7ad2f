// Starting and stopping the runtime.
#include "tests/parity/case.h"

namespace parity {
namespace {

PARITY_CASE_ALONE(lifetime, shut_down_before_init) { NOTE(hsa_shut_down()); }

PARITY_CASE(lifetime, tool_table_has_unexported_functions) {
  NOTE(exported("hsa_amd_queue_intercept_create") != nullptr);
  NOTE(fromToolTable("hsa_amd_queue_intercept_create") != nullptr);
}

}  // namespace
}  // namespace parity
