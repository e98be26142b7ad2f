#include "trace/scene.h"

#include <fmt/core.h>

#include "trace/value_text.h"

namespace hsareplay::trace {

std::string nameOf(const Scene::Work& work, std::string_view queue) {
  const std::string_view owner = work.origin == Origin::Tool      ? "the tool's "
                                 : work.origin == Origin::Runtime ? "the runtime's "
                                                                  : "";
  if (work.queue == 0) return fmt::format("{}copy#{}", owner, work.index);
  std::string place = work.part == 0 ? fmt::format("{}[{}]", queue, work.index)
                                     : fmt::format("{}[{}.{}]", queue, work.index, work.part);
  if (work.state == Scene::Work::State::Unpublished) return place;
  if (work.kernel.empty()) return fmt::format("{} ({}{})", place, owner, work.packet.typeName());
  return fmt::format("{} ({}kernel {})", place, owner, trace::quoted(demangle(work.kernel)));
}

}  // namespace hsareplay::trace
