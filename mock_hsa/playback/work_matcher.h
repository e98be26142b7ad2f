// Finds the recorded work that a live launch or copy stands for.
//
// A lane is the work that one thread submits to one stream, in order. If all work came from the main thread,
// streams have the same numbers in every run, and live work must be the next of its stream's lane.
//
// Threads have no such numbers: they start in any order, and a pool hands tasks to any of them. A live lane
// then follows the recorded lane that it fits, and changes to another where the evidence says so: the values
// that it sends, or a buffer that another thread has handed over. Work that is alike must come as often as it
// was recorded. A change of lane may also be a fault of the program's, so it is remembered, and blamed if the
// counts go wrong.
#pragma once

#include <list>
#include <variant>

#include "mock_hsa/playback/work_comparison.h"

namespace hsareplay::mock {

// Where a live program did something else than its recording.
struct Departure {
  std::optional<LiveWork> live;            // Nothing if the program has ended.
  const RecordedWork* recorded = nullptr;  // Null if the recording has no more.
  std::optional<Word> pointer{};           // The place of one that leads elsewhere.
  bool isOnOtherStream = false;
};

class WorkMatcher {
 public:
  // The live buffer for each recorded one that the work's results name. 0 where there is none.
  using Buffers = std::unordered_map<Word, Word>;
  struct Match {
    const RecordedWork* work = nullptr;
    Buffers buffers{};
    bool isGuess = false;       // Other recorded work fits as well, and may have other results.
    bool hasOwnInputs = false;  // No other thread launches kernels on them.
    bool isOutOfOrder = false;  // Its results may depend on the order of threads, which has changed.
    bool isUnambiguous = true;  // Each pointer certainly leads into the counterpart of its recorded buffer.
    bool isOfSeveralThreads = false;  // Several threads launch kernels on some buffer that it changes.
  };

  WorkMatcher(const std::list<RecordedProcess>& recorded, const BufferCatalogue& liveBuffers,
              bool knowsStreams);

  bool isInOrder() const { return isInOrder_; }
  // Whether two lanes send the same, and get different results.
  bool hasLookalikes() const { return hasLookalikes_; }
  const BufferPairs& pairs() const { return ofAll_.latest; }
  // The values of a match may differ.
  std::variant<Match, Departure> match(const LiveWork& live);
  // For a program that ends.
  std::optional<Departure> firstMissing() const;
  // An earlier departure that was let pass, and that explains this one. Null if there is none.
  const Departure* causeOf(const Departure& departure) const;

 private:
  struct Lane;
  struct Step {
    const RecordedWork* work = nullptr;
    Lane* lane = nullptr;
    std::size_t position = 0;
    Word history = 0;  // A hash of the lane up to here, results included.
    bool isTaken = false;
  };
  // Steps in order, of which those that are taken are dropped as they come first.
  struct Steps {
    Step* firstFree();

    std::vector<Step*> all;
    std::size_t next = 0;
  };
  struct Lane {
    std::deque<Step> steps;
    Steps free;
    std::vector<Word> buffers;  // In the order of their first use.
    std::unordered_map<Word, Steps> byContents;
  };
  struct Pairings {
    BufferPairs firm;
    BufferPairs latest;
  };
  // Where a follower was before it took work that the recording has once, and that it did not expect.
  struct Detour {
    Lane* lane = nullptr;
    std::size_t position = 0;
    bool isFromStart = false;
    Pairings pairings;
  };
  struct Follower {
    Step* next() const {
      return lane != nullptr && position < lane->steps.size() ? &lane->steps[position] : nullptr;
    }

    std::uint32_t thread = 0;
    bool isOfMainThread = false;
    Lane* lane = nullptr;
    std::size_t position = 0;
    bool isFromStart = false;  // It has taken every step of the lane before `position`.

    Pairings pairings;
    bool isGuessing = false;  // Nothing has spoken for its lane since it changed to it.
    std::optional<Detour> detour;
    std::deque<Word> past;     // The contents of its latest work, last first.
    std::set<Word> wasHanded;  // Recorded buffers, while it is from the start.
  };
  // The steps that have one shape and one set of values.
  struct Alike {
    Word recorded = 0;
    Word left = 0;
  };
  // The steps of all threads on one buffer.
  struct BufferHistory {
    std::vector<const Step*> steps;
    std::size_t followed = 0;
    bool isLeft = false;  // The live run has taken them in another order.
  };
  struct LaneChange {
    Departure departure;
    const Step* passed = nullptr;  // The step that was expected, if any.
    bool isSkip = false;           // The thread went on with the step after that one.
  };
  struct LastUse {
    Word recorded = 0;
    const Follower* follower = nullptr;
  };
  struct Candidate;

  static Word contentsOf(const fb::WorkT& work);
  // Whether the step before it is not alike.
  static bool startsRun(const Step& step);
  // The contents together with the buffers.
  static Word actionOf(const fb::WorkT& work);
  void indexBuffers();
  void index();
  Step* nextInGraph(Step* next, const LiveWork& live, const BufferPairs& known, bool poolsMayDiffer) const;
  std::variant<Match, Departure> matchInOrder(const LiveWork& live);
  std::variant<Match, Departure> matchByEvidence(const LiveWork& live);
  std::optional<Candidate> weigh(Step& step, const Follower& follower, const LiveWork& live, bool isNext);
  std::vector<Step*> candidatesFor(const Follower& follower, const LiveWork& live);
  std::optional<Candidate> bestFor(const Follower& follower, const LiveWork& live, Step* next);
  Word handedOver(Word liveBuffer, const Follower& follower) const;

  Word likelyPairOf(Word liveBuffer, const Follower& follower) const;
  Word inputsOf(const Step& step) const;
  const Step& inOrderOfBuffers(const Step& step);
  void returnFromDetour(Follower& follower, const LiveWork& live) const;
  void changeLane(Follower& follower, const LiveWork& live, Step& step);
  static bool continuesTwin(const Follower& follower, const Step& step);
  void changeToTwin(Follower& follower, Lane& twin);
  Departure departureOf(const Follower& follower, const LiveWork& live);
  Match take(Step& step, const RecordedWork& source, const PointerComparison& pointers, Pairings& pairings,
             const Follower* follower);
  bool isCounterpart(const RecordedWork& work, const PointerComparison::Pair& pair) const;

  const std::list<RecordedProcess>& recorded_;
  const BufferCatalogue& liveBuffers_;
  const bool knowsStreams_;
  bool isInOrder_ = true;
  bool hasLookalikes_ = false;
  std::map<std::tuple<const RecordedProcess*, std::uint32_t, std::int32_t>, Lane*> laneByOwner_;
  std::deque<Lane> lanes_;
  Steps all_;
  std::unordered_map<Word, Steps> byBufferAndContents_;
  std::unordered_map<Word, Alike> alike_;  // By contentsOf.
  std::map<std::pair<std::uint32_t, std::int32_t>, Follower> followers_;
  std::unordered_map<Word, BufferHistory>
      histories_;                    // Of the buffers that several threads launch kernels on.
  std::set<Word> sharedWork_;        // By actionOf: work with results that several threads do.
  std::set<Word> ofSeveralThreads_;  // Recorded buffers.
  Pairings ofAll_;
  std::unordered_map<Word, LastUse> lastUses_;  // By live buffer.
  std::list<LaneChange> passedOver_;
  // By live buffer: its first use, if the program had allocated the two in another order.
  std::unordered_map<Word, Departure> oddPairs_;
};

}  // namespace hsareplay::mock
