#include "replay/play/peers.h"

#include <thread>

#include "replay/plan/turn_order.h"
#include "rocm/stream_values.h"

namespace hsareplay::replay {
namespace {

using namespace std::chrono_literals;
using EntryKind = JobBoard::Entry::Kind;

// The longest pause between two looks, here and in the mock. Within this time, every other thread that has
// something to do has done it.
constexpr std::chrono::milliseconds kLongestPause = 5ms;
constexpr std::chrono::milliseconds kTimeToReact = 10 * kLongestPause;
// Unless the schedule has it nap, for up to a second at a time.
constexpr std::chrono::seconds kTimeAfterNaps = 20s;
// Each process turns its time stamps into nanoseconds by itself, so their clocks differ by microseconds.
constexpr Nanoseconds kClockError = 1'000'000;

Word nameOfTrace(const std::string& path) { return trace::keyOfShareName(bytesOf(path)); }

bool anyRead(const JobBoard::Place& place, auto predicate) {
  return std::ranges::any_of(std::span(place.reads).first(place.readCount), predicate);
}

// Whether the peer is held up by a read that has seen this very write, and only seems to have ended before
// it.
bool readsWriteOf(const JobBoard::Place& peer, const Step& writer) {
  const Access& access = writer.access;
  if (!access.object || !access.object->isPaired || !writesSignal(access.role)) return false;
  const Value before = peekAtSignal(*access.object);
  const Value after =
      asSigned(valueAfterWrite(access.role, asWord(before), asWord(access.operand), asWord(access.expected)));
  return anyRead(peer, [&](const JobBoard::Read& read) {
    return read.key == access.object->shareKey && read.ended == peer.reached &&
           !holds(read.condition, before, read.operand) && holds(read.condition, after, read.operand);
  });
}

}  // namespace

bool pollUntil(const std::function<bool()>& isOver, std::chrono::nanoseconds patience) {
  std::chrono::nanoseconds pause = 2us;
  for (std::chrono::nanoseconds waited{}; !isOver(); waited += pause) {
    if (waited >= patience) return false;
    pause = std::min<std::chrono::nanoseconds>(2 * pause, kLongestPause);
    std::this_thread::sleep_for(pause);
  }
  return true;
}

Value peekAtSignal(const Object& signal) {
  return __atomic_load_n(toPointer<const Value>(valueAddressOf(signal.live)), __ATOMIC_ACQUIRE);
}

void Peers::join(Survey& survey) {
  const ReplayOptions& options = survey.options;
  const fb::HeaderT& header = survey.summary.header;
  board_ = std::make_unique<JobBoard>(options.jobBoard);
  JobBoard::Place& own = board_->own();
  start_ = header.start_monotonic_ns;
  own.clock = header.clock_id;
  own.endOfLastWait = sharedTime(survey.endOfLastWait);
  own.hasKernels = survey.summary.dispatches > 0;
  own.isCut = header.first_event > 0;
  const bool takesPart = !survey.shares.empty() && !own.isCut;
  for (const auto& [key, use] : survey.shares) {
    if (takesPart) board_->append(use.isExported ? EntryKind::Exports : EntryKind::Imports, key);
    if (takesPart && use.isExposed) board_->append(EntryKind::Exposes, key);
    if (takesPart && use.endsAboveZero) board_->append(EntryKind::EndsAboveZero, key);
  }
  own.name = nameOfTrace(options.peers.at(options.process));
  if (takesPart) findPeers(survey, awaitOthers(options));
  if (!exist()) leave();
}

// Returns the places of this host's other engines. One whose trace is damaged never comes.
std::vector<std::uint32_t> Peers::awaitOthers(const ReplayOptions& options) {
  std::set<Word> names;
  for (const std::string& path : options.peers) names.insert(nameOfTrace(path));
  const auto isExpected = [&](const JobBoard::Place& place) { return names.contains(place.name); };
  pollUntil([&] { return std::ranges::count_if(board_->places(), isExpected) >= std::ssize(names); },
            kTimeAfterNaps);
  std::vector<std::uint32_t> present;
  for (std::uint32_t i = 0; i < board_->places().size(); ++i) {
    const JobBoard::Place& place = board_->places()[i];
    if (isExpected(place) && &place != &board_->own() && place.clock == board_->own().clock)
      present.push_back(i);
  }
  return present;
}

// A rank that is not stuck itself has no samples to show that its work never completed. A stuck peer's do, if
// no wait of either rank has ended since the work was submitted.
void Peers::holdUnseenWork(Survey& survey, const JobBoard::Entry& stuckPeers) const {
  const auto& work = survey.shares.at(stuckPeers.key).lastWork;
  if (work && !survey.summary.isStuck() &&
      sharedTime(work->second) > board_->places()[stuckPeers.place].endOfLastWait)
    survey.holds.byEvent[work->first] = true;
}

void Peers::findPeers(Survey& survey, const std::vector<std::uint32_t>& present) {
  struct Others {
    std::set<std::uint32_t> places;
    bool exports = false;
    bool exposes = false;
  };
  std::map<Word, Others> byKey;
  for (const JobBoard::Entry& entry : board_->news()) {
    if (!survey.shares.contains(entry.key) || !std::ranges::binary_search(present, entry.place)) continue;
    if (entry.kind == EntryKind::LiveName) liveNames_[entry.key] = entry.liveName;
    if (entry.kind == EntryKind::EndsAboveZero) holdUnseenWork(survey, entry);
    Others& others = byKey[entry.key];
    others.places.insert(entry.place);
    others.exports = others.exports || entry.kind == EntryKind::Exports;
    others.exposes = others.exposes || entry.kind == EntryKind::Exposes;
  }
  const auto placeAt = [&](std::uint32_t index) -> const JobBoard::Place& { return board_->places()[index]; };
  survey.lacksRanks = survey.summary.header.world_size > survey.options.peers.size() ||
                      std::ranges::any_of(present, &JobBoard::Place::isCut, placeAt);
  std::set<std::uint32_t> sharers;
  for (const auto& [key, others] : byKey) {
    Survey::ShareUse& use = survey.shares.at(key);
    use.isPaired = use.isExported || others.exports;
    if (!use.isPaired) continue;
    survey.hasPairedSignals = survey.hasPairedSignals || use.isSignal;
    sharers.insert(others.places.begin(), others.places.end());
    use.mayBeWrittenUnseen =
        !survey.options.altersDevice &&
        (survey.lacksRanks || use.isExposed || others.exposes || board_->own().hasKernels ||
         std::ranges::any_of(others.places, &JobBoard::Place::hasKernels, placeAt));
  }
  for (const std::uint32_t index : sharers) peers_.emplace_back().place = &placeAt(index);
  survey.hasPeers = exist();
}

void Peers::leave() {
  if (!board_) return;
  board_->own().readCount = 0;
  board_->own().reached = JobBoard::kEndOfTime;
}

void Peers::noteProgress(const Step* oldest, std::span<const Step* const> current) {
  JobBoard::Place& own = board_->own();
  std::size_t count = 0;
  for (const Step* step : current) {
    const Access& access = step->access;
    if (!access.object || !access.object->isPaired || !access.seen || count == own.reads.size()) continue;
    const auto [condition, operand] = access.awaited.value_or(std::pair{Condition::Equal, *access.seen});
    own.reads.at(count++) = {access.object->shareKey, condition, operand, sharedTime(step->began),
                             sharedTime(step->ended)};
  }
  own.readCount = count;
  own.reached =
      std::max(own.reached.load(), oldest != nullptr ? sharedTime(oldest->ended) : JobBoard::kEndOfTime);
}

bool Peers::haveReached(Nanoseconds time) const {
  return std::ranges::all_of(peers_,
                             [&](const Peer& peer) { return peer.place->reached >= sharedTime(time); });
}

bool Peers::awaitTime(Nanoseconds time, const Step* writer) {
  const JobBoard::Time wanted = sharedTime(time);
  ++waiting_;
  for (const Peer& peer : peers_) {
    const JobBoard::Place& place = *peer.place;
    const auto isOver = [&] { return place.reached >= wanted || place.reached == peer.givenUpAt; };
    for (JobBoard::Time before = place.reached; !pollUntil(isOver, kTimeToReact); before = place.reached) {
      if (writer != nullptr && place.reached == before && wanted - before < kClockError &&
          readsWriteOf(place, *writer))
        break;
    }
  }
  --waiting_;
  return haveReached(time);
}

// A read that overlapped the step may have seen the value which the step replaces.
void Peers::letPeersRead(const Step& step, const Object& signal) {
  const auto needsValue = [&](const Peer& peer) {
    return anyRead(*peer.place, [&](const JobBoard::Read& read) {
      return read.key == signal.shareKey && read.began <= sharedTime(step.ended) &&
             holds(read.condition, peekAtSignal(signal), read.operand);
    });
  };
  pollUntil([&] { return std::ranges::none_of(peers_, needsValue); }, kTimeAfterNaps);
  if (std::ranges::any_of(peers_, [](const Peer& peer) { return peer.place->hasWatchers.load(); }))
    std::this_thread::sleep_for(2 * kLongestPause);
}

void Peers::awaitTurn(const Step& step) {
  if (!exist()) return;
  awaitTime(step.began, &step);
  if (step.watchesPairedSignal) board_->own().hasWatchers = true;
  if (step.changesPairedSignal) letPeersRead(step, *step.changesPairedSignal);
}

void Peers::publish(Word key, const trace::ShareName& liveName) {
  if (exist()) return board_->append(EntryKind::LiveName, key, liveName);
  const std::lock_guard lock(mutex_);
  liveNames_[key] = liveName;
}

std::optional<trace::ShareName> Peers::liveNameOf(Word key) {
  const std::lock_guard lock(mutex_);
  for (const JobBoard::Entry& entry : exist() ? board_->news() : std::span<const JobBoard::Entry>()) {
    if (entry.kind == EntryKind::LiveName && board_->places()[entry.place].clock == board_->own().clock)
      liveNames_[entry.key] = entry.liveName;
  }
  const auto found = liveNames_.find(key);
  return found != liveNames_.end() ? std::optional(found->second) : std::nullopt;
}

// The peers' own remedies come first, and each takes a stall.
bool Peers::stopWaiting() {
  constexpr int kStallsForPeers = 3;
  if (waiting_ == 0) return false;
  JobBoard::Time reached = 0;
  for (const Peer& peer : peers_) reached += peer.place->reached;
  stalls_ = std::exchange(reachedAtStall_, reached) == reached ? stalls_ + 1 : 0;
  if (stalls_ < kStallsForPeers) return true;
  bool isNew = false;
  for (Peer& peer : peers_)
    isNew = peer.givenUpAt.exchange(peer.place->reached) != peer.place->reached || isNew;
  return isNew;
}

}  // namespace hsareplay::replay
