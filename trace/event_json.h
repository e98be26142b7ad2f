// A trace's header, events and ending as JSON, one object each. docs/trace-format.md lists the keys.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "trace/call_stacks.h"
#include "trace/handle_names.h"

namespace hsareplay::trace {

using Json = nlohmann::ordered_json;

Json headerJson(const fb::HeaderT& header);
Json eventJson(const NestedEvent& nested, const HandleNames& names);
Json endingJson(const fb::EndingT& ending);

// Bytes that are not UTF-8, as a kernel's name may hold, become U+FFFD. An indent of -1 gives one line.
std::string serialize(const Json& json, int indent = -1);

}  // namespace hsareplay::trace
