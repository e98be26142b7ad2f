#include "trace/format/trace_source.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "os/error.h"
#include "trace/format/job_traces.h"
#include "trace/format/trace_reader.h"
#include "trace/ring/ring_recovery.h"

namespace hsareplay::trace {

namespace fs = std::filesystem;

TraceSource TraceSource::open(const std::string& path) {
  TraceSource source;
  source.name_ = path;
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  source.file_ = File::open(path, O_RDONLY | O_NONBLOCK);
  if (std::error_code ignored; !fs::is_regular_file(path, ignored))
    throw Error(path + " is not a regular file; save the trace to one first");
  source.fileBytes_ = source.file_.size();

  std::optional<RecoveredTail> tail = recoverTail(path, TraceReader(source).header());
  // A recorder may be at work, so the size that counts is the one after its journal was read.
  source.fileBytes_ = source.file_.size();
  if (tail && tail->offset <= source.fileBytes_) {
    source.fileBytes_ = tail->offset;
    source.rest_ = std::move(tail->frames);
  }
  return source;
}

TraceSource TraceSource::fromBytes(std::string name, Buffer bytes) {
  TraceSource source;
  source.name_ = std::move(name);
  source.rest_ = std::move(bytes);
  return source;
}

std::size_t TraceSource::readAt(std::uint64_t offset, std::span<std::uint8_t> into) const {
  if (offset >= size()) return 0;
  if (offset < fileBytes_)
    return file_.readAt(offset, into.first(std::min(into.size(), fileBytes_ - offset)));
  const Bytes rest = Bytes(rest_).subspan(offset - fileBytes_);
  const std::size_t count = std::min(into.size(), rest.size());
  std::copy_n(rest.begin(), count, into.begin());
  return count;
}

std::vector<std::string> findTraces(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<std::string> traces;
  std::vector<fs::path> subfolders;
  const auto list = [&](const fs::path& folder) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      // macOS adds such a file beside each one that it copies.
      const std::string name = entry.path().filename();
      if (name.starts_with("._")) continue;
      if (std::error_code ignored; entry.is_directory(ignored)) {
        if (!name.starts_with('.')) subfolders.push_back(entry.path());
      } else if (entry.path().extension() == kTraceSuffix) {
        traces.push_back(entry.path());
      }
    }
  };
  list(path);
  if (error) throw systemError("cannot list " + path, error.value());
  // Traces that were gathered from several hosts often have a folder for each.
  if (traces.empty()) std::ranges::for_each(std::exchange(subfolders, {}), list);
  if (traces.empty()) throw Error(fmt::format("{} holds no trace (*{})", path, kTraceSuffix));
  std::ranges::sort(traces);
  return traces;
}

std::string findOneTrace(const std::string& path) { return JobTraces(path).one().path; }

}  // namespace hsareplay::trace
