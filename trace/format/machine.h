// The recorded machine: its agents, pools, ISAs and so on, with every attribute that ROCr answered.
#pragma once

#include <optional>

#include "trace/format/detail.h"

namespace hsareplay::trace {

struct Machine {
  // The system comes first, and a parent before its parts.
  std::vector<fb::EntityT> entities;

  // Keeps the entities of the first hsa_init; a later one describes the same machine again.
  void observe(const Event& event);

  // Whether there is no more to learn from later events.
  bool isClosed() const { return closed_; }

 private:
  bool closed_ = false;
};

inline Domain domainOf(const fb::EntityT& entity) { return static_cast<Domain>(entity.domain); }

// Empty if the runtime refused the attribute.
std::optional<Bytes> attributeOf(const fb::EntityT& entity, Word id);

void setAttribute(fb::EntityT& entity, std::uint32_t id, Bytes value);

}  // namespace hsareplay::trace
