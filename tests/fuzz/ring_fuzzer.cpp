// The input is the ring file that a killed recorder left beside a trace with no events yet.
#include <fcntl.h>

#include <cstring>

#include "os/error.h"
#include "tests/fuzz/file_piece.h"
#include "tests/support/temporary_folder.h"
#include "trace/format/trace_reader.h"
#include "trace/format/trace_writer.h"
#include "trace/ring/ring_recovery.h"

namespace hsareplay::test {
namespace {

using namespace trace;

std::string writeEmptyTrace(const std::string& path) {
  const File file = File::open(path, O_WRONLY | O_CREAT);
  const TraceWriter writer([&](std::uint64_t offset, Bytes bytes) { file.writeAt(offset, bytes); }, {});
  return path;
}

void writePieces(const std::string& path, Bytes input) {
  constexpr std::uint32_t kOffsetLimit = 1 << 20;
  const File file = File::open(path, O_WRONLY | O_CREAT | O_TRUNC);
  for (FilePiece piece{}; input.size() >= sizeof piece;) {
    std::memcpy(&piece, input.data(), sizeof piece);
    const Bytes bytes =
        input.subspan(sizeof piece, std::min<std::size_t>(piece.size, input.size() - sizeof piece));
    file.writeAt(piece.offset % kOffsetLimit, bytes);
    input = input.subspan(sizeof piece + bytes.size());
  }
}

void recoverAndRead(Bytes input) {
  static const TemporaryFolder kFolder;
  static const std::string kTrace = writeEmptyTrace(kFolder / "input.hsatrace");
  writePieces(ringFileOf(kTrace), input);
  try {
    const TraceSource source = TraceSource::open(kTrace);
    for (TraceReader reader(source); reader.next() != nullptr;) {
    }
  } catch (const Error&) {
    return;
  }
}

}  // namespace
}  // namespace hsareplay::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  hsareplay::test::recoverAndRead({data, size});
  return 0;
}
