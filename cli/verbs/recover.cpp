#include <fmt/core.h>

#include "cli/output.h"
#include "cli/verbs.h"
#include "os/text/printable.h"
#include "trace/ring/fold.h"
#include "trace/state/summary.h"

namespace hsareplay::cli {

int recover(const RecoverArguments& arguments) {
  using namespace trace;
  const std::string path = findOneTrace(arguments.trace);
  const TraceSource source = TraceSource::open(path);
  // A damaged trace is refused before anything is changed.
  summarize(source);

  const bool inPlace = arguments.output.empty();
  if (!inPlace) foldInto(source, arguments.output);
  const bool folded = inPlace ? foldInPlace(path) : source.isRecovered();
  const std::string& result = inPlace ? path : arguments.output;
  const Summary summary = summarize(TraceSource::open(result));
  print(fmt::format("{} stands alone, with {}; {}\n", printable(result),
                    counted(summary.events, "event", "events"),
                    folded           ? "its last ones came from the ring file"
                    : summary.ending ? "there was nothing to recover"
                                     : "its tail is cut off, and no ring file holds the rest"));
  return kExitFine;
}

}  // namespace hsareplay::cli
