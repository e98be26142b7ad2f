#include "trace/ring/ring_merger.h"

#include <hsa/hsa.h>

#include <algorithm>

#include "os/error.h"
#include "trace/format/detail.h"

namespace hsareplay::trace {
namespace {

// A poll that lasts longer is written out. At most 50 a second do, which costs next to nothing.
constexpr Nanoseconds kPatience = 20'000'000;

// The record at `position`, in place unless it wraps around the ring's end.
std::span<const Word> recordAt(const RingView& ring, Word position, std::vector<Word>& spare) {
  const RecordHeader header{ring.at(position)};
  const std::size_t size = header.totalWords();
  if (size > ring.end - position || header.origin() > Origin::Runtime ||
      !isWellFormed(header.kind(), header.function(), header.words()))
    throw Error("a ring holds a malformed record");
  const Word offset = position & ring.mask;
  if (size - 1 <= ring.mask - offset) return {ring.words + offset, size};
  spare.resize(size);
  for (std::size_t i = 0; i < size; ++i) spare[i] = ring.at(position + i);
  return spare;
}

bool equalButForTime(std::span<const Word> a, std::span<const Word> b) {
  return a.size() == b.size() && a[0] == b[0] &&
         std::ranges::equal(a.subspan(RecordHeader::kWords), b.subspan(RecordHeader::kWords));
}

Word nextTicks(const RingView& ring) {
  return ring.end - ring.position >= RecordHeader::kWords ? ring.at(ring.position + 1)
                                                          : RingMerger::kEverything;
}

bool readsClock(const Event& entry) {
  return entry.function == FunctionId::hsa_system_get_info && entry.words[0] == HSA_SYSTEM_INFO_TIMESTAMP;
}

// False if there is no room.
bool hold(std::vector<Word>& held, const Event& event) {
  const RecordHeader header = RecordHeader::of(event.kind, event.origin, event.tap, event.function,
                                               event.thread, event.words.size(), event.data.size());
  const std::size_t end = held.size() + header.totalWords();
  if (end > JournalEntry::kMostHeldWords) return false;
  held.insert(held.end(), {header.bits, event.time});
  held.insert(held.end(), event.words.begin(), event.words.end());
  const std::size_t data = held.size();
  held.resize(end);
  std::ranges::copy(event.data, reinterpret_cast<std::uint8_t*>(held.data() + data));
  return true;
}

}  // namespace

void RingMerger::append(const Event& event) {
  writer_.append(event);
  if (holdsAll_) holdsAll_ = hold(held_, event);
}

void RingMerger::insert(const Event& event) {
  append(event);
  if (observer_) observer_(event);
}

std::optional<std::vector<Word>> RingMerger::held() const {
  if (!holdsAll_) return std::nullopt;
  std::vector<Word> all = held_;
  std::array<Word, kMaxWords> words{};
  for (const auto& run : runs_) {
    for (const Poll& poll : std::span(run->polls).first(run->size)) {
      if (poll.repeats > 0 && !hold(all, countOf(poll, words))) return std::nullopt;
    }
  }
  return all;
}

void RingMerger::forgetHeld() {
  held_.clear();
  holdsAll_ = true;
}

void RingMerger::restore(std::span<const Word> held) {
  for (RingView view{held.data(), ~Word{0}, 0, held.size()}; view.position < view.end;) {
    const std::span record = recordAt(view, view.position, unwrapped_);
    Event event = eventOf(record);
    event.time = record[1];
    if (event.kind == Kind::Detail && !isValidDetail(event.data))
      throw Error("its journal holds a malformed detail");
    writer_.append(event);
    view.position += record.size();
  }
}

Event RingMerger::eventOf(std::span<const Word> record) const {
  const RecordHeader header{record[0]};
  const std::span payload = record.subspan(RecordHeader::kWords);
  return {.kind = header.kind(),
          .origin = header.origin(),
          .tap = header.tap(),
          .function = header.function(),
          .thread = header.thread(),
          .time = clock_.toNanoseconds(record[1]) & keptBits_,
          .words = payload.first(header.words()),
          .data = bytesOf(payload.subspan(header.words())).first(header.dataBytes())};
}

void RingMerger::merge(std::span<RingView> rings, Word cutoff, bool patient) {
  while (runs_.size() < rings.size()) runs_.push_back(std::make_unique<Run>());
  using Next = std::pair<Word, std::size_t>;
  std::vector<Next> heap;
  for (std::size_t i = 0; i < rings.size(); ++i) {
    if (nextTicks(rings[i]) < cutoff) heap.emplace_back(nextTicks(rings[i]), i);
  }
  std::ranges::make_heap(heap, std::greater{});
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, std::greater{});
    const std::size_t index = heap.back().second;
    heap.pop_back();
    RingView& ring = rings[index];
    const Word until = heap.empty() ? cutoff : heap.front().first;
    do {
      if (!step(ring, *runs_[index], cutoff, patient)) return;
    } while (nextTicks(ring) < until);
    if (nextTicks(ring) < cutoff) {
      heap.emplace_back(nextTicks(ring), index);
      std::ranges::push_heap(heap, std::greater{});
    }
  }
}

bool RingMerger::step(RingView& ring, Run& run, Word cutoff, bool patient) {
  const std::span record = recordAt(ring, ring.position, unwrapped_);
  const Event event = eventOf(record);
  const Role role = event.function == FunctionId::None ? Role::Action : describe(event.function).role;
  Poll* const answered = std::exchange(run.awaitingExit, nullptr);

  const bool opens = event.kind == Kind::Enter;
  if (opens && (canRepeat(role) || (run.hasRepeated && readsClock(event)))) {
    const Match match = canRepeat(role) ? countIfRepeated(ring, run, record) : skipClockReading(ring, record);
    if (match == Match::Repeated) return true;
    if (match == Match::TooEarlyToTell && patient && clock_.toNanoseconds(cutoff) - event.time < kPatience)
      return false;
    if (canRepeat(role)) remember(run, record);
  } else if (event.kind == Kind::Return && canRepeat(role)) {
    const Event entry = answered != nullptr ? eventOf(answered->entry) : Event{};
    if (entry.function == event.function && wasPoll(describe(event.function), entry.words, resultOf(event))) {
      answered->exit.assign(record.begin(), record.end());
    } else if (!isPoll(role)) {
      if (!entry.words.empty()) noteWrite(entry.words[0]);
      endRun(run);
    }
  } else if (role != Role::Query && !isSpan(event.kind)) {
    endRun(run);
    if (opens && writesSignal(role)) noteWrite(event.words[0]);
  }
  if (event.kind == Kind::Detail && !isValidDetail(event.data))
    throw Error("a ring holds a malformed detail");
  append(event);
  if (observer_) observer_(event);
  ring.position += record.size();
  return true;
}

Word RingMerger::writesRelevantTo(std::span<const Word> entry) {
  const Role role = describe(RecordHeader{entry[0]}.function()).role;
  if (waitsForSeveral(role)) return allWrites_;
  return readsSignal(role) || writesSignal(role) ? writesTo(entry[RecordHeader::kWords]) : 0;
}

RingMerger::Match RingMerger::countIfRepeated(RingView& ring, Run& run, std::span<const Word> record) {
  for (Poll& poll : std::span(run.polls).first(run.size)) {
    if (!equalButForTime(poll.entry, record)) continue;
    if (poll.exit.empty() || poll.writesSeen != writesRelevantTo(record)) return Match::Different;
    const Word exitPosition = ring.position + record.size();
    if (exitPosition == ring.end) return Match::TooEarlyToTell;
    const std::span exit = recordAt(ring, exitPosition, unwrappedExit_);
    if (!equalButForTime(poll.exit, exit)) return Match::Different;
    ++poll.repeats;
    run.hasRepeated = true;
    poll.lastTicks = exit[1];
    ring.position = exitPosition + exit.size();
    return Match::Repeated;
  }
  return Match::Different;
}

// A loop of polls with a deadline reads the clock each time. No two readings are equal, so they are left out.
RingMerger::Match RingMerger::skipClockReading(RingView& ring, std::span<const Word> record) {
  const Word exitPosition = ring.position + record.size();
  if (exitPosition == ring.end) return Match::TooEarlyToTell;
  const std::span exit = recordAt(ring, exitPosition, unwrappedExit_);
  if (RecordHeader{exit[0]}.kind() != Kind::Return) return Match::Different;
  ring.position = exitPosition + exit.size();
  return Match::Repeated;
}

void RingMerger::remember(Run& run, std::span<const Word> record) {
  const std::span polls = std::span(run.polls).first(run.size);
  const auto same =
      std::ranges::find_if(polls, [&](const Poll& poll) { return equalButForTime(poll.entry, record); });
  if (same == polls.end() && run.size == Run::kMaxPolls) endRun(run);
  Poll& poll = same != polls.end() ? *same : run.polls[run.size++];
  flush(poll);
  poll.entry.assign(record.begin(), record.end());
  poll.exit.clear();
  poll.writesSeen = writesRelevantTo(record);
  run.awaitingExit = &poll;
}

Event RingMerger::countOf(const Poll& poll, std::array<Word, kMaxWords>& words) const {
  Event event = eventOf(poll.entry);
  words = {poll.repeats, clock_.toNanoseconds(poll.lastTicks), resultOf(eventOf(poll.exit))};
  std::ranges::copy(event.words, words.begin() + kRepeatPrefix);
  event.kind = Kind::Repeat;
  event.words = std::span(words).first(kRepeatPrefix + event.words.size());
  return event;
}

void RingMerger::flush(Poll& poll) {
  if (poll.repeats == 0) return;
  std::array<Word, kMaxWords> words{};
  append(countOf(poll, words));
  poll.repeats = 0;
}

void RingMerger::endRun(Run& run) {
  for (Poll& poll : std::span(run.polls).first(run.size)) flush(poll);
  run.size = 0;
  run.hasRepeated = false;
}

void RingMerger::flushCounts() {
  for (const auto& run : runs_) {
    for (Poll& poll : std::span(run->polls).first(run->size)) flush(poll);
  }
}

}  // namespace hsareplay::trace
