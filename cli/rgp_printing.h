// `info` and `dump` for an RGP capture.
#pragma once

#include "cli/verbs.h"

namespace hsareplay::cli {

int infoOfCapture(const InfoArguments& arguments);
int dumpCapture(const DumpArguments& arguments);

}  // namespace hsareplay::cli
