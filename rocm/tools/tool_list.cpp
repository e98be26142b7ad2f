#include "rocm/tools/tool_list.h"

#include <cstdlib>
#include <iomanip>
#include <sstream>

namespace hsareplay {

std::vector<std::string> parseToolList(std::string_view list) {
  std::vector<std::string> names(1);
  bool isQuoted = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '\\' && i + 1 < list.size()) {
      names.back() += list[++i];
    } else if (list[i] == '"') {
      isQuoted = !isQuoted;
    } else if (list[i] == ' ' && !isQuoted) {
      names.emplace_back();
    } else {
      names.back() += list[i];
    }
  }
  std::erase(names, "");
  return names;
}

std::string toolListText(const std::vector<std::string>& names) {
  std::ostringstream text;
  for (const std::string& name : names) {
    if (&name != names.data()) text << ' ';
    name.find_first_of(" \"\\") == std::string::npos ? text << name : text << std::quoted(name);
  }
  return text.str();
}

std::vector<std::string> listedTools() {
  const char* list = std::getenv(kToolListVariable);
  return parseToolList(list != nullptr ? list : "");
}

}  // namespace hsareplay
