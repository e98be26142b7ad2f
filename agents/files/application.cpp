#include "agents/files/application.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "agents/base/common_settings.h"
#include "os/text/printable.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

std::string targetOfLink(const char* link) {
  std::array<char, PATH_MAX> target{};
  return ::readlink(link, target.data(), target.size() - 1) > 0 ? printable(target.data()) : "";
}

std::string argumentsOfProcess() {
  constexpr std::size_t kLongest = 32 << 10;
  std::string text = readWholeFile("/proc/self/cmdline").value_or("").substr(0, kLongest);
  text.erase(0, text.find('\0') + 1);
  if (!text.empty()) text.pop_back();
  std::ranges::replace(text, '\0', ' ');
  return printable(text);
}

}  // namespace

Application Application::ofThisProcess() {
  utsname system{};
  ::uname(&system);
  const char* subject = std::getenv(kSubjectVariable);
  // What is to be the same in every run must not name this machine.
  const bool isStable = wantsStableIds();
  return {subject != nullptr ? printable(subject) : targetOfLink("/proc/self/exe"),
          subject != nullptr ? "" : argumentsOfProcess(),
          subject != nullptr || isStable ? "" : targetOfLink("/proc/self/cwd"),
          isStable ? system.sysname : fmt::format("{} {}", system.sysname, system.release)};
}

}  // namespace hsareplay::agents
