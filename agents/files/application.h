// What the headers of RCP's files say of the program. Control characters are spelt out.
#pragma once

#include <string>

namespace hsareplay::agents {

// The release of RCP whose formats these are. Its readers go by this.
inline constexpr std::string_view kRcpVersion = "5.6.0";

struct Application {
  std::string path;
  std::string arguments;
  std::string folder;
  std::string system;

  static Application ofThisProcess();

  std::string name() const { return path.substr(path.rfind('/') + 1); }
};

}  // namespace hsareplay::agents
