#pragma once

#include "capture/tap/content_tap.h"
#include "trace/api_entries.h"

namespace hsareplay::capture {

// After a successful call of `load`: logs the names, addresses and descriptors of the symbols that it
// added. The code itself is not read.
void logLoadedCode(const trace::ApiEntries& api, ThreadLog& log, Origin origin, const trace::Function& load,
                   const trace::Args& args, ContentTap* contents);

}  // namespace hsareplay::capture
