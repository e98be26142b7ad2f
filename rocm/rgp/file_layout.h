// The .rgp file of AMD's Radeon GPU Profiler, as far as a compute trace needs it.
//
//   | FileHeader | chunk | chunk | ...      Chunks lie back to back, with no index.
//
// A chunk is a ChunkHeader, one of the bodies below, and for some a payload. All is little-endian.
#pragma once

#include <array>
#include <cstdint>

namespace hsareplay::rgp {

using U32 = std::uint32_t;
using U64 = std::uint64_t;

struct FileHeader {
  static constexpr U32 kMagic = 0x50303042;
  static constexpr U32 kNoSemaphoreTimes = 2;

  U32 magic = kMagic;
  U32 major = 1;
  U32 minor = 6;
  U32 flags = kNoSemaphoreTimes;
  U32 firstChunk = 56;
  std::array<std::int32_t, 9> time{};  // As in struct tm.
};

enum class ChunkType : std::uint8_t {
  AsicInfo,
  SqttDescription,
  SqttData,
  ApiInfo,
  QueueTimings = 5,
  ClockCalibration,
  CpuInfo,
  StreamedCounters,
  CodeObjects,
  LoaderEvents,
  PsoCorrelation,
};

struct ChunkHeader {
  ChunkType type{};
  std::int8_t index = 0;
  std::uint16_t zero = 0;
  std::uint16_t minor = 0;
  std::uint16_t major = 0;
  U32 size = 0;  // With this header and the payload.
  U32 padding = 0;
};

struct CpuInfo {
  std::array<char, 16> vendor{};
  std::array<char, 48> brand{};
  U64 reserved = 0;
  U64 ticksPerSecond = 0;
  U32 megahertz = 0;
  U32 logicalCores = 0;
  U32 physicalCores = 0;
  U32 memoryMegabytes = 0;
};

struct AsicInfo {
  U64 flags = 0;
  U64 shaderHertz = 0;
  U64 memoryHertz = 0;
  U32 deviceId = 0;
  U32 revision = 0;
  U32 vgprsPerSimd = 0;
  U32 sgprsPerSimd = 0;
  U32 shaderEngines = 0;
  U32 cusPerEngine = 0;
  U32 simdsPerCu = 0;
  U32 wavesPerSimd = 0;
  U32 leastVgprs = 0;
  U32 vgprGranule = 0;
  U32 leastSgprs = 0;
  U32 sgprGranule = 0;
  U32 hardwareContexts = 0;
  U32 gpuType = 0;
  U32 gfxLevel = 0;
  U32 gpuIndex = 0;
  std::array<U32, 6> gdsAndCeRam{};
  U64 vramBytes = 0;
  U32 busWidth = 0;
  U32 l2Bytes = 0;
  U32 l1Bytes = 0;
  U32 ldsBytes = 0;
  std::array<char, 256> name{};
  std::array<float, 4> ratesPerClock{};
  U64 ticksPerSecond = 0;
  U64 mostShaderHertz = 0;
  U64 mostMemoryHertz = 0;
  U32 memoryOperationsPerClock = 0;
  U32 memoryType = 0;
  U32 ldsGranule = 0;
  std::array<std::array<std::uint16_t, 2>, 32> cuMasks{};  // By engine and shader array.
  std::array<U32, 45> graphicsAndCaches{};
};

struct ApiInfo {
  static constexpr U32 kHip = 5;
  static constexpr U32 kByIndex = 2;

  U32 api = kHip;
  std::uint16_t major = 0;
  std::uint16_t minor = 0;
  U32 mode = kByIndex;
  U32 reserved = 0;
  U32 start = 0;
  U32 end = 0;
  std::array<U32, 126> restOfMode{};
  U32 tracesInstructions = 0;
  U32 alsoReserved = 0;
  U64 engineMask = 0;
};

struct SqttDescription {
  U32 engine = 0;
  U32 version = 0;
  std::int16_t markerVersion = 1;
  std::int16_t apiVersion = 0;
  U32 computeUnit = 0;
};

struct SqttData {
  U32 offset = 0;  // Of the payload, in the file.
  U32 bytes = 0;
};

// Of code objects, loader events and PSO correlations.
struct RecordList {
  U32 offset = 0;  // Of this chunk, in the file.
  U32 flags = 0;
  U32 size = 0;  // Of a record; for code objects, which each have their length in front, of the chunk.
  U32 count = 0;
};

struct LoaderEvent {
  U32 isUnload = 0;
  U32 reserved = 0;
  U64 base = 0;
  std::array<U64, 2> hash{};
  U64 cpuTicks = 0;
};

struct PsoCorrelation {
  U64 apiHash = 0;
  std::array<U64, 2> hash{};
  std::array<char, 64> name{};
};

struct QueueTimings {
  U32 queues = 0;
  U32 queueBytes = 0;
  U32 events = 0;
  U32 eventBytes = 0;
};

struct TimedQueue {
  static constexpr std::uint8_t kCompute = 2;

  U64 id = 0;
  U64 context = 0;
  std::uint8_t type = kCompute;
  std::uint8_t engine = kCompute;
  std::array<std::uint8_t, 6> zero{};
};

struct QueueEvent {
  U32 type = 0;  // A submit.
  U32 commandBuffer = 0;
  U64 frame = 0;
  U32 queue = 0;  // Its place among the queues.
  U32 subIndex = 0;
  U64 command = 0;
  U64 cpuTicks = 0;
  std::array<U64, 2> gpuTicks{};
};

struct ClockCalibration {
  U64 cpuTicks = 0;
  U64 gpuTicks = 0;
  U64 reserved = 0;
};

// Then a 64-bit time for each sample, a StreamedCounter for each counter, and each counter's values.
struct StreamedCounters {
  U32 flags = 0;
  U32 preambleBytes = 40;
  U32 samples = 0;
  U32 counters = 0;
  U32 counterBytes = 20;
  U32 interval = 0;
};

struct StreamedCounter {
  U32 block = 0;
  U32 instance = 0;
  U32 event = 0;
  U32 offset = 0;  // Of its values, in the chunk.
  U32 valueBytes = 2;
};

template <class Body>
inline constexpr std::size_t kFixedBytes = sizeof(ChunkHeader) + sizeof(Body);

static_assert(sizeof(FileHeader) == 56 && kFixedBytes<CpuInfo> == 112 && kFixedBytes<AsicInfo> == 768 &&
              kFixedBytes<ApiInfo> == 560 && kFixedBytes<SqttDescription> == 32 &&
              sizeof(LoaderEvent) == 40 && sizeof(PsoCorrelation) == 88 && sizeof(TimedQueue) == 24 &&
              sizeof(QueueEvent) == 56);

}  // namespace hsareplay::rgp
