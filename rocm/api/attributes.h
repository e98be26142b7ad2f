// The attributes of the *_get_info functions: their names, types and sizes.
#pragma once

#include <optional>

#include "rocm/api/vocabulary.h"

namespace hsareplay::inline rocm {

struct AttributeInfo {
  Domain domain;
  std::uint32_t id;
  std::string_view name;
  Type type;
  std::uint8_t count = 1;  // For text: the most bytes that the runtime writes.
  Check check = Check::Compared;
  // Set for text of any length: the attribute that gives its bytes.
  std::optional<std::uint32_t> lengthAttribute = std::nullopt;
  bool indirect = false;  // The runtime writes a pointer to the text. A trace holds the text.

  std::size_t bytes() const { return sizeOf(type) * count; }
};

std::span<const AttributeInfo> allAttributes();

// Null for an attribute that this build does not know.
const AttributeInfo* findAttribute(Domain domain, Word id);

// The bytes that a successful query left at `value`: for text, without the padding after it. Text of any
// length takes the answer to its length attribute.
Bytes attributeAt(const AttributeInfo& info, const void* value, std::size_t length = 0);

// The type of the handle that a domain's attributes belong to; Void for the system.
Type handleTypeOf(Domain domain);

std::string_view nameOf(Domain domain);

}  // namespace hsareplay::inline rocm
