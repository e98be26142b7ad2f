#include "harness/minimize/atoms.h"
#include "trace/format/trace_writer.h"
#include "trace/state/trace_state.h"

namespace hsareplay::harness {
namespace {

using namespace trace;

class Cutter {
 public:
  Cutter(const Atoms& atoms, const Selection& kept, Contents contents)
      : atoms_(atoms), kept_(kept), contents_(contents) {
    for (const auto& [queue, packets] : atoms.packets) {
      for (const auto& [index, atom] : packets) {
        if (!kept[atom]) dropped_[queue].push_back(index);
      }
    }
  }

  Buffer cut(const TraceSource& source) {
    Buffer bytes;
    TraceReader reader(source);
    fb::HeaderT header = reader.header();
    // No program submits just the work that is left, so the cut cannot be played back.
    header.contents &= ~fb::Contents::Results;
    TraceWriter writer(
        [&](std::uint64_t /*offset*/, Bytes frame) { bytes.insert(bytes.end(), frame.begin(), frame.end()); },
        header);
    NestedEventReader stacks(reader);
    while (const std::optional<NestedEvent> nested = stacks.next()) {
      state_.observe(*nested);
      if (!kept_[atoms_.ofEvent[number(nested->id)]]) continue;
      Event event = nested->event;
      event.thread = threads_.try_emplace(event.thread, static_cast<ThreadId>(threads_.size())).first->second;
      words_.assign(event.words.begin(), event.words.end());
      renumber(*nested);
      event.words = words_;
      if (event.kind == Kind::Detail) event.data = detailOf(event);
      if (event.kind == Kind::QueueSample) event.data = headersOf(event);
      writer.append(event);
    }
    writer.flush();
    if (const std::optional<fb::EndingT>& ending = reader.ending()) writer.finish(*ending);
    return bytes;
  }

 private:
  // What an index of that queue becomes, once the dropped packets are gone.
  Word newIndex(Word queue, Word index) {
    const std::vector<Word>& dropped = dropped_[state_.idOf<Type::Queue>(queue)];
    return index - static_cast<Word>(std::ranges::lower_bound(dropped, index) - dropped.begin());
  }

  // The ring beneath an intercept queue has other indices, and its sample is matched by the packet.
  Bytes headersOf(const Event& sample) {
    const std::optional<HeaderSample> headers = HeaderSample::of(sample);
    if (!headers || headers->beneath) return sample.data;
    headers_ = {newIndex(sample.words[0], headers->firstValid), newIndex(sample.words[0], headers->takenEnd)};
    return bytesOf<Word>(headers_);
  }

  void renumber(const NestedEvent& nested) {
    const Event& event = nested.event;
    switch (event.kind) {
      case Kind::Rewrite: {
        auto& [packet, count] = rewrites_[words_[0]];
        if (std::exchange(packet, words_[1]) != words_[1] || words_[2] == 0) count = 0;
        words_[2] = count++;
        [[fallthrough]];
      }
      case Kind::Packet:
      case Kind::SlotSample: words_[1] = newIndex(words_[0], words_[1]); break;
      case Kind::QueueSample:
        for (Word& index : std::span(words_).subspan(1)) index = newIndex(words_[0], index);
        break;
      case Kind::Enter: renumberArguments(describe(event.function).role, nested.id); break;
      case Kind::Return:
        if (givesIndex(event.function)) words_[0] = newIndex(nested.entry->args[0], words_[0]);
        break;
      case Kind::Repeat:
        if (contents_ == Contents::Trimmed) words_[0] = 1;
        if (givesIndex(event.function)) words_[2] = newIndex(words_[kRepeatPrefix], words_[2]);
        break;
      default: break;
    }
  }

  static bool givesIndex(FunctionId function) {
    const Role role = describe(function).role;
    return readsIndex(role) || (writesIndex(role) && role != Role::StoreWriteIndex);
  }

  void renumberArguments(Role role, EventId id) {
    if (const Word queue = role == Role::Store ? state_.queueOfDoorbell(words_[0]) : 0) {
      words_[1] = std::max<Word>(newIndex(queue, words_[1] + 1), 1) - 1;
    } else if (role == Role::StoreWriteIndex || role == Role::CasWriteIndex) {
      for (Word& index : std::span(words_).subspan(1)) index = newIndex(words_[0], index);
    } else if (const auto first = atoms_.longReservations.find(id); first != atoms_.longReservations.end()) {
      words_[1] = newIndex(words_[0], first->second + words_[1]) - newIndex(words_[0], first->second);
    }
  }

  Bytes detailOf(const Event& event) {
    if (const auto* queue = factOf<fb::QueueInfo>(event)) {
      fb::QueueInfoT info = unpack(*queue);
      info.write_index = newIndex(info.queue, info.write_index);
      return detail_ = packDetail(info);
    }
    if (const auto* packets = factOf<fb::MissedPackets>(event)) {
      fb::MissedPacketsT missed = unpack(*packets);
      missed.first = newIndex(missed.queue, missed.first);
      return detail_ = packDetail(missed);
    }
    if (const auto* loaded = factOf<fb::CodeObject>(event);
        loaded != nullptr && contents_ == Contents::Trimmed) {
      fb::CodeObjectT code = unpack(*loaded);
      std::erase_if(code.symbols,
                    [&](const auto& symbol) { return !atoms_.usedSymbols.contains(symbol->name); });
      return detail_ = packDetail(code);
    }
    return event.data;
  }

  const Atoms& atoms_;
  const Selection& kept_;
  const Contents contents_;
  std::map<QueueId, std::vector<Word>> dropped_;    // The packets' indices, ascending.
  std::map<Word, std::pair<Word, Word>> rewrites_;  // By queue: the last packet, and how many it has kept.
  std::map<ThreadId, ThreadId> threads_;
  TraceState state_;
  std::vector<Word> words_;
  std::vector<Word> headers_;
  Buffer detail_;
};

}  // namespace

Buffer cutTrace(const TraceSource& source, const Atoms& atoms, const Selection& kept, Contents contents) {
  return Cutter(atoms, kept, contents).cut(source);
}

}  // namespace hsareplay::harness
