// Text files that people write, or save from an editor or a spreadsheet on any system.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hsareplay {

// Also a pipe or a file of /proc. Nothing if it cannot be read, and errno then says why.
std::optional<std::string> readWholeFile(const std::string& path);

// Without a byte order mark. `what` names the file in errors, as in "the scenario". Throws Error.
std::string readUserText(const std::string& path, const std::string& what);

struct ListLine {
  std::size_t number = 0;
  std::string text;
};

std::vector<ListLine> linesOf(std::string_view text);

// Only the lines that say something, trimmed. A # starts a comment, unless it is inside a word.
std::vector<ListLine> linesOfList(std::string_view text);

std::string_view trimmed(std::string_view text);

// Quoted if need be, so that a shell takes it as one word.
std::string forShell(const std::string& word);

// What lies between blanks, commas and semicolons.
std::vector<std::string> wordsIn(std::string_view text);

// The few that are spelt most like the word, whatever the case.
std::vector<std::string> nearestTo(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace hsareplay
