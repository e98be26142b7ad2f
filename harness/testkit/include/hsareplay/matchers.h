// GoogleMock matchers for what ran, for live objects, and for signals.
#pragma once

#include <gmock/gmock.h>

#include "hsareplay/rig.h"

namespace hsareplay::kit {

// NOLINTBEGIN(readability-identifier-naming): matchers are named as GoogleMock's are.

// ---- Of Work.

inline ::testing::Matcher<const Work&> IsA(Work::Kind kind) {
  return ::testing::Field("kind", &Work::kind, kind);
}
inline ::testing::Matcher<const Work&> IsBarrier() {
  return ::testing::AnyOf(IsA(Work::Kind::BarrierAnd), IsA(Work::Kind::BarrierOr));
}
inline ::testing::Matcher<const Work&> IsDispatchOf(const ::testing::Matcher<const std::string&>& kernel) {
  return ::testing::AllOf(IsA(Work::Kind::Dispatch), ::testing::Field("kernel", &Work::kernel, kernel));
}
inline ::testing::Matcher<const Work&> IsCopyOf(const ::testing::Matcher<std::uint64_t>& bytes) {
  return ::testing::AllOf(IsA(Work::Kind::Copy), ::testing::Field("bytes", &Work::bytes, bytes));
}
inline ::testing::Matcher<const Work&> HasGrid(std::uint32_t x, std::uint32_t y = 1, std::uint32_t z = 1) {
  return ::testing::Field("grid", &Work::grid, ::testing::ElementsAre(x, y, z));
}
inline ::testing::Matcher<const Work&> IsOn(const hsa_queue_t* queue) {
  return ::testing::Field("queue", &Work::queue, queue);
}
inline ::testing::Matcher<const Work&> IsAddedByTool() {
  return ::testing::Field("origin", &Work::origin, Work::Origin::Tool);
}
inline ::testing::Matcher<const Work&> Completes(hsa_signal_t signal) {
  return ::testing::Field("completion", &Work::completion, signal.handle);
}
inline ::testing::Matcher<const Work&> DependsOn(hsa_signal_t signal) {
  return ::testing::Field("dependencies", &Work::dependencies, ::testing::Contains(signal.handle));
}

// ---- Of a LiveObject.

inline ::testing::Matcher<const LiveObject&> IsSignal() {
  return ::testing::Field("kind", &LiveObject::kind, LiveObject::Kind::Signal);
}
inline ::testing::Matcher<const LiveObject&> IsQueue() {
  return ::testing::Field("kind", &LiveObject::kind, LiveObject::Kind::Queue);
}
inline ::testing::Matcher<const LiveObject&> IsMemory(
    const ::testing::Matcher<std::uint64_t>& bytes = ::testing::_) {
  return ::testing::AllOf(::testing::Field("kind", &LiveObject::kind, LiveObject::Kind::Memory),
                          ::testing::Field("bytes", &LiveObject::bytes, bytes));
}
inline ::testing::Matcher<const LiveObject&> IsMadeByTool() {
  return ::testing::Field("origin", &LiveObject::origin, Work::Origin::Tool);
}
inline ::testing::Matcher<const LiveObject&> IsMadeByProgram() {
  return ::testing::Field("origin", &LiveObject::origin, Work::Origin::Program);
}

// ---- Of liveObjects().

inline ::testing::Matcher<const std::vector<LiveObject>&> HasNoneOfTool(
    const ::testing::Matcher<const LiveObject&>& which = ::testing::_) {
  return ::testing::Not(::testing::Contains(::testing::AllOf(IsMadeByTool(), which)));
}
inline ::testing::Matcher<const std::vector<LiveObject>&> HasNoneOfProgram(
    const ::testing::Matcher<const LiveObject&>& which = ::testing::_) {
  return ::testing::Not(::testing::Contains(::testing::AllOf(IsMadeByProgram(), which)));
}

// ---- Of a signal, an agent or any other handle, none of which has an operator==.

template <class Handle>
::testing::Matcher<Handle> IsHandle(Handle expected) {
  return ::testing::Field("handle", &Handle::handle, expected.handle);
}

inline ::testing::Matcher<hsa_signal_t> HasValue(const ::testing::Matcher<hsa_signal_value_t>& value) {
  return ::testing::ResultOf([](hsa_signal_t signal) { return hsa_signal_load_relaxed(signal); }, value);
}

// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::kit
