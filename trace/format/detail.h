// Detail events: the rare, structured facts of a trace, each a small FlatBuffer of its own.
#pragma once

#include "trace/format/event.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::trace {

template <class Fact>
Buffer packDetail(const Fact& fact) {
  flatbuffers::FlatBufferBuilder builder;
  const auto packed = Fact::TableType::Pack(builder, &fact).Union();
  builder.Finish(fb::CreateDetail(builder, fb::FactTraits<typename Fact::TableType>::enum_value, packed));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

// A FlatBuffer whose root is this table.
template <class Native>
Buffer packTable(const Native& native) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Native::TableType::Pack(builder, &native));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

inline const fb::Detail& detailIn(Bytes data) { return *flatbuffers::GetRoot<fb::Detail>(data.data()); }

// `data` must be aligned to a word, as an event's is.
inline bool isValidDetail(Bytes data) {
  flatbuffers::Verifier verifier(data.data(), data.size());
  // The verifier accepts a union that has a type and no value.
  return data.size() >= sizeof(Word) && verifier.VerifyBuffer<fb::Detail>(nullptr) &&
         detailIn(data).fact() != nullptr;
}

// The event's fact if it is of this type, else null.
template <class Table>
const Table* factOf(const Event& event) {
  if (event.kind != Kind::Detail) return nullptr;
  return detailIn(event.data).fact_as<Table>();
}

template <class Table>
typename Table::NativeTableType unpack(const Table& table) {
  typename Table::NativeTableType native;
  table.UnPackTo(&native);
  return native;
}

}  // namespace hsareplay::trace
