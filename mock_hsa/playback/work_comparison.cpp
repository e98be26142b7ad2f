#include "mock_hsa/playback/work_comparison.h"

#include "mock_hsa/runtime/memory.h"

namespace hsareplay::mock {
namespace {

using trace::WorkPointer;

// Padding follows a shorter member, and holds what lay there before: often the upper half of an address, or
// noise. A number of eight bytes that changes so much seldom keeps its lowest byte.
bool differsInPaddingOnly(Word recorded, Word live, bool isInStructure) {
  const Word changed = recorded ^ live;
  const auto changedBytes = std::ranges::count_if(bytesOf<Word>({&changed, 1}), std::identity{});
  if (changedBytes > 4) return isInStructure && static_cast<std::uint8_t>(changed) == 0;
  return static_cast<std::uint32_t>(changed) == 0 &&
         (trace::looksLikeAddress(recorded) || trace::looksLikeAddress(live));
}

// A pointer, a structure or a small upload may hold an address that dangles. A plain number may only look
// like one.
bool mayDangleAt(const LiveWork& work, Word place) {
  if (!work.kernel || !work.kernel->metadata) return !work.form.sent.empty();
  return std::ranges::none_of(work.kernel->metadata->arguments, [&](const KernelArgument& argument) {
    return argument.offset == place && argument.size == sizeof(Word) && argument.kind == "by_value";
  });
}

bool arePointersAlike(const WorkPointer* recorded, const WorkPointer* live, const LiveWork& work) {
  if (recorded == nullptr || live == nullptr) return false;
  const bool mayDangle = mayDangleAt(work, live->place);
  if (!recorded->isForeign() || !live->isForeign())
    return mayDangle || recorded->isForeign() == live->isForeign();
  return mayDangle || recorded->offset == live->offset ||
         (work.kernel && differsInPaddingOnly(recorded->offset, live->offset, false)) ||
         isMapped(live->offset);
}

std::optional<ValueDifference> differenceInSent(const fb::WorkT& recorded, const LiveWork& live) {
  if (recorded.sent == live.form.sent) return std::nullopt;
  Buffer left = recorded.sent;
  Buffer right = live.form.sent;
  if (left.size() != right.size()) return ValueDifference{};
  const auto ignore = [&](Word offset, Word size) {
    if (offset < left.size())
      std::memcpy(&left[offset], &right[offset], std::min<Word>(size, left.size() - offset));
  };
  const Word start = live.kernel ? 0 : WorkPointer::kUploaded;
  forEachPointerPair(recorded, live.form, [&](const WorkPointer* a, const WorkPointer* b) {
    if (arePointersAlike(a, b, live) && a->place >= start) ignore(a->place - start, sizeof(Word));
  });
  // Bytes that are uploaded or that fill are judged as one argument.
  const std::vector<KernelArgument> arguments =
      live.kernel ? ownArgumentsOf(*live.kernel)
                  : std::vector<KernelArgument>{{.size = static_cast<std::uint32_t>(left.size())}};
  for (const KernelArgument& argument : arguments) {
    // An empty structure takes one byte, which holds anything. A bool is 0 or 1.
    if (live.kernel && argument.size == 1 && argument.offset < left.size() &&
        (left[argument.offset] | right[argument.offset]) > 1)
      ignore(argument.offset, 1);
    for (Word word = wordsFor(argument.offset); word < (Word{argument.offset} + argument.size) / sizeof(Word);
         ++word) {
      if (differsInPaddingOnly(elementOf(left, Type::U64, word), elementOf(right, Type::U64, word),
                               live.kernel && argument.size > sizeof(Word)))
        ignore(word * sizeof(Word), sizeof(Word));
    }
  }
  const auto first = std::ranges::mismatch(left, right).in1;
  return first != left.end() ? std::optional(ValueDifference{first - left.begin()}) : std::nullopt;
}

}  // namespace

std::optional<ValueDifference> differenceInValues(const fb::WorkT& recorded, const LiveWork& live) {
  if (recorded.values == 0 || live.form.values == 0) return std::nullopt;
  if (!recorded.sent.empty()) return differenceInSent(recorded, live);
  if (recorded.values != live.form.values) return ValueDifference{};
  // The hash leaves out what looks like an address.
  std::optional<ValueDifference> difference;
  forEachPointerPair(recorded, live.form, [&](const WorkPointer* a, const WorkPointer* b) {
    if (!difference && !arePointersAlike(a, b, live))
      difference = {(a != nullptr ? a : b)->place - (live.kernel ? 0 : WorkPointer::kUploaded)};
  });
  return difference;
}

void BufferPairs::pair(Word recorded, Word live) {
  if (liveOf(recorded) == live) return;
  recordedOf_.erase(liveOf(recorded));
  liveOf_.erase(recordedOf(live));
  liveOf_[recorded] = live;
  recordedOf_[live] = recorded;
}

PointerComparison comparePointers(const RecordedWork& recorded, const fb::WorkT& live,
                                  const BufferPairs& known, bool poolsMayDiffer) {
  PointerComparison result;
  BufferPairs added;
  const auto allows = [&](Word a, Word b) {
    return a != 0 && b != 0 && known.allows(a, b) && added.allows(a, b);
  };
  const auto isPooled = [&](Word buffer) {
    const BufferCatalogue::Entry* entry = poolsMayDiffer ? recorded.process->buffers.find(buffer) : nullptr;
    return entry != nullptr && entry->description.pooled;
  };
  forEachPointerPair(recorded.form, live, [&](const WorkPointer* a, const WorkPointer* b) {
    if (a == nullptr || b == nullptr || a->isForeign() || b->isForeign()) return;
    const bool isInBoth = a->buffer != 0 && b->buffer != 0;
    if (isPooled(a->buffer) || allows(a->endOf, b->endOf) || (isPooled(a->endOf) && !isInBoth)) {
      result.hasEnd = result.hasEnd || allows(a->endOf, b->endOf);
      if (isInBoth) result.pairs.push_back({a->buffer, b->buffer, a->place, false});
    } else if (isInBoth && a->offset != b->offset) {
      result.otherOffset = result.otherOffset.value_or(a->place);
    } else if (allows(a->buffer, b->buffer)) {
      if (known.liveOf(a->buffer) == 0) added.pair(a->buffer, b->buffer);
      result.pairs.push_back({a->buffer, b->buffer, a->place, true});
    } else {
      result.otherBuffer = result.otherBuffer.value_or(a->place);
    }
  });
  return result;
}

}  // namespace hsareplay::mock
