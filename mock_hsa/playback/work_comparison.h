// Whether a live launch or copy is the same as a recorded one.
#pragma once

#include "mock_hsa/playback/recorded_work.h"
#include "protocol/hang_snapshot.h"
#include "trace/results/work_reader.h"

namespace hsareplay::mock {

struct LiveWork : trace::SubmittedWork {
  protocol::CallSite site{};
  Word birthOrder = 0;  // Of its thread, as ProgramThreads gives it.
};

// The kind, the kernel and the sizes.
inline bool haveSameShape(const fb::WorkT& a, const fb::WorkT& b) {
  return a.kind == b.kind && a.kernel_hash == b.kernel_hash && a.shape == b.shape;
}

struct ValueDifference {
  // The offset into the arguments or the uploaded bytes, if the trace has enough to tell.
  std::optional<Word> offset;
};

// Compares the arguments, uploaded bytes or patterns of work with the same shape. Addresses do not count, and
// neither does what is evidently the padding of a structure.
std::optional<ValueDifference> differenceInValues(const fb::WorkT& recorded, const LiveWork& live);

// Visits the places at which either has a pointer, in order. One of the two may be null.
template <class Visitor>
void forEachPointerPair(const fb::WorkT& recorded, const fb::WorkT& live, Visitor visit) {
  std::span left = trace::pointersOf(recorded);
  std::span right = trace::pointersOf(live);
  while (!left.empty() || !right.empty()) {
    const bool takesLeft = right.empty() || (!left.empty() && left[0].place <= right[0].place);
    const bool takesRight = left.empty() || (!right.empty() && right[0].place <= left[0].place);
    visit(takesLeft ? left.data() : nullptr, takesRight ? right.data() : nullptr);
    left = left.subspan(takesLeft ? 1 : 0);
    right = right.subspan(takesRight ? 1 : 0);
  }
}

// Which live buffer stands for which recorded one. A buffer is paired at its first use, so an allocation that
// no work uses changes nothing.
class BufferPairs {
 public:
  // 0 if it has none.
  Word liveOf(Word recorded) const { return lookUp(liveOf_, recorded); }
  Word recordedOf(Word live) const { return lookUp(recordedOf_, live); }
  bool allows(Word recorded, Word live) const {
    const Word paired = liveOf(recorded);
    return paired == live || (paired == 0 && recordedOf(live) == 0);
  }
  // Ends any other pairing of the two.
  void pair(Word recorded, Word live);

 private:
  static Word lookUp(const std::unordered_map<Word, Word>& map, Word key) {
    const auto found = map.find(key);
    return found != map.end() ? found->second : 0;
  }

  std::unordered_map<Word, Word> liveOf_;
  std::unordered_map<Word, Word> recordedOf_;
};

struct PointerComparison {
  struct Pair {
    Word recorded = 0;
    Word live = 0;
    Word place = 0;
    bool isFirm = false;  // Later work has to agree.
  };

  std::vector<Pair> pairs;
  bool hasEnd = false;  // Some pointer may be the end of a buffer.
  // The first place whose buffers are paired with others, and the first whose offsets differ.
  std::optional<Word> otherBuffer;
  std::optional<Word> otherOffset;

  std::optional<Word> conflict() const { return otherBuffer ? otherBuffer : otherOffset; }
};

// With `poolsMayDiffer`, a runtime may have handed out its pooled buffers in another order.
PointerComparison comparePointers(const RecordedWork& recorded, const fb::WorkT& live,
                                  const BufferPairs& known, bool poolsMayDiffer);

}  // namespace hsareplay::mock
