#include "trace/ring/fold.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "os/error.h"
#include "trace/format/trace_reader.h"
#include "trace/ring/ring_recovery.h"

namespace hsareplay::trace {
namespace {

// A process that was killed a moment ago holds its lock until the kernel has taken it apart.
void awaitEndOfRecording(const File& rings, const std::string& path) {
  constexpr int kAttempts = 100;
  for (int attempt = 0; isInUse(rings, RingUser::Writer) || isInUse(rings, RingUser::Program); ++attempt) {
    if (attempt == kAttempts)
      throw Error(path + " is still being recorded; end its program, or take a copy with -o");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void sync(const File& file) {
  if (::fsync(file.descriptor()) != 0) throw systemError("cannot write " + file.name());
}

}  // namespace

bool foldInPlace(const std::string& path) {
  const std::string ringPath = ringFileOf(path);
  if (::access(ringPath.c_str(), F_OK) != 0) return false;
  awaitEndOfRecording(File::open(ringPath, O_RDONLY), path);
  const TraceSource source = TraceSource::open(path);
  if (source.isRecovered()) {
    const File file = File::open(path, O_WRONLY);
    file.truncate(source.fileBytes());
    file.writeAt(source.fileBytes(), source.recoveredFrames());
    sync(file);
  } else if (recoverTail(path, TraceReader(source).header())) {
    return false;  // The rings continue a longer trace, of which this may be an unfinished copy.
  }
  if (::unlink(ringPath.c_str()) != 0) throw systemError("cannot remove " + ringPath);
  return source.isRecovered();
}

void foldInto(const TraceSource& source, const std::string& path) {
  const File file = File::open(path, O_WRONLY | O_CREAT | O_EXCL);
  try {
    Buffer block(std::size_t{1} << 20);
    std::uint64_t offset = 0;
    while (const std::size_t size = source.readAt(offset, block)) {
      file.writeAt(offset, Bytes(block).first(size));
      offset += size;
    }
    sync(file);
  } catch (const Error&) {
    ::unlink(path.c_str());
    throw;
  }
}

}  // namespace hsareplay::trace
