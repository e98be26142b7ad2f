#include "rocm/dbgapi/registers.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

namespace hsareplay::inline rocm {
namespace {

enum ClassBit : unsigned {
  kScalarClass = 1,
  kVectorClass = 2,
  kTrapClass = 4,
  kSystemClass = 8,
  kGeneralClass = 16
};

std::vector<WaveRegister> listRegisters() {
  using enum WaveRegister::File;
  constexpr unsigned kVectorRegisters = 256;
  constexpr unsigned kScalarRegisters = 106;
  std::vector<WaveRegister> all;
  for (const unsigned lanes : {32, 64}) {
    for (const auto& [letter, file] : {std::pair{'v', Vector}, {'a', Accumulation}}) {
      for (unsigned i = 0; i < kVectorRegisters; ++i)
        all.push_back({fmt::format("{}{}", letter, i), fmt::format("int32_t[{}]", lanes), file, i, 4 * lanes,
                       lanes, kVectorClass | kGeneralClass});
    }
  }
  for (unsigned i = 0; i < kScalarRegisters; ++i)
    all.push_back({fmt::format("s{}", i), "int32_t", Scalar, i, 4, 0, kScalarClass | kGeneralClass});
  const auto add = [&](std::string name, unsigned bytes, unsigned classes, unsigned waveSize = 0) {
    all.push_back(
        {std::move(name), fmt::format("uint{}_t", 8 * bytes), Special, 0, bytes, waveSize, classes});
  };
  add("m0", 4, kGeneralClass);
  add("pc", 8, kGeneralClass);
  all.back().type = "void (*)()";
  for (const char* name : {"mode", "trapsts", "status"}) add(name, 4, kSystemClass);
  for (const unsigned i : {4, 5, 6, 7, 8, 9, 10, 11, 13}) add(fmt::format("ttmp{}", i), 4, kTrapClass);
  for (const unsigned lanes : {32, 64}) {
    for (const char* name : {"exec", "vcc"}) add(name, lanes / 8, kGeneralClass, lanes);
    add("xnack_mask", lanes / 8, kSystemClass, lanes);
  }
  add("flat_scratch", 8, kSystemClass);
  return all;
}

}  // namespace

std::span<const WaveRegister> waveRegisters() {
  static const auto& kAll = *new std::vector(listRegisters());
  return kAll;
}

}  // namespace hsareplay::inline rocm
