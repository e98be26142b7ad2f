// Waits for a value in memory, and the queued work that would write it.
#include <fmt/core.h>

#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {
namespace {

// A rival that is listed before its queue's head is taken to have finished.
bool isStillToRun(const protocol::HangSnapshot::Work& work, const protocol::HangSnapshot::Work* head) {
  using State = protocol::HangSnapshot::Work::State;
  return work.state != State::Withheld && (work.state != State::Behind || (head != nullptr && head < &work));
}

}  // namespace

// Only the place's address and size matter. Without a place, nothing is known of what is awaited.
bool GraphBuilder::edgesToWriters(const std::optional<ValueWait>& place,
                                  const std::function<bool(Word)>& accepts, bool guessesUnknown,
                                  const Why& why) {
  enum Certainty : std::uint8_t { kWritesValue, kWritesPlace, kUnknownArguments, kNoWriter };
  constexpr const char* kClauses[] = {
      ", and that work would write the value", ", and that work would write to the same memory",
      ", and that kernel writes a value; without the kernels' arguments, it is taken to be the awaited one"};
  const auto certaintyOf = [&](const Work& work) {
    if (!place || !work.writes)
      return guessesUnknown && work.kernel == kStreamWriteKernel ? kUnknownArguments : kNoWriter;
    const ValueWrite& write = *work.writes;
    if (!write.touches(place->address, place->bytes)) return kNoWriter;
    if (!write.value || write.address != place->address) return kWritesPlace;
    if (!accepts(*write.value)) return kNoWriter;
    return write.bytes >= place->bytes ? kWritesValue : kWritesPlace;
  };
  for (const Certainty certainty : {kWritesValue, kWritesPlace, kUnknownArguments}) {
    std::set<std::pair<Word, Word>> lanes;
    for (const Work& work : snapshot_.work) {
      if (lanes.size() == kMostCandidates || certaintyOf(work) != certainty ||
          !isStillToRun(work, index_.headOf(work.queue, work.engine)) ||
          !lanes.insert({work.queue, work.engine}).second)
        continue;
      Why because = why;
      because.reason += kClauses[certainty];
      because.inferred = why.inferred || certainty != kWritesValue;
      edge(&work, std::move(because));
    }
    if (!lanes.empty()) return true;
  }
  return false;
}

void GraphBuilder::expandValueWait(const Work& work) {
  const std::optional<ValueWait>& wait = work.awaits;
  const std::string rival = clauseOnRival(work);
  Why why{.reason = wait ? fmt::format("it waits for the value {} in the memory at {:#x}", wait->value,
                                       wait->address)
                         : "it waits for a value in memory",
          .origin = work.label.origin,
          .history = rival,
          .inferred = !wait || !rival.empty()};
  const auto accepts = [&](Word value) { return wait && wait->accepts(value); };
  // A process that shares memory mostly writes its values for others, and waits for theirs.
  const bool isShared = isRccls(work) || !sharedKeysAwaitedBy(snapshot_, work).empty();
  if (edgesToWriters(wait, accepts, !isShared, why)) return;
  if (isShared) {
    why.reason += wait ? ", which is shared, and no work of this process would write it"
                       : ", and this process shares memory with others";
    why.inferred = true;
    return end(Cause::Unsatisfiable, kAnotherProcess, std::move(why));
  }
  why.reason += wait ? ", and no packet or copy that is queued would write it"
                     : ", and no kernel that is queued is known to write one";
  why.reason += std::exchange(why.history, {});
  why.inferred = why.inferred || work.state == Work::State::Presumed;
  nobody(std::move(why));
}

bool GraphBuilder::edgesToWritersOf(const Signal& signal, const Why& why) {
  if (!signal.alive || !signal.exposed) return false;
  std::vector<AqlPacket> barriers;
  for (const Work& work : snapshot_.work) {
    if (std::ranges::count(work.blockers, signal.handle) > 0) barriers.push_back(work.packet);
  }
  const auto accepts = [&](Word value) {
    const auto ends = [&](const HangSnapshot::Awaited& one) {
      return one.signal == signal.handle && holds(one.condition, asSigned(value), one.operand);
    };
    return std::ranges::any_of(barriers,
                               [&](const AqlPacket& one) { return one.accepts(asSigned(value)); }) ||
           std::ranges::any_of(snapshot_.threads,
                               [&](const Thread& one) { return std::ranges::any_of(one.signals, ends); });
  };
  return edgesToWriters(ValueWait{valueAddressOf(signal.handle), sizeof(Word)}, accepts,
                        std::ranges::any_of(barriers, &AqlPacket::isBarrierValue), why);
}

}  // namespace hsareplay::diagnosis
