#pragma once

#include "cli/output_files.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"

namespace hsareplay::cli {
using harness::timeOption;
}  // namespace hsareplay::cli
