#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace hsareplay {

// Bad input or a refusal by the system. The message is one line for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline Error systemError(const std::string& doing, int code = errno) {
  return Error(doing + ": " + std::generic_category().message(code));
}

}  // namespace hsareplay
