#include "rocm/gpu/processor.h"

#include <algorithm>
#include <charconv>

namespace hsareplay::inline rocm {
namespace {

using enum CounterSet;
using enum Processor::Feature;

constexpr std::uint32_t kCdna2 = kXnack | kSramecc | kUnifiedVgprs | kPackedIds;
constexpr std::uint32_t kCdna3 = kCdna2 | kNoImages | kAsyncScratchReclaim;
constexpr std::uint32_t kGfx125 = kSramecc | kPackedIds | kNoImages;

// In order of version, with the generic targets last. The ELF numbers, registers, waves and LDS are those of
// LLVM's AMDGPU back end, and tests/agents/processor_test.cpp compares them with what llc makes.
// clang-format off
constexpr Processor kProcessors[] = {
// name               ELF   generic            gfx  VGPRs  gran  waves  LDS  gran  counters  RGP  SQTT  features
  {"gfx700",          0x22, "",                7,   256,   4,    10,    64,  512,  kUnknown, 3,   5,    0},
  {"gfx701",          0x23, "",                7,   256,   4,    10,    64,  512,  kUnknown, 3,   5,    0},
  {"gfx702",          0x24, "",                7,   256,   4,    10,    64,  512,  kUnknown, 3,   5,    0},
  {"gfx801",          0x28, "",                8,   256,   4,    10,    64,  512,  kGfx8,    3,   5,    kXnack},
  {"gfx802",          0x29, "",                8,   256,   4,    10,    64,  512,  kGfx8,    3,   5,    0},
  {"gfx803",          0x2a, "",                8,   256,   4,    10,    64,  512,  kGfx8,    3,   5,    0},
  {"gfx805",          0x3c, "",                8,   256,   4,    10,    64,  512,  kGfx8,    3,   5,    0},
  {"gfx810",          0x2b, "",                8,   256,   4,    10,    64,  512,  kGfx8,    3,   5,    kXnack},
  {"gfx900",          0x2c, "gfx9-generic",    9,   256,   4,    10,    64,  512,  kGfx9,    5,   6,    kXnack},
  {"gfx902",          0x2d, "gfx9-generic",    9,   256,   4,    10,    64,  512,  kGfx9,    5,   6,    kXnack},
  {"gfx904",          0x2e, "gfx9-generic",    9,   256,   4,    10,    64,  512,  kGfx9,    5,   6,    kXnack},
  {"gfx906",          0x2f, "gfx9-generic",    9,   256,   4,    10,    64,  512,  kGfx906,  5,   6,    kXnack | kSramecc},
  {"gfx908",          0x30, "",                9,   256,   4,    10,    64,  512,  kGfx908,  5,   6,    kXnack | kSramecc | kWideL2},
  {"gfx909",          0x31, "gfx9-generic",    9,   256,   4,    10,    64,  512,  kGfx9,    5,   6,    kXnack},
  {"gfx90a",          0x3f, "",                9,   512,   8,    8,     64,  512,  kGfx90a,  5,   6,    kCdna2 | kWideL2 | kFirstSdmaInboundOnly},
  {"gfx90c",          0x32, "gfx9-generic",    9,   256,   4,    10,    64,  512,  kGfx9,    5,   6,    kXnack},
  {"gfx940",          0x40, "gfx9-4-generic",  9,   512,   8,    8,     64,  512,  kGfx94,   5,   6,    kCdna3},
  {"gfx941",          0x4b, "gfx9-4-generic",  9,   512,   8,    8,     64,  512,  kGfx94,   5,   6,    kCdna3},
  {"gfx942",          0x4c, "gfx9-4-generic",  9,   512,   8,    8,     64,  512,  kGfx94,   5,   6,    kCdna3},
  {"gfx950",          0x4f, "gfx9-4-generic",  9,   512,   8,    8,     160, 1280, kGfx950,  5,   6,    kCdna3},
  {"gfx1010",         0x33, "gfx10-1-generic", 10,  1024,  8,    20,    64,  512,  kUnknown, 7,   7,    kXnack | kNoGlobalWaveSync},
  {"gfx1011",         0x34, "gfx10-1-generic", 10,  1024,  8,    20,    64,  512,  kUnknown, 7,   7,    kXnack | kNoGlobalWaveSync},
  {"gfx1012",         0x35, "gfx10-1-generic", 10,  1024,  8,    20,    64,  512,  kUnknown, 7,   7,    kXnack | kNoGlobalWaveSync},
  {"gfx1013",         0x42, "gfx10-1-generic", 10,  1024,  8,    20,    64,  512,  kUnknown, 7,   7,    kXnack | kNoGlobalWaveSync},
  {"gfx1030",         0x36, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1031",         0x37, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1032",         0x38, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1033",         0x39, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1034",         0x3e, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1035",         0x3d, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1036",         0x45, "gfx10-3-generic", 10,  1024,  16,   16,    64,  512,  kGfx10,   9,   7,    0},
  {"gfx1100",         0x41, "gfx11-generic",   11,  1536,  24,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1101",         0x46, "gfx11-generic",   11,  1536,  24,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1102",         0x47, "gfx11-generic",   11,  1024,  16,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1103",         0x44, "gfx11-generic",   11,  1024,  16,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1150",         0x43, "gfx11-generic",   11,  1024,  16,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1151",         0x4a, "gfx11-generic",   11,  1536,  24,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1152",         0x55, "gfx11-generic",   11,  1024,  16,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1153",         0x58, "gfx11-generic",   11,  1024,  16,   16,    64,  512,  kGfx11,   12,  11,   kPackedIds},
  {"gfx1200",         0x48, "gfx12-generic",   12,  1536,  24,   16,    64,  512,  kGfx12,   12,  11,   kPackedIds},
  {"gfx1201",         0x4e, "gfx12-generic",   12,  1536,  24,   16,    64,  512,  kGfx12,   12,  11,   kPackedIds | kWideL2},
  {"gfx1250",         0x49, "gfx12-5-generic", 12,  1024,  16,   16,    320, 2048, kUnknown, 12,  11,   kGfx125},
  {"gfx1251",         0x5a, "gfx12-5-generic", 12,  1024,  16,   16,    320, 2048, kUnknown, 12,  11,   kGfx125},
  {"gfx9-generic",    0x51, "",                9,   256,   4,    10,    64,  512,  kUnknown, 5,   6,    kXnack},
  {"gfx9-4-generic",  0x5f, "",                9,   512,   8,    8,     64,  512,  kUnknown, 5,   6,    kCdna3},
  {"gfx10-1-generic", 0x52, "",                10,  1024,  8,    20,    64,  512,  kUnknown, 7,   7,    kXnack},
  {"gfx10-3-generic", 0x53, "",                10,  1024,  16,   16,    64,  512,  kUnknown, 9,   7,    0},
  {"gfx11-generic",   0x54, "",                11,  1024,  16,   16,    64,  512,  kUnknown, 12,  11,   kPackedIds},
  {"gfx12-generic",   0x59, "",                12,  1536,  24,   16,    64,  512,  kUnknown, 12,  11,   kPackedIds},
  {"gfx12-5-generic", 0x5b, "",                12,  1024,  16,   16,    320, 2048, kUnknown, 12,  11,   kGfx125},
};
// clang-format on

// 0x90a for gfx90a, and 0x1030 for gfx1030. 0 for a generic target, or a name that is no GPU's.
std::uint32_t versionIn(std::string_view name) {
  if (!name.starts_with("gfx") || name.size() < 6) return 0;
  std::uint32_t version = 0;
  const char* end = name.data() + name.size();
  return std::from_chars(name.data() + 3, end, version, 16).ptr == end ? version : 0;
}

}  // namespace

std::span<const Processor> Processor::all() { return kProcessors; }

const Processor* Processor::find(std::string_view name) {
  const auto* found = std::ranges::find(kProcessors, name, &Processor::name);
  return found != std::end(kProcessors) ? found : nullptr;
}

const Processor* Processor::findByElfFlags(std::uint32_t flags) {
  const auto* found = std::ranges::find(kProcessors, flags & 0xff, &Processor::elfMachine);
  return found != std::end(kProcessors) ? found : nullptr;
}

Processor Processor::named(std::string_view name) {
  name = name.substr(0, name.find(':'));
  if (const Processor* known = find(name)) return *known;
  const std::uint32_t version = versionIn(name);
  Processor nearest;
  for (const Processor& row : kProcessors) {
    if (const std::uint32_t other = versionIn(row.name); other != 0 && other < version) nearest = row;
  }
  if (version != 0) std::from_chars(name.data() + 3, name.data() + name.size() - 2, nearest.major);
  return nearest;
}

}  // namespace hsareplay::inline rocm
