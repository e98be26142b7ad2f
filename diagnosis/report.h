// The result of a replay, of a run or of a diagnosis.
#pragma once

#include "os/text/json.h"
#include "protocol/schedule.h"
#include "protocol/wire.h"

namespace hsareplay::diagnosis {

using protocol::Divergence;
using protocol::Verdict;

std::string_view nameOf(Verdict verdict);

// An edge of the wait-for graph.
struct Wait {
  std::string waiter;
  std::string waitsFor;
  std::string reason;
  trace::Origin origin = trace::Origin::Program;  // Who added it.
  bool inferred = false;
  bool isCause = false;  // It is on the way from the first waiter to the cause.
};

enum class Cause : std::uint8_t { None, Cycle, Unsatisfiable, Livelock, Device, Slow };

std::string_view nameOf(Cause cause);
std::string_view nameOf(trace::Origin origin);

// A call that has a part in a violation.
struct Involvement {
  std::string what;  // "destroyed"
  std::string text;  // By whom, where and when.
  protocol::CallSite site;
};

struct Backtrace {
  std::string thread;
  std::vector<std::string> frames;  // Innermost first.
};

struct Report {
  Verdict verdict = Verdict::Ok;
  std::string backend = "mock";
  std::optional<std::uint64_t> seed;  // Nothing for a run that was free.
  bool controlled = true;             // The seed fixed all of it.
  std::uint64_t digest = 0;
  std::uint64_t dispatches = 0;
  std::optional<bool> complete;   // Of a trace.
  std::optional<int> exitStatus;  // Of a command.
  bool badInput = false;          // A process refused the trace or a tool, and has printed why.
  std::string message;
  std::optional<Divergence> divergence;

  Cause cause = Cause::None;
  std::vector<Wait> waits;
  std::vector<Backtrace> backtraces;

  std::string rule;
  std::vector<Involvement> events;

  std::vector<std::string> notes;

  // Of a search.
  std::optional<std::uint64_t> schedules;
  std::optional<bool> deterministic;
  std::string schedule;  // The failing one's file.
  std::string repeat;    // The command that runs it again.

  // For whoever runs many.
  std::uint64_t trail = 0;
  std::optional<std::vector<protocol::Decision>> decisions;  // If they were asked for, and were not too many.
  bool timedOut = false;
  std::string unreachedDispatch;  // If all went well, but a dispatch that an option was aimed at never came.
  int interruptedBy = 0;          // A signal that was meant for the supervisor.
};

// "hang: 2 dispatches on the mock, seed 0, digest ..."
std::string headlineOf(const Report& report);
// All that follows that line.
std::string detailsOf(const Report& report);
inline std::string toText(const Report& report) { return headlineOf(report) + detailsOf(report); }

// The keys that say what was found, without those about the run.
void addFindings(Json& json, const Report& report);
std::string toJson(const Report& report);

}  // namespace hsareplay::diagnosis
