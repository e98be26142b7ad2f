// How cases went, and the files that say so.
#pragma once

#include <vector>

#include "os/text/json.h"

namespace hsareplay::harness {

struct CaseResult {
  enum class Status : std::uint8_t { Passed, Failed, Error };  // Error: the case could not be judged.

  std::string name;
  std::string path;
  Status status = Status::Passed;
  std::string message{};  // What went wrong, or what --update changed.
  double seconds = 0;
};

std::string_view nameOf(CaseResult::Status status);

std::string resultsJson(const std::vector<CaseResult>& results);
// Throws std::exception.
std::vector<CaseResult> resultsIn(const Json& json);

std::string resultsJunit(const std::string& suite, const std::vector<CaseResult>& results);

}  // namespace hsareplay::harness
