// Encodes the plain structs of this folder as FlexBuffers, with no list of fields to keep.
//
// FlatBuffers' object API would need a second set of structs: these hold maps, optionals and other parts'
// types, and have methods. So a struct's fields are found by a structured binding, which compiles only if it
// names them all, and a field of a type that has no encoding does not compile either. Boost.PFR does the
// same, but Debian 12 cannot install it beside msgpack's headers.
//
// A struct is a vector of its fields. Nothing is stored, and run_file_header.h makes sure that both sides are
// of one version. Strings need not be UTF-8.
#pragma once

#include <flatbuffers/base.h>
// Otherwise FlexBuffers needs libflatbuffers, to parse numbers in strings, which no message has.
#undef FLATBUFFERS_LOCALE_INDEPENDENT
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <optional>
#include <tuple>

#include "os/error.h"
#include "os/types.h"

namespace hsareplay::protocol {
namespace encoding {

struct AnyField {
  template <class T>
  operator T() const {
    std::abort();
  }
};

template <class T, class... Fields>
constexpr std::size_t fieldCount() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) return fieldCount<T, Fields..., AnyField>();
  return sizeof...(Fields);
}

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

// Calls `visit` with a reference to each field. A struct with more fields needs more lines here.
template <class T, class Visit>
void withFields(T& value, const Visit& visit) {
  using Plain = std::remove_const_t<T>;
  // clang-format off
#define HSAREPLAY_BIND(count, ...) \
  else if constexpr (fieldCount<Plain>() == (count)) { auto& [__VA_ARGS__] = value; visit(__VA_ARGS__); }
  if constexpr (TupleLike<Plain>) { std::apply(visit, value); }
  HSAREPLAY_BIND(1, a)
  HSAREPLAY_BIND(2, a, b)
  HSAREPLAY_BIND(3, a, b, c)
  HSAREPLAY_BIND(4, a, b, c, d)
  HSAREPLAY_BIND(5, a, b, c, d, e)
  HSAREPLAY_BIND(6, a, b, c, d, e, f)
  HSAREPLAY_BIND(7, a, b, c, d, e, f, g)
  HSAREPLAY_BIND(8, a, b, c, d, e, f, g, h)
  HSAREPLAY_BIND(9, a, b, c, d, e, f, g, h, i)
  HSAREPLAY_BIND(10, a, b, c, d, e, f, g, h, i, j)
  HSAREPLAY_BIND(11, a, b, c, d, e, f, g, h, i, j, k)
  HSAREPLAY_BIND(12, a, b, c, d, e, f, g, h, i, j, k, l)
  HSAREPLAY_BIND(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  HSAREPLAY_BIND(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  HSAREPLAY_BIND(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  HSAREPLAY_BIND(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  HSAREPLAY_BIND(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  HSAREPLAY_BIND(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  HSAREPLAY_BIND(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  HSAREPLAY_BIND(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  else { static_assert(sizeof(T) == 0, "this type has no encoding"); }
  // clang-format on
#undef HSAREPLAY_BIND
}

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept Collection = !TupleLike<T> && std::ranges::range<T>;
template <class T>
concept Blob = std::same_as<T, std::string> || std::same_as<T, Buffer>;

// A map's element has a constant key, which cannot be read into.
template <class T>
auto newElementOf() {
  if constexpr (requires { typename T::mapped_type; })
    return std::pair<typename T::key_type, typename T::mapped_type>{};
  else
    return typename T::value_type{};
}

template <class T>
void write(flexbuffers::Builder& to, const T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    to.Double(value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    to.UInt(static_cast<Word>(value));
  } else if constexpr (Blob<T>) {
    to.Blob(value.empty() ? "" : static_cast<const void*>(value.data()), value.size());
  } else if constexpr (Optional<T>) {
    value ? write(to, *value) : to.Null();
  } else if constexpr (Collection<T>) {
    to.Vector([&] {
      for (const auto& element : value) write(to, element);
    });
  } else {
    to.Vector([&] { withFields(value, [&](const auto&... fields) { (write(to, fields), ...); }); });
  }
}

template <class T>
void read(flexbuffers::Reference from, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    value = from.AsDouble();
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    value = static_cast<T>(from.AsUInt64());
  } else if constexpr (Blob<T>) {
    const flexbuffers::Blob blob = from.AsBlob();
    value.assign(blob.data(), blob.data() + blob.size());
  } else if constexpr (Optional<T>) {
    from.IsNull() ? value.reset() : read(from, value.emplace(typename T::value_type{}));
  } else if constexpr (const flexbuffers::Vector parts = from.AsVector(); Collection<T>) {
    value.clear();
    for (std::size_t i = 0; i < parts.size(); ++i) {
      auto element = newElementOf<T>();
      read(parts[i], element);
      value.insert(value.end(), std::move(element));
    }
  } else {
    withFields(value, [&](auto&... fields) {
      if (parts.size() != sizeof...(fields)) throw Error("the message is from another build of hsareplay");
      std::size_t i = 0;
      (read(parts[i++], fields), ...);
    });
  }
}

}  // namespace encoding

template <class T>
Buffer encode(const T& value) {
  flexbuffers::Builder builder;
  encoding::write(builder, value);
  builder.Finish();
  return builder.GetBuffer();
}

// `bytes` must be aligned to a word. Throws Error.
template <class T>
T decode(Bytes bytes) {
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size())) throw Error("the message is damaged");
  T value;
  encoding::read(flexbuffers::GetRoot(bytes.data(), bytes.size()), value);
  return value;
}

}  // namespace hsareplay::protocol
