// What a call's pointers point to. An Enter's data holds the inputs and a Return's the outputs: for each
// such parameter in order, a 32-bit length and that many bytes.
#pragma once

#include <algorithm>

#include "trace/format/event.h"

namespace hsareplay::trace {

// A longer array or text is recorded up to here.
inline constexpr std::size_t kMaxPointeeBytes = std::size_t{64} << 10;

class Pointees {
 public:
  static Pointees inputs(const Function& function, Bytes data) { return {function, data, &Param::isInput}; }
  static Pointees outputs(const Function& function, Bytes data) { return {function, data, &Param::isOutput}; }

  // Empty if nothing was recorded for the parameter.
  Bytes operator[](std::size_t param) const { return byParam_[param]; }
  // The pointee after the last parameter's, if there is one.
  Bytes following() const { return following_; }

 private:
  Pointees(const Function& function, Bytes data, bool (Param::*selected)() const) {
    for (std::size_t i = 0; i <= function.arity && data.size() >= sizeof(std::uint32_t); ++i) {
      if (i < function.arity && !(function.storage[i].*selected)()) continue;
      Bytes& pointee = i < function.arity ? byParam_[i] : following_;
      const Word length = elementOf(data, Type::U32);
      data = data.subspan(sizeof(std::uint32_t));
      pointee = data.first(std::min<std::size_t>(length, data.size()));
      data = data.subspan(pointee.size());
    }
  }

  std::array<Bytes, kMaxParams> byParam_{};
  Bytes following_;
};

inline void appendPointee(Buffer& data, Bytes pointee) {
  const auto length = static_cast<std::uint32_t>(pointee.size());
  const Bytes prefix = bytesOf(std::span(&length, 1));
  data.insert(data.end(), prefix.begin(), prefix.end());
  data.insert(data.end(), pointee.begin(), pointee.end());
}

}  // namespace hsareplay::trace
