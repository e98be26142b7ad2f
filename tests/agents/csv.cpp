#include "tests/agents/csv.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "tests/support/temporary_folder.h"

namespace hsareplay::test {
namespace {

std::vector<std::string> cellsOf(const std::string& line) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && (!quoted || line[i + 1] != '"')) {
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      cells.emplace_back();
    } else if (line[i] != ' ' || quoted || !cells.back().empty()) {
      cells.back() += line[line[i] == '"' ? ++i : i];
    }
  }
  return cells;
}

}  // namespace

std::vector<Row> readCsv(const std::string& path) {
  std::istringstream lines(readFile(path));
  std::vector<std::string> headings;
  std::vector<Row> rows;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string> cells = cellsOf(line);
    if (headings.empty()) {
      headings = cells;
      continue;
    }
    EXPECT_EQ(cells.size(), headings.size()) << path << ": " << line;
    Row& row = rows.emplace_back();
    for (std::size_t i = 0; i < std::min(cells.size(), headings.size()); ++i) row[headings[i]] = cells[i];
  }
  EXPECT_FALSE(headings.empty()) << path;
  return rows;
}

}  // namespace hsareplay::test
