// The functions of OpenCL's dispatch table. Their slots and types come from cl_icd.h. To those, one line for
// each adds what C's types do not say: what a number means, and how much lies behind a pointer.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
// The first declaration of the layer's entry points settles their visibility.
#pragma GCC visibility push(default)
#include <CL/cl_layer.h>
#pragma GCC visibility pop

#include <array>
#include <span>
#include <string_view>

#include "rocm/api/entries.h"

namespace hsareplay::agents::opencl {

enum class Kind : std::uint8_t {
  None,
  // The order of the three groups matters: code compares a kind with Number, Text and StatusOut. First,
  // values.
  Handle,
  Image,
  Pointer,
  Number,
  ByteCount,  // Of a transfer.
  Bool,
  Name,  // An enumerated constant.
  Status,
  EventStatus,
  DeviceType,
  QueueFlags,
  MemFlags,
  MapFlags,
  MigrationFlags,
  // Pointers to input.
  Text,
  Handles,    // As many as the parameter before says.
  Value,      // As many bytes as the parameter before says.
  Pattern,    // As many bytes as the parameter after says.
  Origin,     // Three sizes.
  Extent,     // Three sizes, of a transfer.
  WorkSizes,  // One for each of the kernel's dimensions.
  Properties,
  Partition,
  ImageFormat,
  ImageShape,
  BufferRegion,
  // Pointers to output.
  StatusOut,
  CountOut,  // 32 bits.
  SizeOut,   // 64 bits.
  EventOut,
  HandlesOut,  // Between its capacity and a CountOut.
  InfoOut,     // Between its capacity and a SizeOut.
};

inline constexpr std::size_t kMostParameters = 14;
inline constexpr std::size_t kSlots = sizeof(cl_icd_dispatch) / sizeof(void*);

// Signed values are sign-extended.
using Args = std::array<Word, kMostParameters>;
using Table = std::array<void*, kSlots>;

#define HSAREPLAY_CL_SLOT(name) (offsetof(cl_icd_dispatch, name) / sizeof(void*))

struct Function {
  static constexpr std::size_t kAbsent = kMostParameters;

  std::string_view name;
  std::size_t slot;
  Kind result;
  std::array<Kind, kMostParameters> kinds;  // None after the last.
  Word (*invoke)(void* entry, const Args& args);

  // Of the first parameter of that kind.
  std::size_t indexOf(Kind kind) const;
  bool has(Kind kind) const { return indexOf(kind) != kAbsent; }
};

// All but Direct3D's, which have no types on Linux.
std::span<const Function> allFunctions();

// Where all wrappers lead. The agent defines it.
Word intercept(const Function& function, const Args& args);

// `next` with a wrapper in place of each entry that is not null.
Table wrap(const Table& next);

template <class T>
T as(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

}  // namespace hsareplay::agents::opencl
