// JSON whose keys keep their order.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace hsareplay {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8, as a kernel's name may hold, become U+FFFD. An indent of -1 gives one line.
std::string serialize(const Json& json, int indent = -1);

}  // namespace hsareplay
