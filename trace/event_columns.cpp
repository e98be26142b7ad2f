#include "trace/event_columns.h"

#include <fmt/core.h>

#include "trace/detail.h"
#include "trace/error.h"

namespace hsareplay::trace {
namespace {

static_assert(static_cast<int>(Kind::Rewrite) == static_cast<int>(fb::Kind::MAX));
static_assert(static_cast<int>(Origin::Runtime) == static_cast<int>(fb::Origin::MAX));
static_assert(static_cast<int>(Tap::Lower) == static_cast<int>(fb::Tap::MAX));

void putVarint(Buffer& column, Word value) {
  for (; value >= 0x80; value >>= 7) column.push_back(static_cast<std::uint8_t>(value | 0x80));
  column.push_back(static_cast<std::uint8_t>(value));
}

inline Word takeVarint(Bytes& column) {
  Word value = 0;
  for (unsigned shift = 0; shift < 64 && !column.empty(); shift += 7) {
    const std::uint8_t byte = column.front();
    column = column.subspan(1);
    value |= Word{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw Error("a column ends before its events do");
}

Word zigzag(Word delta) { return (delta << 1) ^ (Word{0} - (delta >> 63)); }
Word unzigzag(Word coded) { return (coded >> 1) ^ (Word{0} - (coded & 1)); }

template <class T>
Bytes columnOf(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? Bytes{} : Bytes{vector->Data(), vector->size() * sizeof(T)};
}

}  // namespace

std::uint32_t ColumnEncoder::streamOf(const Event& event) {
  // The kind and the function fix the number of words.
  const Word key = Word{number(event.thread)} << 32 | indexOf(event.function) << 16 |
                   static_cast<Word>(event.kind) << 8 | static_cast<Word>(event.origin) << 2 |
                   static_cast<Word>(event.tap) << 1 | static_cast<Word>(!event.data.empty());
  constexpr Word kGoldenRatio = 0x9e3779b97f4a7c15;
  CachedStream& cached = cache_[key * kGoldenRatio >> (64 - kCacheBits)];
  if (cached.key == key) return cached.stream;

  const auto [entry, isNew] = streamByKey_.try_emplace(key, static_cast<std::uint32_t>(streams_.size()));
  if (isNew) {
    streams_.emplace_back(number(event.thread), static_cast<std::uint16_t>(event.function),
                          static_cast<fb::Kind>(event.kind), static_cast<fb::Origin>(event.origin),
                          static_cast<fb::Tap>(event.tap), static_cast<std::uint8_t>(event.words.size()),
                          !event.data.empty());
    lastWords_.emplace_back();
  }
  cached = {key, entry->second};
  return entry->second;
}

void ColumnEncoder::append(const Event& event) {
  if (count_++ == 0) firstTime_ = lastTime_ = event.time;
  const std::uint32_t stream = streamOf(event);
  putVarint(streamColumn_, stream);
  putVarint(timeColumn_, event.time - lastTime_);
  lastTime_ = event.time;

  if (!event.words.empty()) {
    auto& last = lastWords_[stream];
    Word changed = 0;
    for (std::size_t i = 0; i < event.words.size(); ++i) changed |= Word{event.words[i] != last[i]} << i;
    putVarint(wordColumn_, changed);
    for (; changed != 0; changed &= changed - 1) {
      const auto i = static_cast<std::size_t>(std::countr_zero(changed));
      putVarint(wordColumn_, zigzag(event.words[i] - last[i]));
      last[i] = event.words[i];
    }
  }
  if (!event.data.empty()) {
    putVarint(wordColumn_, event.data.size());
    const std::size_t at = dataColumn_.size();
    dataColumn_.resize(at + wordsFor(event.data.size()));
    std::memcpy(&dataColumn_[at], event.data.data(), event.data.size());
  }
}

flatbuffers::Offset<fb::Events> ColumnEncoder::finish(flatbuffers::FlatBufferBuilder& builder) {
  const auto batch =
      fb::CreateEventsDirect(builder, static_cast<std::uint32_t>(count_), firstTime_, lastTime_, &streams_,
                             &streamColumn_, &timeColumn_, &wordColumn_, &dataColumn_);
  count_ = 0;
  streams_.clear();
  lastWords_.clear();
  streamByKey_.clear();
  cache_.fill({});
  streamColumn_.clear();
  timeColumn_.clear();
  wordColumn_.clear();
  dataColumn_.clear();
  return batch;
}

void ColumnDecoder::start(const fb::Events& batch) {
  if (batch.streams() == nullptr || batch.count() > kMaxBatchEvents ||
      batch.streams()->size() > batch.count())
    throw Error("a batch has an impossible number of events or streams");
  if (batch.first_time() < time_) throw Error("time runs backwards");
  remaining_ = batch.count();
  time_ = batch.first_time();
  streamColumn_ = columnOf(batch.stream_column());
  timeColumn_ = columnOf(batch.time_column());
  wordColumn_ = columnOf(batch.word_column());
  dataColumn_ = columnOf(batch.data_column());
  if (toWord(dataColumn_.data()) % sizeof(Word) != 0 && !dataColumn_.empty())
    throw Error("a column is misaligned");

  streams_.assign(batch.streams()->size(), {});
  for (std::uint32_t i = 0; i < streams_.size(); ++i) {
    const fb::Stream& stored = *batch.streams()->Get(i);
    const auto kind = static_cast<Kind>(stored.kind());
    const FunctionId function{stored.function()};
    if (function != FunctionId::None && findFunction(function) == nullptr)
      throw Error(fmt::format("function id {} is unknown; a newer hsareplay may read it", stored.function()));
    if (!isWellFormed(kind, function, stored.words()) || stored.origin() > fb::Origin::MAX ||
        stored.tap() > fb::Tap::MAX)
      throw Error("an event has an impossible shape");
    streams_[i].hasData = stored.has_data();
    streams_[i].event = {.kind = kind,
                         .origin = static_cast<Origin>(stored.origin()),
                         .tap = static_cast<Tap>(stored.tap()),
                         .function = function,
                         .thread = ThreadId{stored.thread()},
                         .words = std::span(streams_[i].words).first(stored.words())};
  }
}

const Event* ColumnDecoder::next() {
  if (remaining_ == 0) return nullptr;
  --remaining_;
  const Word index = takeVarint(streamColumn_);
  if (index >= streams_.size()) throw Error("an event belongs to no stream");
  Stream& stream = streams_[index];
  Event& event = stream.event;
  if (__builtin_add_overflow(time_, takeVarint(timeColumn_), &time_)) throw Error("time overflows");
  event.time = time_;

  if (!event.words.empty()) {
    Word changed = takeVarint(wordColumn_);
    if (changed >> event.words.size() != 0) throw Error("an event has too many words");
    for (; changed != 0; changed &= changed - 1)
      stream.words[static_cast<std::size_t>(std::countr_zero(changed))] += unzigzag(takeVarint(wordColumn_));
  }
  if (stream.hasData) {
    const Word size = takeVarint(wordColumn_);
    if (size > dataColumn_.size()) throw Error("an event's data is missing");
    event.data = dataColumn_.first(size);
    dataColumn_ = dataColumn_.subspan(wordsFor(size) * sizeof(Word));
  }
  if (event.kind == Kind::Detail && !isValidDetail(event.data))
    throw Error("a detail is not a valid FlatBuffer");
  return &event;
}

}  // namespace hsareplay::trace
