#include "mock_hsa/playback/result_delivery.h"

#include "mock_hsa/runtime/memory.h"
#include "trace/results/changes.h"

namespace hsareplay::mock {
namespace {

// Values of four bytes are the common case, so changes are judged in such units.
using Unit = std::uint32_t;

// All ones in each byte that is not 0.
Unit bytesSetIn(Unit unit) {
  Unit mask = 0;
  for (Unit byte = 0xff; byte != 0; byte <<= 8) mask |= (unit & byte) != 0 ? byte : 0;
  return mask;
}

// The host may be writing the other bytes of the unit, or polling all of it.
void storeBytes(Word address, Word size, Unit value, Unit mask) {
  if (size == sizeof(Unit) && address % sizeof(Unit) == 0) {
    const std::atomic_ref unit(*toPointer<Unit>(address));
    for (Unit old = unit; !unit.compare_exchange_weak(old, (old & ~mask) | (value & mask));) {
    }
    return;
  }
  for (Word byte = 0; byte < size; ++byte) {
    if ((mask >> 8 * byte & 1) != 0)
      *toPointer<std::uint8_t>(address + byte) = static_cast<std::uint8_t>(value >> 8 * byte);
  }
}

}  // namespace

void ResultDelivery::learnHostAddresses(const fb::WorkT& recorded, const fb::WorkT& live) {
  forEachPointerPair(recorded, live, [&](const trace::WorkPointer* a, const trace::WorkPointer* b) {
    if (a == nullptr || b == nullptr || !a->isForeign() || !b->isForeign() || a->offset == b->offset) return;
    const auto known = hostAddresses_.find(a->offset);
    if ((known == hostAddresses_.end() || known->second != b->offset) && isMapped(b->offset))
      hostAddresses_[a->offset] = b->offset;
  });
}

std::vector<Word> ResultDelivery::liveWordsOf(const RecordedResult& result,
                                              const WorkMatcher::Buffers& buffers) const {
  std::vector<Word> words(wordsFor(result.bytes->size()));
  std::memcpy(words.data(), result.bytes->data(), result.bytes->size());
  for (std::size_t i = 0; !hostAddresses_.empty() && i < words.size(); ++i) {
    const auto known =
        trace::looksLikeAddress(words[i]) ? hostAddresses_.find(words[i]) : hostAddresses_.end();
    if (known != hostAddresses_.end()) words[i] = known->second;
  }
  const std::vector<Word>& relocations = result.content.relocations;
  for (std::size_t i = 0; i < relocations.size(); i += 2) {
    const BufferCatalogue::Entry* buffer = liveBuffers_.find(buffers.at(relocations[i + 1]));
    if (buffer != nullptr && relocations[i] / sizeof(Word) < words.size()) {
      words[relocations[i] / sizeof(Word)] += buffer->address;
    } else {
      warn_("a result points into a buffer that the live program does not have");
    }
  }
  return words;
}

bool ResultDelivery::hasWholeDownload(const RecordedWork& recorded) {
  const std::vector<Word>& shape = recorded.form.shape;
  Word end = 0;
  for (const RecordedResult& result : recorded.results) {
    if (result.content.offset != end) return false;
    end += result.bytes->size();
  }
  return recorded.form.kind == fb::WorkKind::Download && end == shape[0] * shape[1] * shape[2];
}

void ResultDelivery::writeDownload(const WorkMatcher::Match& match, const Rows& to,
                                   const Extent& extent) const {
  for (const RecordedResult& result : match.work->results) {
    const bool hasAddresses = !result.content.relocations.empty() || !hostAddresses_.empty();
    const std::vector<Word> words = hasAddresses ? liveWordsOf(result, match.buffers) : std::vector<Word>();
    const Word bytes = hasAddresses ? toWord(words.data()) : toWord(result.bytes->data());
    for (Word done = 0; done < result.bytes->size();) {
      const Word row = (result.content.offset + done) / extent.rowBytes;
      const Word inRow = (result.content.offset + done) % extent.rowBytes;
      const Word part = std::min(extent.rowBytes - inRow, result.bytes->size() - done);
      moveBytes(to.row(row % extent.rows, row / extent.rows) + inRow, bytes + done, part);
      done += part;
    }
  }
}

// A place that holds something else than it did before the recorded change has been written by the live host.
// If the recording could have mistaken a write of the host's for the kernel's, the live host's stays.
void ResultDelivery::writeChanges(const WorkMatcher::Match& match, fb::ResultForm form, bool overOtherInputs,
                                  const std::function<bool()>& areKernels) const {
  std::optional<bool> answer;
  const auto isKernelsForSure = [&] {
    if (!answer) answer = areKernels();
    return *answer;
  };
  const auto writeUnit = [&](Word address, Word size, Unit before, Unit now) {
    Unit live = 0;
    std::memcpy(&live, toPointer<const void>(address), size);
    const Unit changed = bytesSetIn(before ^ now);
    if (live == now) return;
    const bool isHostWritten = ((live ^ before) & changed) != 0;
    if (live != before && (isHostWritten || overOtherInputs) && isKernelsForSure()) {
      storeBytes(address, size, now, ~Unit{0});
    } else if (!isHostWritten) {
      storeBytes(address, size, now, changed);
    } else if (((live ^ now) & changed) != 0) {
      warn_(
          "some host memory does not get a recorded result, because the live program has written other "
          "values there. That result may have been the host's own write, or it may depend on an order that "
          "has changed");
    }
  };
  const auto writeWord = [&](const trace::ProgramBuffer& buffer, Word start, Word before, Word now) {
    Word live = 0;
    std::memcpy(&live, toPointer<const void>(buffer.hostAddress + start),
                std::min(sizeof live, buffer.size - start));
    // Half of a value may be the same as in the recorded worker's task before, and not in this one's.
    Word ofHost = live;
    kernelWrites_.clearIn({&ofHost, 1}, buffer.number, start);
    const Word stale = live ^ ofHost;
    if (static_cast<Unit>(stale) != 0 && stale >> 32 != 0 && live != before && isKernelsForSure())
      before = live;
    kernelWrites_.note(buffer.number, start, {&before, 1}, {&now, 1});
    for (Word offset = start; offset < std::min(start + sizeof(Word), buffer.size); offset += sizeof(Unit)) {
      const auto unitOf = [&](Word word) { return static_cast<Unit>(word >> 8 * (offset - start)); };
      if (unitOf(before) != unitOf(now))
        writeUnit(buffer.hostAddress + offset, std::min<Word>(sizeof(Unit), buffer.size - offset),
                  unitOf(before), unitOf(now));
    }
  };
  for (const RecordedResult& result : match.work->results) {
    if (result.content.form != form || result.content.buffer == 0) continue;
    const trace::ProgramBuffer* buffer = memory_.numbered(match.buffers.at(result.content.buffer));
    if (buffer == nullptr || !isMapped(buffer->hostAddress, buffer->size)) {
      warn_("a kernel wrote to a buffer that the live program does not have");
      continue;
    }
    trace::forEachChange(liveWordsOf(result, match.buffers), [&](const trace::ChangedRun& run) {
      const Word start = result.content.offset + run.first * sizeof(Word);
      // Another thread may own bytes of the first and the last word of a run.
      constexpr std::size_t kLongRun = 64;
      const std::size_t inner =
          run.now.size() >= kLongRun && liesWithin(start, run.now.size_bytes(), 0, buffer->size)
              ? run.now.size() - 2
              : 0;
      const Word second = buffer->hostAddress + start + sizeof(Word);
      const bool isUntouched =
          inner > 0 && std::memcmp(toPointer<const void>(second), &run.before[1], inner * sizeof(Word)) == 0;
      if (isUntouched) {
        std::memcpy(toPointer<void>(second), &run.now[1], inner * sizeof(Word));
        kernelWrites_.note(buffer->number, start + sizeof(Word), run.before.subspan(1, inner),
                           run.now.subspan(1, inner));
      }
      for (std::size_t i = 0; i < run.now.size() && start + i * sizeof(Word) < buffer->size;
           i += i == 0 && isUntouched ? inner + 1 : 1)
        writeWord(*buffer, start + i * sizeof(Word), run.before[i], run.now[i]);
    });
  }
}

}  // namespace hsareplay::mock
