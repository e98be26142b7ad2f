// Linked into a test, this puts its process under the scheduler's control from the start.
#include <cstdlib>

#include "protocol/schedule.h"

namespace {

// Before the scheduler's own constructor looks.
[[gnu::constructor(101)]] void askForControl() { ::setenv(hsareplay::protocol::kSeedVariable, "4", 0); }

}  // namespace
