#include "agents/debug/description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "os/error.h"
#include "os/text/bad_input.h"
#include "os/text/user_text.h"

namespace hsareplay::agents::debug {
namespace {

constexpr const char* kDebugUsage =
    "the options are -a/--all, -s/--save-code-objects[=DIR], -o/--output=FILE, -d/--disable-linux-signals, "
    "-p/--precise-memory and -l/--log-level=LEVEL";
constexpr std::string_view kLongOptions[] = {
    "all", "save-code-objects", "output", "disable-linux-signals", "log-level", "precise-memory", "help"};
constexpr std::string_view kLevels[] = {"none", "error", "warning", "info", "verbose"};

// getopt is not used, because its global state belongs to the program. Each long option's first letter is its
// short form.
class OptionParser {
 public:
  explicit OptionParser(std::string_view text) {
    for (text = trimmed(text); !text.empty(); text = trimmed(text.substr(words_.back().size())))
      words_.emplace_back(text.substr(0, text.find_first_of(" \t\r\n")));
  }

  Options parse() && {
    while (!words_.empty()) {
      const std::string word = take();
      if (word.size() < 2 || word.front() != '-')
        throw Error(fmt::format("'{}' is no option; {}", word, kDebugUsage));
      word[1] == '-' ? parseLong(word) : parseShort(word);
    }
    return std::move(options_);
  }

 private:
  static bool takesValue(char letter) { return letter == 's' || letter == 'o' || letter == 'l'; }

  std::string take() {
    std::string word = std::move(words_.front());
    words_.pop_front();
    return word;
  }

  void parseLong(const std::string& word) {
    const std::size_t equals = std::min(word.find('='), word.size());
    const std::string name = word.substr(2, equals - 2);
    if (name.empty() ||
        std::ranges::none_of(kLongOptions, [&](auto known) { return known.starts_with(name); }))
      throw Error(fmt::format("'{}' is no option; {}", word, kDebugUsage));
    if (equals < word.size() && !takesValue(name.front()))
      throw Error(fmt::format("--{} takes no value", name));
    apply(name.front(), word.substr(std::min(equals + 1, word.size())));
  }

  void parseShort(const std::string& word) {
    for (std::size_t i = 1; i < word.size(); ++i) {
      if (takesValue(word[i])) return apply(word[i], word.substr(i + 1));
      apply(word[i], {});
    }
  }

  void apply(char letter, std::string value) {
    if (takesValue(letter) && value.empty() && !words_.empty() && !words_.front().starts_with('-'))
      value = take();
    if (value.empty() && (letter == 'o' || letter == 'l'))
      throw Error(fmt::format("-{} needs a value", letter));
    switch (letter) {
      case 'a': options_.printsAllWaves = true; break;
      case 'd': options_.handlesSigquit = false; break;
      case 'p': options_.wantsPreciseMemory = true; break;
      case 'o': options_.output = value; break;
      case 's': setCodeFolder(value.empty() ? "." : value); break;
      case 'l': setLevel(value); break;
      case 'h': throw Error(kDebugUsage);
      default: throw Error(fmt::format("'-{}' is no option; {}", letter, kDebugUsage));
    }
  }

  void setCodeFolder(const std::string& folder) {
    if (::access((folder + "/.").c_str(), W_OK | X_OK) != 0)
      throw systemError("cannot save code objects in " + folder);
    // The program may change its working directory.
    options_.codeFolder = std::filesystem::absolute(folder);
  }

  void setLevel(const std::string& name) {
    const auto* found = std::ranges::find(kLevels, name);
    if (found == std::end(kLevels))
      throw Error(fmt::format("the log level '{}' is not one of {}", name, fmt::join(kLevels, ", ")));
    options_.level = static_cast<Options::Level>(found - std::begin(kLevels));
  }

  std::deque<std::string> words_;
  Options options_;
};

}  // namespace

Options Options::fromEnvironment() {
  const char* text = std::getenv(kOptionsVariable);
  return readingAt(kOptionsVariable, [&] { return OptionParser(text != nullptr ? text : "").parse(); });
}

}  // namespace hsareplay::agents::debug
