#include "trace/format/machine.h"

namespace hsareplay::trace {

void Machine::observe(const Event& event) {
  // The program cannot get a call in before the description is finished.
  if (event.kind == Kind::Enter && event.origin == Origin::Program && !entities.empty()) closed_ = true;
  const auto* entity = factOf<fb::Entity>(event);
  if (entity == nullptr || entity->domain() > static_cast<std::uint8_t>(Domain::Link)) return;
  closed_ = closed_ || (static_cast<Domain>(entity->domain()) == Domain::System && !entities.empty());
  if (!closed_) entities.push_back(unpack(*entity));
}

std::optional<Bytes> attributeOf(const fb::EntityT& entity, Word id) {
  for (const auto& attribute : entity.attributes) {
    if (attribute->id == id) return attribute->value;
  }
  return std::nullopt;
}

void setAttribute(fb::EntityT& entity, std::uint32_t id, Bytes value) {
  std::erase_if(entity.attributes, [&](const auto& attribute) { return attribute->id == id; });
  auto& attribute = *entity.attributes.emplace_back(std::make_unique<fb::AttributeT>());
  attribute.id = id;
  attribute.value.assign(value.begin(), value.end());
}

}  // namespace hsareplay::trace
