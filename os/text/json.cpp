#include "os/text/json.h"

#include <nlohmann/json.hpp>

namespace hsareplay {

std::string serialize(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hsareplay
