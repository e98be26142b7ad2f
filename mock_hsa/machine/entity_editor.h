// Reads and sets the attributes of one part of a machine by name, in the widths that the attribute table
// gives.
#pragma once

#include <stdexcept>

#include "rocm/api/attributes.h"
#include "trace/format/machine.h"

namespace hsareplay::mock {

class EntityEditor {
 public:
  explicit EntityEditor(fb::EntityT& entity) : entity_(entity) {}

  bool has(std::string_view name) const { return trace::attributeOf(entity_, find(name).id).has_value(); }
  // 0, or empty, for an attribute that the entity lacks.
  Bytes bytes(std::string_view name) const {
    return trace::attributeOf(entity_, find(name).id).value_or(Bytes{});
  }
  Word number(std::string_view name) const { return elementOf(bytes(name), find(name).type); }
  std::string text(std::string_view name) const { return std::string(stringOf(bytes(name))); }

  // The elements that are not given are 0.
  EntityEditor& set(std::string_view name, std::initializer_list<Word> elements) {
    const AttributeInfo& info = find(name);
    Buffer value(info.bytes());
    for (std::size_t i = 0; i < elements.size(); ++i)
      std::memcpy(&value.at(i * sizeOf(info.type)), elements.begin() + i, sizeOf(info.type));
    trace::setAttribute(entity_, info.id, value);
    return *this;
  }
  EntityEditor& set(std::string_view name, Word value) { return set(name, {value}); }
  EntityEditor& text(std::string_view name, std::string_view value) {
    const AttributeInfo& info = find(name);
    trace::setAttribute(entity_, info.id,
                        bytesOf(info.lengthAttribute ? value : value.substr(0, info.bytes() - 1)));
    return *this;
  }

  // Like set(), but an attribute that the entity already has keeps its value.
  EntityEditor& add(std::string_view name, std::initializer_list<Word> elements = {}) {
    return has(name) ? *this : set(name, elements);
  }
  EntityEditor& add(std::string_view name, Word value) { return add(name, {value}); }

  template <class Predicate>
  EntityEditor& zeroIf(Predicate isWanted) {
    for (const AttributeInfo& info : allAttributes()) {
      if (info.domain == trace::domainOf(entity_) && isWanted(info))
        trace::setAttribute(entity_, info.id, Buffer(info.bytes()));
    }
    return *this;
  }

 private:
  const AttributeInfo& find(std::string_view name) const {
    for (const AttributeInfo& info : allAttributes()) {
      if (info.domain == trace::domainOf(entity_) && info.name == name) return info;
    }
    throw std::logic_error("no attribute " + std::string(name));
  }

  fb::EntityT& entity_;
};

}  // namespace hsareplay::mock
