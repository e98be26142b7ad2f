// The result of a replay.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trace/event.h"

namespace hsareplay::replay {

enum class Verdict : std::uint8_t { Ok, Diverged, Hang, Violation, Crash, Failed };

std::string_view nameOf(Verdict verdict);

struct Divergence {
  trace::EventId event{};
  trace::ThreadId thread{};
  std::string function;
  std::string call;  // With its arguments.
  std::string field;
  std::string recorded;
  std::string replayed;
};

struct Wait {
  std::string waiter;
  std::string waitsFor;
  std::string reason;
  bool inferred = false;
};

struct Report {
  Verdict verdict = Verdict::Ok;
  std::string backend;
  std::uint64_t seed = 0;
  std::uint64_t digest = 0;
  std::uint64_t dispatches = 0;
  bool complete = true;  // Of the trace.
  std::optional<Divergence> divergence;
  std::vector<Wait> waits;
  std::string message;  // Of a violation or a failure.
  std::vector<std::string> notes;
};

std::string toText(const Report& report);
std::string toJson(const Report& report);

}  // namespace hsareplay::replay
