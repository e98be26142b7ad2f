#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "rocm/rgp/rgp_file.h"

namespace hsareplay::rgp {
namespace {

constexpr U32 asU32(std::size_t size) { return static_cast<U32>(size); }

class ChunkWriter {
 public:
  template <class T>
  void add(std::span<const T> items) {
    const Bytes more = bytesOf(items);
    bytes.insert(bytes.end(), more.begin(), more.end());
  }
  template <class T>
  void addOne(const T& item) {
    add(std::span(&item, 1));
  }
  void align() { bytes.resize((bytes.size() + 3) / 4 * 4); }
  U32 offset() const { return asU32(bytes.size()); }

  // `payload` adds what follows the body.
  template <class Body, class Payload = void (*)()>
  void chunk(
      ChunkType type, std::size_t index, std::pair<int, int> version, const Body& body,
      Payload payload = [] {}) {
    const std::size_t start = bytes.size();
    ChunkHeader header{.type = type,
                       .index = static_cast<std::int8_t>(index),
                       .minor = static_cast<std::uint16_t>(version.second),
                       .major = static_cast<std::uint16_t>(version.first)};
    addOne(header);
    addOne(body);
    payload();
    align();
    header.size = asU32(bytes.size() - start);
    std::memcpy(&bytes[start], &header, sizeof header);
  }

  template <class Record>
  void records(ChunkType type, std::pair<int, int> version, const std::vector<Record>& all) {
    chunk(type, 0, version, RecordList{offset(), 0, sizeof(Record), asU32(all.size())},
          [&] { add<Record>(all); });
  }

  Buffer bytes;
};

void addCodeObjects(ChunkWriter& out, const RgpFile& file) {
  const auto padded = [](const Buffer& image) { return asU32((image.size() + 3) / 4 * 4); };
  RecordList list{out.offset(), 0, kFixedBytes<RecordList>, asU32(file.code.size())};
  for (const auto& image : file.code) list.size += 4 + padded(*image);
  out.chunk(ChunkType::CodeObjects, 0, {0, 0}, list, [&] {
    for (const auto& image : file.code) {
      out.addOne(padded(*image));
      out.add<std::uint8_t>(*image);
      out.align();
    }
  });
}

void addStreamedCounters(ChunkWriter& out, const RgpFile& file) {
  const StreamedCounters body{.samples = asU32(file.counterTimes.size()),
                              .counters = asU32(file.counters.size()),
                              .interval = file.counterInterval};
  out.chunk(ChunkType::StreamedCounters, 0, {2, 0}, body, [&] {
    out.add<U64>(file.counterTimes);
    U32 offset = body.preambleBytes + 8 * body.samples + body.counterBytes * body.counters;
    for (const RgpFile::Counter& counter : file.counters) {
      out.addOne(StreamedCounter{counter.id.block, counter.id.instance, counter.id.event, offset});
      offset += 2 * body.samples;
    }
    for (const RgpFile::Counter& counter : file.counters) {
      for (const U32 value : counter.values)
        out.addOne(static_cast<std::uint16_t>(std::min<U32>(value, 0xffff)));
    }
  });
}

}  // namespace

// In PAL's order.
std::optional<Buffer> RgpFile::serialize() const {
  ChunkWriter out;
  out.addOne(header);
  out.chunk(ChunkType::CpuInfo, 0, {0, 0}, cpu);
  out.chunk(ChunkType::AsicInfo, 0, {0, 6}, gpu);
  out.chunk(ChunkType::ApiInfo, 0, {0, 2}, api);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    out.chunk(ChunkType::SqttDescription, i, {0, 2}, streams[i].description);
    out.chunk(ChunkType::SqttData, i, {0, 0},
              SqttData{out.offset() + asU32(kFixedBytes<SqttData>), asU32(streams[i].tokens.size())},
              [&] { out.add<std::uint8_t>(streams[i].tokens); });
  }
  addCodeObjects(out, *this);
  out.records(ChunkType::LoaderEvents, {1, 1}, loads);
  out.records(ChunkType::PsoCorrelation, {0, 0}, correlations);
  const QueueTimings timings{asU32(queues.size()), asU32(queues.size() * sizeof(TimedQueue)),
                             asU32(submits.size()), asU32(submits.size() * sizeof(QueueEvent))};
  out.chunk(ChunkType::QueueTimings, 0, {1, 1}, timings, [&] {
    out.add<TimedQueue>(queues);
    out.add<QueueEvent>(submits);
  });
  // A chunk's index has seven bits.
  for (std::size_t i = 0; i < std::min<std::size_t>(clocks.size(), 128); ++i)
    out.chunk(ChunkType::ClockCalibration, i, {0, 0}, clocks[i]);
  if (!counters.empty()) addStreamedCounters(out, *this);
  return out.bytes.size() <= INT32_MAX ? std::optional(std::move(out.bytes)) : std::nullopt;
}

}  // namespace hsareplay::rgp
