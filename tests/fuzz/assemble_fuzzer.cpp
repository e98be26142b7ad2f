// The input is JSON Lines. If `assemble` accepts the lines, the trace must be readable and hold all their
// events.
#include <cstdlib>
#include <sstream>

#include "os/error.h"
#include "trace/format/trace_reader.h"
#include "trace/text/json_lines.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hsareplay;
  using namespace trace;
  std::istringstream lines(std::string(data, data + size));
  Buffer file;
  std::uint64_t unread = 0;
  try {
    unread = assemble(lines, "input", [&](std::uint64_t, Bytes bytes) {
      file.insert(file.end(), bytes.begin(), bytes.end());
    });
  } catch (const Error&) {
    return 0;
  }
  const TraceSource source = TraceSource::fromBytes("assembled", std::move(file));
  for (TraceReader reader(source); reader.next() != nullptr;) --unread;
  if (unread != 0) std::abort();
  return 0;
}
