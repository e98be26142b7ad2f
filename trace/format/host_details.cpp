#include "trace/format/host_details.h"

namespace hsareplay::trace {
namespace {

constexpr std::pair<fb::Wait, HostWait> kStoredWaits[] = {
    {fb::Wait::Running, HostWait::Spin},        {fb::Wait::SystemCall, HostWait::Kernel},
    {fb::Wait::Sleep, HostWait::Sleep},         {fb::Wait::Futex, HostWait::Futex},
    {fb::Wait::Mutex, HostWait::Mutex},         {fb::Wait::ReadWriteLock, HostWait::ReadWriteLock},
    {fb::Wait::Once, HostWait::Once},           {fb::Wait::Condition, HostWait::Condition},
    {fb::Wait::Semaphore, HostWait::Semaphore}, {fb::Wait::Barrier, HostWait::Barrier},
    {fb::Wait::Join, HostWait::Join},           {fb::Wait::InterpreterLock, HostWait::Mutex}};

}  // namespace

StoredFrames stored(std::span<const Symbolizer::SourceFrame> frames) {
  StoredFrames all;
  for (const auto& [function, line] : frames) {
    fb::SourceFrameT& frame = *all.emplace_back(std::make_unique<fb::SourceFrameT>());
    frame.function = function;
    frame.file = line.file;
    frame.line = static_cast<std::uint32_t>(line.number);
  }
  return all;
}

std::vector<Symbolizer::SourceFrame> framesIn(const StoredFrames& frames) {
  std::vector<Symbolizer::SourceFrame> all;
  for (const auto& frame : frames) all.push_back({frame->function, {frame->file, frame->line}});
  return all;
}

fb::PlaceT stored(const Place& place) {
  fb::PlaceT detail;
  detail.address = place.address;
  detail.file = place.module;
  detail.build_id = place.buildId;
  detail.offset = place.offset;
  detail.frames = stored(place.sources);
  return detail;
}

Place placeIn(const fb::PlaceT& place) {
  return {place.address, place.file, place.build_id, place.offset, framesIn(place.frames)};
}

fb::Wait stored(HostWait wait) {
  const auto* found = std::ranges::find(kStoredWaits, wait, &std::pair<fb::Wait, HostWait>::second);
  return found != std::end(kStoredWaits) ? found->first : fb::Wait::SystemCall;
}

HostWait waitIn(fb::Wait wait) {
  const auto* found = std::ranges::find(kStoredWaits, wait, &std::pair<fb::Wait, HostWait>::first);
  return found != std::end(kStoredWaits) ? found->second : HostWait::Kernel;
}

const fb::ThreadStackT* endOfHolders(const fb::StacksT& stacks, const fb::ThreadStackT& thread) {
  const fb::ThreadStackT* end = &thread;
  for (std::size_t steps = 0; end->holder != 0 && !end->timed; ++steps) {
    const auto holder =
        std::ranges::find(stacks.threads, end->holder, [](const auto& one) { return one->tid; });
    if (holder == stacks.threads.end() || steps == stacks.threads.size()) return nullptr;
    end = holder->get();
  }
  return end;
}

}  // namespace hsareplay::trace
