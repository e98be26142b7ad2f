// Typed values out of JSON that a person may have edited. Everything here throws Error, with the cause alone.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "os/text/bad_input.h"
#include "os/text/json.h"
#include "os/types.h"

namespace hsareplay::trace {

// A number, a hexadecimal string, or for some types a name.
Word wordIn(const Json& json, Type type);
// A list, a single element, or for characters a string.
Buffer elementsIn(const Json& json, Type type);
const std::string& textIn(const Json& json);
Buffer bytesInHex(const Json& json);
// The position of the JSON string among the names.
std::size_t placeAmong(const Json& json, std::span<const std::string_view> names);

// Remembers which keys were asked for, so that it can refuse the rest.
class JsonObject {
 public:
  explicit JsonObject(const Json& json);

  const Json* find(std::string_view key);

  // Gives the key's value to `read`, and puts the key in front of any complaint.
  template <class Read>
  auto read(std::string_view key, Read read) {
    const Json* value = find(key);
    if (value == nullptr) throw Error('"' + std::string(key) + "\" is missing");
    return readingAt(key, [&] { return read(*value); });
  }
  Word value(std::string_view key, Type type) {
    return read(key, [&](const Json& json) { return wordIn(json, type); });
  }
  std::size_t choice(std::string_view key, std::span<const std::string_view> names) {
    return read(key, [&](const Json& json) { return placeAmong(json, names); });
  }
  Word valueOr(std::string_view key, Type type, Word otherwise) {
    return find(key) != nullptr ? value(key, type) : otherwise;
  }

  void refuseOtherKeys() const;

 private:
  const Json& json_;
  std::vector<std::string_view> asked_;
};

// A FlatBuffer of any table of the schema, from its fields by name. Other keys are left to the caller.
Buffer tableIn(JsonObject& object, const flatbuffers::TypeTable& table);

}  // namespace hsareplay::trace
