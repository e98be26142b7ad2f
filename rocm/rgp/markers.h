// The markers by which a driver tells RGP what its commands are. Each is a few 32-bit words, whose lowest
// four bits give its kind, and whose length follows from that.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "rocm/rgp/file_layout.h"

namespace hsareplay::rgp {

enum class EventType : U32 {
  Kernel,
  Scheduler,
  CopyBuffer,
  CopyImageToBuffer,
  CopyBufferToImage,
  FillBuffer,
  CopyImage,
  FillImage,
};

// By the kernel's symbol: the runtime's own kernels stand for the commands that they carry out.
EventType eventTypeOf(std::string_view kernel);

enum class BarrierReason : U32 {
  MemoryDependency = 0xc0000000,
  SignalSubmit = 0xc0000002,
  Unknown = 0xffffffff
};

// What a barrier did. The first five are stalls, and the rest cache operations.
enum BarrierOperation : U32 {
  kComputePartialFlush = 1 << 3,
  kInvalidateVectorCache = 1 << 6,
  kInvalidateScalarCache = 1 << 8,
  kFlushL2 = 1 << 9,
  kInvalidateL2 = 1 << 10,
};

struct Marker {
  enum Kind : std::uint8_t { Event = 0, BarrierStart = 3, BarrierEnd = 4, UserEvent = 5, Bind = 12 };
  enum class UserType : U32 { Trigger, Pop, Push, ObjectName };
  static constexpr std::size_t kLongestText = 4096;

  static Marker bind(U32 commandBuffer, U64 codeHash);
  static Marker userEvent(UserType type, std::string_view text);
  static Marker dispatch(U32 commandBuffer, U32 command, EventType type, const std::array<U32, 3>& groups);
  static Marker barrierStart(U32 commandBuffer, BarrierReason reason);
  static Marker barrierEnd(U32 commandBuffer, U32 operations);

  // The last takes all the rest if its kind is not known, or if it is cut short.
  static std::vector<Marker> split(std::span<const U32> words);

  Kind kind() const { return static_cast<Kind>(words.front() & 15); }
  // Whether the marker is of a known kind and has all its words. The accessors below require that.
  bool isWhole() const;

  U32 commandBuffer() const;
  U64 codeHash() const { return words[1] | U64{words[2]} << 32; }
  UserType userType() const { return static_cast<UserType>(words[0] >> 12 & 0xff); }
  std::string text() const;
  U32 command() const { return words[2]; }
  std::string eventName() const;
  std::span<const U32> groups() const { return std::span(words).subspan(3); }
  std::string reasonName() const;
  std::vector<std::string_view> operationNames() const;

  bool operator==(const Marker&) const = default;

  std::vector<U32> words;
};

}  // namespace hsareplay::rgp
