// ECMAScript's regular expressions, behind a header that is quick to compile.
#pragma once

#include <functional>
#include <string>

namespace hsareplay {

// Gives a function that says whether any part of a text matches. Back references are refused. Throws Error.
std::function<bool(const std::string&)> searchFor(const std::string& expression);

}  // namespace hsareplay
