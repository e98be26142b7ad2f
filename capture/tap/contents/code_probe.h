#pragma once

#include "capture/tap/contents/content_tap.h"
#include "rocm/api/entries.h"

namespace hsareplay::capture {

// After a successful call of `load`: logs the names, addresses and descriptors of the symbols that it
// added. The code itself is not read.
void logLoadedCode(const ApiEntries& api, ThreadLog& log, Origin origin, const Function& load,
                   const Args& args, ContentTap* contents);

}  // namespace hsareplay::capture
