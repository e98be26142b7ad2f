// Words, bytes and times, and the conversions between them.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace hsareplay {

using Word = std::uint64_t;
using Nanoseconds = std::uint64_t;
inline constexpr Nanoseconds kSecond = 1'000'000'000;
using Bytes = std::span<const std::uint8_t>;
using Buffer = std::vector<std::uint8_t>;

template <class T>
T* toPointer(Word word) {
  return std::bit_cast<T*>(word);
}

template <class T>
Word toWord(T* pointer) {
  return std::bit_cast<Word>(pointer);
}

template <class T>
Bytes bytesOf(std::span<const T> items) {
  return {reinterpret_cast<const std::uint8_t*>(items.data()), items.size_bytes()};
}

inline Bytes bytesOf(std::string_view text) { return bytesOf(std::span(text.data(), text.size())); }

inline std::string_view textOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The text up to the first NUL.
inline std::string_view stringOf(Bytes bytes) {
  const std::string_view text = textOf(bytes);
  return text.substr(0, text.find('\0'));
}

constexpr std::size_t wordsFor(std::size_t bytes) { return (bytes + sizeof(Word) - 1) / sizeof(Word); }

}  // namespace hsareplay
