#include "protocol/hang_snapshot.h"

#include <fmt/core.h>

#include "os/text/printable.h"

namespace hsareplay::protocol {

std::string nameOf(const HangSnapshot::Work& work, std::string_view queue) {
  const std::string_view owner = work.label.origin == trace::Origin::Tool      ? "the tool's "
                                 : work.label.origin == trace::Origin::Runtime ? "the runtime's "
                                                                               : "";
  if (work.queue == 0) return fmt::format("{}copy#{}", owner, work.label.index);
  std::string place = work.label.part == 0
                          ? fmt::format("{}[{}]", queue, work.label.index)
                          : fmt::format("{}[{}.{}]", queue, work.label.index, work.label.part);
  if (work.state == HangSnapshot::Work::State::Unpublished) return place;
  if (work.kernel.empty()) return fmt::format("{} ({}{})", place, owner, work.packet.typeName());
  return fmt::format("{} ({}kernel {})", place, owner, inQuotes(demangle(work.kernel)));
}

std::set<Word> HangSnapshot::awaitedSignals() const {
  std::set<Word> handles;
  for (const Thread& thread : threads) {
    for (const Awaited& awaited : thread.signals) handles.insert(awaited.signal);
  }
  for (const Handler& handler : handlers) handles.insert(handler.awaited.signal);
  for (const Work& one : work) handles.insert(one.blockers.begin(), one.blockers.end());
  return handles;
}

std::set<Word> HangSnapshot::orphanedSignals() const {
  std::set<Word> orphans = awaitedSignals();
  for (const Work& one : work) {
    orphans.erase(one.completion);
    orphans.erase(one.label.originalCompletion);
  }
  return orphans;
}

const HangSnapshot::Work* HangSnapshot::rivalOf(const Work& one) const {
  const auto found = std::ranges::find_if(work, [&](const Work& other) {
    return &other != &one && other.queue == one.queue && other.label.index == one.rival &&
           other.packet.isDispatch();
  });
  return found != work.end() ? &*found : nullptr;
}

}  // namespace hsareplay::protocol
