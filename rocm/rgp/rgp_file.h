// What an .rgp file of a compute trace holds, and the way from that to its bytes and back.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "os/text/json.h"
#include "os/types.h"
#include "rocm/rgp/markers.h"

namespace hsareplay::rgp {

struct RgpFile {
  struct Stream {
    SqttDescription description;
    Buffer tokens;
  };
  struct Counter {
    StreamedCounter id;
    std::vector<U32> values;
  };

  // Whether the file starts with RGP's magic number.
  static bool isOne(const std::string& path);
  // Throws Error.
  static RgpFile read(const std::string& path);
  static RgpFile parse(Bytes bytes);

  // Nothing if it is too large for the format's 31-bit sizes.
  std::optional<Buffer> serialize() const;

  // Every shader engine's stream has all the markers unless it was cut, so these come from the stream with
  // the most.
  std::vector<Marker> markers() const;

  FileHeader header;
  CpuInfo cpu;
  AsicInfo gpu;
  ApiInfo api;
  std::vector<Stream> streams;
  std::vector<std::shared_ptr<const Buffer>> code;
  std::vector<LoaderEvent> loads;
  std::vector<PsoCorrelation> correlations;
  std::vector<TimedQueue> queues;
  std::vector<QueueEvent> submits;
  std::vector<ClockCalibration> clocks;
  U32 counterInterval = 0;
  std::vector<U64> counterTimes;
  std::vector<Counter> counters;

  // Set only by read() and parse().
  std::vector<ChunkHeader> chunks;
};

std::string nameOf(ChunkType type);

}  // namespace hsareplay::rgp
