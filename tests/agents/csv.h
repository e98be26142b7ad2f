#pragma once

#include <map>
#include <string>
#include <vector>

namespace hsareplay::test {

// By heading. Lines that start with # are left out, and so are blanks after a comma.
using Row = std::map<std::string, std::string>;
std::vector<Row> readCsv(const std::string& path);

}  // namespace hsareplay::test
