// The result of a replay, of a run or of a diagnosis.
#pragma once

#include <memory>

#include "os/process/rank.h"
#include "os/text/json.h"
#include "protocol/process_result.h"
#include "protocol/schedule.h"
#include "trace/text/event_fields.h"

namespace hsareplay::diagnosis {

using protocol::Divergence;
using protocol::Verdict;

std::string_view nameOf(Verdict verdict);

// Identifies a node of a wait graph. A node's name is only for display, and two nodes may have the same one.
struct NodeId {
  std::uint32_t process = 0;  // The process's number in its job.
  std::uint32_t node = 0;     // In the order in which the waits were followed.

  auto operator<=>(const NodeId&) const = default;
};

// An edge of the wait graph.
struct Wait {
  std::string waiter;
  std::string waitsFor;
  std::string reason;
  trace::Origin origin = trace::Origin::Program;  // Who added the wait.
  bool inferred = false;
  bool isCause = false;  // The edge is on the path from the first waiter to the cause.
  NodeId waiterId{};
  NodeId waitsForId{};
};

enum class Cause : std::uint8_t { None, Cycle, Unsatisfiable, Livelock, Device, Slow };

std::string_view nameOf(Cause cause);
// A call that has a part in a violation.
struct Involvement {
  std::string what;  // "destroyed"
  std::string text;  // By whom, where and when.
  protocol::CallSite site;
  std::string line{};  // "app.hip:12". Only a finding of --check has it.
};

struct Backtrace {
  std::string thread;
  std::vector<std::string> frames;  // Innermost first.
  std::vector<std::string> python{};
  bool leadsToCause = true;
};

// The head of a report, in the user's terms.
struct Brief {
  struct Line {
    std::string label;  // Empty for a line that goes on with the one before.
    std::string text;
  };

  std::string headline;
  std::vector<Line> lines{};  // The cause comes first.
  std::vector<std::string> advice{};
  bool isInferred = false;
  // For each wait that leads to the cause, the lines about its waiter. None for a step that users do not see.
  std::vector<std::vector<Line>> steps{};
  std::string cause{};  // The headline's clause, without a rank or a doubt.
};

// One process of a run or of a replay that has several, or that has a rank.
struct ProcessOutcome {
  std::string name;  // "rank 2 of 4, process 4711 (app)"
  Rank rank{};
  std::uint32_t pid = 0;  // In a replay, as it was recorded.
  std::string trace{};
  Verdict verdict = Verdict::Ok;
  std::uint64_t digest = 0;
  std::uint64_t dispatches = 0;
};

// What --check has found. Unlike other violations, it does not end the process.
struct CheckFinding {
  std::string rule;
  std::string message;
  std::vector<Involvement> events{};
  std::optional<ProcessOutcome> process{};
};

// Where a launch or a copy was submitted. Either text is empty if it is not known.
struct SourcePlace {
  std::string line;  // "solver.hip:41"
  std::string text;  // "step at solver.hip:41 in app"
};

struct JobFinding;
struct Standing;

struct Report {
  Verdict verdict = Verdict::Ok;
  std::string backend = "mock";
  std::optional<std::uint64_t> seed;  // Empty for a free-running run.
  bool controlled = true;             // The seed determined the whole run.
  std::uint64_t digest = 0;
  std::uint64_t dispatches = 0;
  std::optional<bool> complete;   // Whether the trace was complete.
  std::optional<int> exitStatus;  // The status of the command that was run.
  bool badInput = false;          // A process refused the trace or a tool, and has printed why.
  Brief brief;
  std::string message;
  std::optional<Divergence> divergence;
  // Of a divergence in playback.
  SourcePlace livePlace;
  SourcePlace recordedPlace;

  Cause cause = Cause::None;
  std::vector<Wait> waits;
  std::vector<Backtrace> backtraces;
  // The packets among the waits, by their queues' names and their indices.
  std::set<std::pair<std::string, Word>> unfinishedPackets;

  std::string rule;
  std::vector<Involvement> events;
  std::vector<CheckFinding> findings;

  std::vector<std::string> notes;
  // What the program did that its trace does not show. With any, a finding is not certain.
  std::vector<std::string> gaps;

  std::shared_ptr<const Standing> standing;  // Of one process: what the diagnosis of its job needs. Or null.
  std::shared_ptr<const JobFinding> job;     // Of a job of several processes. Otherwise null.

  std::optional<ProcessOutcome> process;  // The one that the finding lies in.
  std::vector<ProcessOutcome> processes;  // All that used the runtime, if there are several.
  std::shared_ptr<const Report>
      ofProcess;  // In a job's hang: the own report of the process that matters most.

  // Set by a search.
  std::optional<std::uint64_t> schedules;
  std::optional<bool> deterministic;
  std::string schedule;  // The file of the failing schedule.
  std::string repeat;    // The command that runs the failing schedule again.

  // For callers that compare many runs.
  std::uint64_t trail = 0;
  std::optional<std::vector<protocol::Decision>> decisions;  // If they were asked for, and were not too many.
  bool timedOut = false;
  std::string unreachedDispatch;  // If all went well, but a dispatch that an option was aimed at never came.
  int interruptedBy = 0;          // A signal that was meant for the supervisor.
};

// Gives a finished report its trace's gaps, and has its message say that a finding is uncertain.
void addGaps(Report& report, std::vector<std::string> gaps);

// "hang: 2 dispatches on the mock, seed 0, digest ..."
std::string headlineOf(const Report& report);

struct Layout {
  bool isWhole = true;  // With the waits and the stacks that do not lead to the cause.
  bool hasColour = false;
  std::size_t columns =
      0;  // Of a terminal. Elsewhere only the brief is broken into lines, so that grep works.
};

// The text that follows the headline.
std::string detailsOf(const Report& report, const Layout& layout = {});
inline std::string toText(const Report& report, const Layout& layout = {}) {
  return headlineOf(report) + detailsOf(report, layout);
}

// The keys that say what was found, without those about the run.
void addFindings(Json& json, const Report& report);
std::string toJson(const Report& report);

}  // namespace hsareplay::diagnosis
