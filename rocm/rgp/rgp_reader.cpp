#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "os/file.h"
#include "os/text/bad_input.h"
#include "rocm/rgp/rgp_file.h"
#include "rocm/rgp/tokens.h"

namespace hsareplay::rgp {
namespace {

class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  bool isAtEnd() const { return rest_.empty(); }
  Bytes take(U64 size) {
    if (size > rest_.size()) throw Error("it is cut short");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  // A newer version's records may be longer.
  template <class T>
  T one(U64 size = sizeof(T)) {
    if (size < sizeof(T)) throw Error("its records are too small");
    T value;
    std::memcpy(&value, take(size).data(), sizeof value);
    return value;
  }
  template <class T>
  void many(std::vector<T>& into, U32 count, U64 size = sizeof(T)) {
    for (; count > 0; --count) into.push_back(one<T>(size));
  }

 private:
  Bytes rest_;
};

void readStreamedCounters(RgpFile& file, Bytes chunk, Cursor& in) {
  const auto body = in.one<StreamedCounters>();
  file.counterInterval = body.interval;
  in.many(file.counterTimes, body.samples);
  std::vector<StreamedCounter> ids;
  in.many(ids, body.counters, body.counterBytes);
  if (U64{body.samples} * body.counters > chunk.size()) throw Error("it is cut short");
  for (const StreamedCounter& id : ids) {
    Cursor values(chunk);
    values.take(id.offset);
    RgpFile::Counter& counter = file.counters.emplace_back(RgpFile::Counter{id, {}});
    for (U32 i = 0; i < body.samples; ++i)
      counter.values.push_back(id.valueBytes == 4 ? values.one<U32>() : values.one<std::uint16_t>());
  }
}

void readChunk(RgpFile& file, Bytes chunk) {
  Cursor in(chunk);
  const auto header = in.one<ChunkHeader>();
  const auto records = [&](auto& into) {
    const auto list = in.one<RecordList>();
    in.many(into, list.count, list.size);
  };
  switch (header.type) {
    case ChunkType::CpuInfo: file.cpu = in.one<CpuInfo>(); break;
    case ChunkType::AsicInfo: file.gpu = in.one<AsicInfo>(); break;
    case ChunkType::ApiInfo: file.api = in.one<ApiInfo>(); break;
    case ChunkType::SqttDescription: file.streams.push_back({in.one<SqttDescription>(), {}}); break;
    case ChunkType::SqttData: {
      if (file.streams.empty()) throw Error("no description precedes it");
      const Bytes tokens = in.take(in.one<SqttData>().bytes);
      file.streams.back().tokens.assign(tokens.begin(), tokens.end());
      break;
    }
    case ChunkType::CodeObjects:
      for (U32 count = in.one<RecordList>().count; count > 0; --count) {
        const Bytes image = in.take(in.one<U32>());
        file.code.push_back(std::make_shared<Buffer>(image.begin(), image.end()));
      }
      break;
    case ChunkType::LoaderEvents: records(file.loads); break;
    case ChunkType::PsoCorrelation: records(file.correlations); break;
    case ChunkType::QueueTimings: {
      const auto timings = in.one<QueueTimings>();
      in.many(file.queues, timings.queues);
      in.many(file.submits, timings.events);
      break;
    }
    case ChunkType::ClockCalibration: file.clocks.push_back(in.one<ClockCalibration>()); break;
    case ChunkType::StreamedCounters:
      if (header.major == 2) readStreamedCounters(file, chunk, in);
      break;
  }
}

}  // namespace

std::string nameOf(ChunkType type) {
  constexpr std::string_view kNames[] = {"ASIC_INFO",
                                         "SQTT_DESC",
                                         "SQTT_DATA",
                                         "API_INFO",
                                         "",
                                         "QUEUE_EVENT_TIMINGS",
                                         "CLOCK_CALIBRATION",
                                         "CPU_INFO",
                                         "SPM_DB",
                                         "CODE_OBJECT_DATABASE",
                                         "CODE_OBJECT_LOADER_EVENTS",
                                         "PSO_CORRELATION"};
  const auto number = static_cast<std::size_t>(type);
  return number < std::size(kNames) && !kNames[number].empty() ? std::string(kNames[number])
                                                               : fmt::format("TYPE_{}", number);
}

bool RgpFile::isOne(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::array<std::uint8_t, 4> magic{};
  File::open(path, O_RDONLY).readAt(0, magic);
  return std::bit_cast<U32>(magic) == FileHeader::kMagic;
}

RgpFile RgpFile::parse(Bytes bytes) {
  RgpFile file;
  Cursor in(bytes);
  file.header = in.one<FileHeader>();
  if (file.header.major != 1)
    throw Error(fmt::format("its version is {}, and only 1 is known", file.header.major));
  in.take(U64{file.header.firstChunk} - sizeof(FileHeader));
  for (U64 offset = file.header.firstChunk; !in.isAtEnd(); offset += file.chunks.back().size) {
    readingAt(fmt::format("the chunk at byte {}", offset), [&] {
      file.chunks.push_back(Cursor(in).one<ChunkHeader>());
      readChunk(file, in.take(file.chunks.back().size));
    });
  }
  if (file.streams.empty()) throw Error("it has no thread trace");
  return file;
}

RgpFile RgpFile::read(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  Buffer bytes(file.size());
  bytes.resize(file.readAt(0, bytes));
  return readingAt(path + " is a damaged RGP file", [&] { return parse(bytes); });
}

std::vector<Marker> RgpFile::markers() const {
  std::vector<U32> most;
  for (const Stream& stream : streams) {
    if (std::vector<U32> words = markerWordsIn(stream.tokens, stream.description.version);
        words.size() > most.size())
      most = std::move(words);
  }
  return Marker::split(most);
}

}  // namespace hsareplay::rgp
