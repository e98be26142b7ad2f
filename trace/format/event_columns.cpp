#include "trace/format/event_columns.h"

#include <fmt/core.h>

#include "os/error.h"
#include "trace/format/detail.h"

namespace hsareplay::trace {
namespace {

static_assert(static_cast<int>(Kind::SpanExit) == static_cast<int>(fb::Kind::MAX));
static_assert(static_cast<int>(Origin::Runtime) == static_cast<int>(fb::Origin::MAX));
static_assert(static_cast<int>(Tap::Lower) == static_cast<int>(fb::Tap::MAX));

std::uint8_t* putVarint(std::uint8_t* to, Word value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<std::uint8_t>(value | 0x80);
  *to = static_cast<std::uint8_t>(value);
  return to + 1;
}

Word zigzag(Word delta) { return (delta << 1) ^ (Word{0} - (delta >> 63)); }

template <class T>
Bytes columnOf(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? Bytes{} : Bytes{vector->Data(), vector->size() * sizeof(T)};
}

}  // namespace

inline std::uint32_t ColumnEncoder::streamOf(const Event& event) {
  // The kind and the function fix the number of words.
  const Word key = Word{number(event.thread)} << 32 | indexOf(event.function) << 16 |
                   static_cast<Word>(event.kind) << 8 | static_cast<Word>(event.origin) << 2 |
                   static_cast<Word>(event.tap) << 1 | static_cast<Word>(!event.data.empty());
  constexpr Word kGoldenRatio = 0x9e3779b97f4a7c15;
  CachedStream& cached = cache_[key * kGoldenRatio >> (64 - kCacheBits)];
  if (cached.key != key) [[unlikely]]
    cached = {key, findStream(key, event)};
  return cached.stream;
}

std::uint32_t ColumnEncoder::findStream(Word key, const Event& event) {
  const auto [entry, isNew] = streamByKey_.try_emplace(key, static_cast<std::uint32_t>(streams_.size()));
  if (isNew) {
    streams_.emplace_back(number(event.thread), static_cast<std::uint16_t>(event.function),
                          static_cast<fb::Kind>(event.kind), static_cast<fb::Origin>(event.origin),
                          static_cast<fb::Tap>(event.tap), static_cast<std::uint8_t>(event.words.size()),
                          !event.data.empty());
    lastWords_.emplace_back();
  }
  return entry->second;
}

void ColumnEncoder::append(const Event& event, Nanoseconds time) {
  constexpr std::size_t kLongestVarint = 10;
  if (count_++ == 0) firstTime_ = lastTime_ = time;
  const std::uint32_t stream = streamOf(event);
  streamColumn_.endAt(putVarint(streamColumn_.room(kLongestVarint), stream));
  timeColumn_.endAt(putVarint(timeColumn_.room(kLongestVarint), time - lastTime_));
  lastTime_ = time;

  std::uint8_t* to = wordColumn_.room((kMaxWords + 2) * kLongestVarint);
  if (const std::span words = event.words; !words.empty()) {
    Word* const last = lastWords_[stream].data();
    Word changed = 0;
    for (std::size_t i = 0; i < words.size(); ++i) changed |= Word{words[i] != last[i]} << i;
    to = putVarint(to, changed);
    for (; changed != 0; changed &= changed - 1) {
      const auto i = static_cast<std::size_t>(std::countr_zero(changed));
      to = putVarint(to, zigzag(words[i] - std::exchange(last[i], words[i])));
    }
  }
  if (!event.data.empty()) {
    to = putVarint(to, event.data.size());
    const std::size_t at = dataColumn_.size();
    dataColumn_.resize(at + wordsFor(event.data.size()));
    std::memcpy(&dataColumn_[at], event.data.data(), event.data.size());
  }
  wordColumn_.endAt(to);
}

flatbuffers::Offset<fb::Events> ColumnEncoder::finish(flatbuffers::FlatBufferBuilder& builder) {
  const auto streams = builder.CreateVectorOfStructs(streams_);
  const auto vectorOf = [&](const Column& column) {
    return builder.CreateVector(column.bytes.data(), column.size);
  };
  const std::array columns{vectorOf(streamColumn_), vectorOf(timeColumn_), vectorOf(wordColumn_)};
  const auto data = builder.CreateVector(dataColumn_);
  const auto batch = fb::CreateEvents(builder, static_cast<std::uint32_t>(count_), firstTime_, lastTime_,
                                      streams, columns[0], columns[1], columns[2], data);
  count_ = 0;
  streams_.clear();
  lastWords_.clear();
  streamByKey_.clear();
  cache_.fill({});
  streamColumn_.size = timeColumn_.size = wordColumn_.size = 0;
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

Word ColumnDecoder::takeLongVarint(Bytes& column) {
  Word value = 0;
  for (unsigned shift = 0; shift < 64 && !column.empty(); shift += 7) {
    const std::uint8_t byte = column.front();
    column = column.subspan(1);
    value |= Word{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  refuse("a column ends before its events do");
}

void ColumnDecoder::refuse(const char* cause) { throw Error(cause); }

void ColumnDecoder::takeData(Stream& stream) {
  Event& event = stream.event;
  const Word size = stream.hasData ? takeVarint(wordColumn_) : 0;
  if (size > dataColumn_.size()) refuse("an event's data is missing");
  event.data = dataColumn_.first(size);
  dataColumn_ = dataColumn_.subspan(wordsFor(size) * sizeof(Word));
  if (event.kind == Kind::Detail && !isValidDetail(event.data)) refuse("a detail is not a valid FlatBuffer");
}

}  // namespace hsareplay::trace
